"""How each primitive is written in ONNX. Rules for one primitive are tried in the order in which they are imported."""

# isort: off
from tenon.onnx.rules import dtypes, layers, recurrent, windows, resampling, elementwise, views, indexing, reductions
from tenon.onnx.rules import random, complex_numbers, detection, integer

__all__ = [
    "complex_numbers", "detection", "dtypes", "elementwise", "indexing", "integer", "layers", "random", "recurrent",
    "reductions", "resampling", "views", "windows",
]  # fmt: skip
