"""Optimizers and learning-rate schedules. Steps run eagerly or inside `tenon.compile`."""

from tenon.optim import lr_scheduler, swa_utils
from tenon.optim.adam import Adam, Adamax, AdamW, NAdam, RAdam, SparseAdam
from tenon.optim.adaptive import Adadelta, Adagrad, RMSprop, Rprop
from tenon.optim.lbfgs import LBFGS
from tenon.optim.matrix import Adafactor, Muon
from tenon.optim.optimizer import Optimizer
from tenon.optim.sgd import ASGD, SGD

__all__ = [
    "ASGD",
    "LBFGS",
    "SGD",
    "Adadelta",
    "Adafactor",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Muon",
    "NAdam",
    "Optimizer",
    "RAdam",
    "RMSprop",
    "Rprop",
    "SparseAdam",
    "lr_scheduler",
    "swa_utils",
]
