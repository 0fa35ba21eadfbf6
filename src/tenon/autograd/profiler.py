"""`autograd.profiler`: the older path to `tenon.profiler`, which lies above this package and loads on first use."""

import importlib
from typing import Any


def __getattr__(name: str) -> Any:
    if name not in ("profile", "record_function", "EventList", "FunctionEvent", "FunctionEventAvg"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("tenon.profiler"), name)
