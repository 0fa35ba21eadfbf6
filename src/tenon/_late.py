"""The names at the top of `tenon` that are found on first use, which keeps the import short."""

from __future__ import annotations

import importlib
from typing import Any

from tenon.ops.registry import OPERATORS

MODULES = (
    "accelerator",
    "amp",
    "array_api",
    "compiler",
    "cpu",
    "backends",
    "random",
    "aten",
    "distributed",
    "distributions",
    "fft",
    "jit",
    "linalg",
    "mx",
    "quantization",
    "quantized",
    "onnx",
    "profiler",
    "special",
    "testing",
    "thnn",
    "types",
    "utils",
    "version",
    "vision",
)

_IN_SHAPES = ("check", "checked", "spec", "summary")

_IN_AMP_STATE = (
    *("is_autocast_enabled", "set_autocast_enabled", "get_autocast_dtype", "set_autocast_dtype"),
    *("is_autocast_cache_enabled", "set_autocast_cache_enabled", "clear_autocast_cache"),
    *("is_autocast_cpu_enabled", "set_autocast_cpu_enabled", "get_autocast_cpu_dtype", "set_autocast_cpu_dtype"),
    *("get_autocast_gpu_dtype", "set_autocast_gpu_dtype"),
)
AMP_NAMES = dict.fromkeys(("autocast", "GradScaler"), "tenon.amp") | dict.fromkeys(_IN_AMP_STATE, "tenon.amp.state")


def find(name: str) -> Any:
    """Return a submodule, a tool of the shape checker, an in-place form such as `relu_`, or an exposed ATen name."""
    if name in MODULES:
        return importlib.import_module(f"tenon.{name}")
    if name == "draw":
        return importlib.import_module("tenon.drawing").draw
    if name in _IN_SHAPES:
        return getattr(importlib.import_module("tenon.shapes"), name)
    if name == "quantize":
        return importlib.import_module("tenon.quantization").quantize
    if name in AMP_NAMES:
        return getattr(importlib.import_module(AMP_NAMES[name]), name)
    if not name.startswith("__"):
        for operator in OPERATORS.values():
            if operator.is_function and operator.in_place and name in (f"{each}_" for each in operator.spellings):
                return operator.in_place
        if name in (quantized := importlib.import_module("tenon.quantized")).__all__:
            return getattr(quantized, name)
        if name in (exposed := importlib.import_module("tenon.aten.vocabulary").EXPOSED):
            return exposed[name]
    raise AttributeError(f"module 'tenon' has no attribute {name!r}")
