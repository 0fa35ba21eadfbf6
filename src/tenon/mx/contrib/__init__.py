"""`mx.contrib`: the older path to `mx.nd.contrib` and `mx.sym.contrib`."""

import importlib
from typing import Any

from tenon.mx import ndarray as _arrays
from tenon.mx import symbol as _symbols

nd = ndarray = vars(_arrays)["contrib"]
sym = symbol = vars(_symbols)["contrib"]


def __getattr__(name: str) -> Any:
    if name != "onnx":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.onnx")
