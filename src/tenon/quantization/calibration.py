"""Runs a model on sample data, to find the range of what each weight is multiplied with."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from tenon.core.errors import ArgumentError, ArgumentTypeError
from tenon.core.tensor import Tensor, from_array
from tenon.nn.module import Module
from tenon.prims.affine_codes import grid_for
from tenon.quantization.interpreter import run
from tenon.quantization.rules import Ranges
from tenon.quantization.weights import INPUT_SCALE, INPUT_ZERO_POINT


def calibrate(model: Module, data: Any) -> None:
    """Give each int8 weight of `model` that `data` reaches a fixed scale and zero point for its inputs."""
    ranges: Ranges = {}
    count = 0
    for batch in _batches(data):
        count += 1
        try:
            run(model, *_arguments(model.forward, batch), ranges)
        except Exception as error:
            error.add_note(f"quantize: while running batch {count} of the calibration data")
            raise
    if not count:
        raise ArgumentError("quantize: calibration has no batches")
    layers = {id(layer._buffers): (path, layer) for path, layer in model.named_modules()}
    for (buffers, name), ends in ranges.items():
        if buffers in layers:  # Not a weight of some other model that this one calls.
            path, layer = layers[buffers]
            if not np.isfinite(ends).all():
                raise ArgumentError(f"quantize: calibration gives {path and path + '.'}{name} an infinite or NaN input")
            scale, zero_point = grid_for(*(from_array(np.array(end, np.float32)) for end in ends))
            layer.register_buffer(name + INPUT_SCALE, scale)
            layer.register_buffer(name + INPUT_ZERO_POINT, zero_point)


def _batches(data: Any) -> Iterator[Any]:
    if isinstance(_as_tensor(data), Tensor | Mapping):
        return iter([data])
    if not isinstance(data, Iterable) or isinstance(data, str | bytes):
        raise ArgumentTypeError(f"quantize: calibration must be a tensor or some batches, but is {type(data).__name__}")
    if hasattr(data, "provide_data"):  # MXNet's iterators stay at their end after training.
        data.reset()  # type: ignore[attr-defined]
    return iter(data)


def _arguments(forward: Callable[..., Any], batch: Any) -> tuple[list[Any], dict[str, Any]]:
    """Return what to call the model with, less the labels that the batch may end in."""
    if isinstance(batch, Mapping):
        return [], {name: _as_tensor(value) for name, value in batch.items()}
    if hasattr(batch, "provide_data"):
        return [_as_tensor(array) for array in batch.data], {}
    if not isinstance(batch, tuple | list):
        return [_as_tensor(batch)], {}
    # `forward` is `in_integers` with the model's own method as its first argument.
    parameters = inspect.signature(forward.args[0]).parameters.values()  # type: ignore[attr-defined]
    if not any(each.kind is each.VAR_POSITIONAL for each in parameters):
        positional = [each for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
        required = [each for each in positional if each.default is each.empty]
        batch = batch[: len(positional) if isinstance(batch, tuple) else max(len(required), 1)]
    return [_as_tensor(item) for item in batch], {}


def _as_tensor(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return from_array(value.astype(np.float32 if value.dtype.kind == "f" else value.dtype))
    return value.to_tenon() if hasattr(value, "to_tenon") else value
