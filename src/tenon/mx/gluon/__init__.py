"""`mx.gluon`: networks as Python objects that own their parameters. `gluon.data` loads on first use."""

from __future__ import annotations

import importlib
from typing import Any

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


def __getattr__(name: str) -> Any:
    if name != "data":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.data")
