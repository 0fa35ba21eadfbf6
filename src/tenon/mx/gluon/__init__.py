"""`mx.gluon`: networks as Python objects that own their parameters. `gluon.data` loads on first use."""

from tenon.core.lazy import lazy_submodules
from tenon.mx.gluon import contrib, loss, nn, rnn, utils  # noqa: F401
from tenon.mx.gluon.block import Block, HybridBlock, SymbolBlock
from tenon.mx.gluon.parameter import Constant, DeferredInitializationError, Parameter, ParameterDict
from tenon.mx.gluon.trainer import Trainer

__all__ = [
    "Block",
    "Constant",
    "DeferredInitializationError",
    "HybridBlock",
    "Parameter",
    "ParameterDict",
    "SymbolBlock",
    "Trainer",
]

__getattr__ = lazy_submodules(__name__, "data")
