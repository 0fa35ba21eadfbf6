"""Borders made of a tensor's own elements, and the gradient that folds them back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tenon.core.dims import Dim
from tenon.core.dispatch import Call, Gradients
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.kernels import loops
from tenon.kernels.buffer import Buffer
from tenon.kernels.program import Program
from tenon.prims.base import Native
from tenon.prims.pointwise import add
from tenon.prims.reduction import Sum
from tenon.prims.views import Slice
from tenon.prims.windows import Planar


@with_settings
class Pad(Planar):
    """The input with borders of `widths`, a (before, after) pair for each axis, that the `mode` can fill."""

    mode: str
    widths: tuple[tuple[Dim, Dim], ...]

    has_kernel = Native.has_kernel

    def shape(self, x: Spec) -> Spec:
        return Spec(tuple(size + sum(pair) for size, pair in zip(x.shape, self.widths, strict=True)), x.dtype)

    def reference(self, x: np.ndarray) -> np.ndarray:
        padded = np.empty(self.shape(Spec.of(Buffer.describing(x))).shape, x.dtype)
        interior, borders = self.regions(padded, Slice.reference)
        interior[...] = x
        for _, border, source in borders:
            border[...] = source
        return padded

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (PadGrad(self)(grad),)

    def lower(self, program: Program, outputs: Sequence[Buffer], x: Buffer) -> None:
        interior, borders = self.regions(outputs[0], Slice.locate)
        loops.copy(program, x, interior)
        for _, border, source in borders:
            loops.copy(program, source, border)

    def regions(self, padded: Any, cut: Callable[[Slice, Any], Any]) -> tuple[Any, list[tuple[int, Any, Any]]]:
        """Return the interior of `padded`, and each border's axis, view and source, in the order to fill them."""
        borders = []
        for axis, (before, after) in enumerate(self.widths):
            end = padded.shape[axis] - after
            sources = {
                "reflect": (Slice(axis, 2 * before, before, -1), Slice(axis, end - 2, after, -1)),
                "replicate": (Slice(axis, before, 1), Slice(axis, end - 1, 1)),
                "circular": (Slice(axis, end - before, before), Slice(axis, before, after)),
            }[self.mode]
            for border, source in zip((Slice(axis, 0, before), Slice(axis, end, after)), sources, strict=True):
                if border.size:
                    borders.append((axis, cut(border, padded), cut(source, padded)))
            padded = cut(Slice(axis, before, end - before), padded)
        return padded, borders[::-1]


@with_settings
class PadGrad(Planar):
    """The gradient of `forward`: each border is added to the elements that it was copied from."""

    forward: Pad

    def shape(self, grad: Spec) -> Spec:
        pairs = zip(grad.shape, self.forward.widths, strict=True)
        return Spec(tuple(size - sum(pair) for size, pair in pairs), grad.dtype)

    def reference(self, grad: np.ndarray) -> np.ndarray:
        wide = grad.astype(np.float32 if grad.itemsize == 2 else grad.dtype)
        interior, borders = self.forward.regions(wide, Slice.reference)
        for axis, border, source in reversed(borders):
            source += border if border.shape == source.shape else border.sum(axis, keepdims=True)
        return interior.astype(grad.dtype, order="C")

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return (self.forward(grad),)

    def lower(self, program: Program, outputs: Sequence[Buffer], grad: Buffer) -> None:
        loops.copy(program, grad, folded := Buffer.dense(grad.shape, grad.dtype, outputs[0].order))
        interior, borders = self.forward.regions(folded, Slice.locate)
        for axis, border, source in reversed(borders):
            if border.shape != source.shape:
                Sum((axis,)).lower(program, [total := Buffer.dense(source.shape, grad.dtype)], border)
                border = total
            add.lower(program, [source], source, border)
        loops.copy(program, interior, outputs[0])
