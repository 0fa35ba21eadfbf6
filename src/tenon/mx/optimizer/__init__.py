"""`mx.optimizer`: rules that move weights along their gradients, one fused loop to a weight."""

from tenon.mx.optimizer.adaptive import FTML, LAMB, AdaDelta, AdaGrad, Adam, Adamax, Ftrl, Nadam, RMSProp
from tenon.mx.optimizer.descent import DCASGD, NAG, SGD, SGLD, Signum, Test, ccSGD
from tenon.mx.optimizer.optimizer import Optimizer, create, register
from tenon.mx.optimizer.updater import Updater, get_updater

__all__ = [
    "DCASGD",
    "FTML",
    "LAMB",
    "NAG",
    "SGD",
    "SGLD",
    "AdaDelta",
    "AdaGrad",
    "Adam",
    "Adamax",
    "Ftrl",
    "Nadam",
    "Optimizer",
    "RMSProp",
    "Signum",
    "Test",
    "Updater",
    "ccSGD",
    "create",
    "get_updater",
    "register",
]
