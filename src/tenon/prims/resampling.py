"""Linear maps along one axis in which each output reads a short run of inputs. They make resizes and pools."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenon.core.dims import Dim, known
from tenon.core.dispatch import Call, Gradients
from tenon.core.errors import ShapeError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.kernels import banded, loops
from tenon.kernels.banded import Band
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Program
from tenon.prims.creation import copy
from tenon.prims.windows import Planar


@dataclass(frozen=True)
class Stencil:
    """How `count` outputs are made from `size` inputs."""

    size: Dim
    count: Dim

    def band(self, dtype: np.dtype[Any]) -> Band:
        """Return the matrix, for elements of `dtype`."""
        raise NotImplementedError

    @property
    def is_identity(self) -> bool:
        """Whether each output is the input at its own position."""
        return bool(self.size == self.count)


@with_settings
class Resample(Planar):
    """The matrix of `stencil`, or its transpose, applied along `axis`."""

    axis: int
    stencil: Stencil
    is_transposed: bool = False

    def shape(self, x: Spec) -> Spec:
        size, count = (self.stencil.size, self.stencil.count)[:: -1 if self.is_transposed else 1]
        if x.shape[self.axis] != size:
            raise ShapeError(f"dimension {self.axis} of {x.shape} must have size {size}")
        return Spec((*x.shape[: self.axis], count, *x.shape[self.axis + 1 :]), x.dtype)

    def reference(self, x: np.ndarray) -> np.ndarray:
        starts, lengths, weights = band_of(self, x.dtype)
        if not x.shape[self.axis]:
            return np.zeros(self.shape(Spec.of(Buffer.describing(x))).shape, x.dtype)
        if weights is None and (lengths == 1).all():
            return x.take(starts, self.axis)
        taps, trailing = np.arange(lengths.max(initial=1)), (..., *[None] * (x.ndim - 1 - self.axis))
        seen = x.take(starts[:, None] + taps, self.axis, mode="clip")
        if weights is not None:
            seen *= weights[:, : len(taps)][trailing]
        # Mask, since a weight of zero would spread a NaN.
        return np.where((taps < lengths[:, None])[trailing], seen, x.dtype.type(0)).sum(self.axis + 1, x.dtype)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (Resample(self.axis, self.stencil, not self.is_transposed)(grad),)

    def work(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> int:
        return outputs[0].numel() * int(band_of(self, inputs[0].dtype._numpy).lengths.max(initial=0))

    def lower(self, program: Program, outputs: Sequence[Buffer], x: Buffer) -> None:
        order = outputs[0].order
        source = loops.in_order(program, x, order).permute(order)
        band = functools.partial(band_of, self, x.dtype)
        banded.multiply(program, band, source, order.index(self.axis), outputs[0].permute(order))


def resample(x: Tensor, stencils: Sequence[Stencil], is_transposed: bool = False) -> Tensor:
    """Return a new tensor: `x` with a stencil applied along each of its last axes, or their transposes."""
    first = x.ndim - len(stencils)
    steps = [Resample(axis, each, is_transposed) for axis, each in enumerate(stencils, first) if not each.is_identity]
    # A pass costs most along the last axis, so make that one where the tensor is smallest.
    if known(stencils[-1].count > stencils[-1].size) != is_transposed:
        steps.reverse()
    for step in steps:
        x = step(x)
    return x if steps else copy(x)


@functools.lru_cache(maxsize=64)
def band_of(primitive: Resample, dtype: np.dtype[Any]) -> Band:
    """Return the matrix that `primitive` applies to elements of `dtype`."""
    band = primitive.stencil.band(dtype)
    if band.weights is not None:
        band = band._replace(weights=band.weights.astype(dtype))
    return band.transposed(primitive.stencil.size) if primitive.is_transposed else band
