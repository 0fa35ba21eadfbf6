"""All of a model's parameters as one vector."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from tenon.core.errors import ArgumentTypeError, ShapeError
from tenon.core.tensor import Tensor
from tenon.ops.rearranging import cat


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """Return the parameters flattened and joined, in order."""
    return cat([parameter.reshape(-1) for parameter in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Point each parameter, in order, at its part of the memory of `vec`."""
    if not isinstance(vec, Tensor):
        raise ArgumentTypeError(f"vector_to_parameters: vec must be a tensor, but got {type(vec).__name__}")
    parameters = list(parameters)
    if len(vec) < (needed := sum(parameter.numel() for parameter in parameters)):
        raise ShapeError(f"vector_to_parameters: vec has {len(vec)} elements, but the parameters have {needed}")
    for parameter, part in zip(parameters, split_like(vec.detach()[:needed], parameters), strict=True):
        parameter.data = part


def split_like(vector: Tensor, tensors: Sequence[Tensor]) -> list[Tensor]:
    """Return consecutive parts of `vector` with the shapes of `tensors`."""
    parts = vector.split([tensor.numel() for tensor in tensors])
    return [part.reshape(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]
