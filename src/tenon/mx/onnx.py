"""`mx.onnx`: MXNet's spelling of `tenon.onnx.export`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tenon.mx import ndarray, symbol
from tenon.mx.base import MXNetError, as_dtype
from tenon.mx.subjects import data_names, unmarked
from tenon.onnx import export
from tenon.prims.creation import full

__all__ = ["export_model"]


def export_model(
    sym: Any,
    params: Any,
    in_shapes: Sequence[Sequence[int]] | None = None,
    in_types: Any = np.float32,
    onnx_file_path: Any = "model.onnx",
    verbose: bool = False,
    dynamic: bool = False,
    dynamic_input_shapes: Sequence[Sequence[int | None]] | None = None,
    run_shape_inference: bool = False,
    input_type: Any = None,
    input_shape: Sequence[Sequence[int]] | None = None,
    opset_version: int | None = None,
) -> Any:
    """Write a symbol and its parameters, each an object or a path, to `onnx_file_path`, and return that path.

    `in_shapes` has a shape for each input. If `dynamic`, the axes that are None in `dynamic_input_shapes` stay open.
    `input_shape` and `input_type` are older names. ONNX's shape inference always runs, as part of its checker.
    """
    sym = symbol.load(os.fspath(sym)) if isinstance(sym, str | os.PathLike) else sym
    params = ndarray.load(os.fspath(params)) if isinstance(params, str | os.PathLike) else params
    listed = params if isinstance(params, list | tuple) else [params]
    if not isinstance(sym, symbol.Symbol) or not all(isinstance(each, Mapping) for each in listed):
        raise MXNetError("export_model: sym must be a Symbol and params a dict or a list of dicts, or their paths")
    weights, shapes, types = unmarked(*listed), input_shape or in_shapes or (), input_type or in_types
    names = data_names(sym, weights)
    types = types if isinstance(types, list | tuple) else [types] * len(names)
    if dynamic and dynamic_input_shapes is None:
        raise MXNetError("export_model: dynamic=True needs dynamic_input_shapes")
    open_shapes = dynamic_input_shapes if dynamic and dynamic_input_shapes else shapes
    if not len(names) == len(shapes) == len(types) == len(open_shapes):
        raise MXNetError(f"export_model: there must be a shape and a type for each of {', '.join(names)}")
    examples = tuple(full(tuple(shape), 0, as_dtype(dtype)) for shape, dtype in zip(shapes, types, strict=True))
    pairs = zip(names, open_shapes, strict=True)
    axes = {name: [axis for axis, size in enumerate(shape) if size is None] for name, shape in pairs}
    export((sym, weights), examples, onnx_file_path, dynamic_axes=axes, opset_version=opset_version, verbose=verbose)
    return onnx_file_path
