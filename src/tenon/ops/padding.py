"""Padding with a constant, or with elements of the input itself."""

from __future__ import annotations

from collections.abc import Sequence

from tenon.core.dims import Dim, Shape, require, taken
from tenon.core.errors import OperationError, ShapeError, UnsupportedError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_ints
from tenon.ops.rearranging import constant_pad_nd
from tenon.ops.registry import functional
from tenon.ops.windows import check_gradient
from tenon.prims.creation import copy
from tenon.prims.padding import Pad, PadGrad
from tenon.prims.views import Slice


@functional()
def pad(input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Tensor:
    """Widen the last axes. `pad` holds (before, after) pairs from the last axis backwards, and negative ones crop.

    `"constant"` fills with `value`, by default 0. The other modes take `([batch,] channels, ...)` and pad all of its
    one to three spatial axes: `"reflect"` mirrors about the edge, `"replicate"` repeats it, `"circular"` wraps around.
    """
    if mode == "constant":
        return constant_pad_nd(input, pad, 0 if value is None else value)
    if mode not in ("reflect", "replicate", "circular"):
        raise UnsupportedError(f"mode must be 'constant', 'reflect', 'replicate' or 'circular', but got {mode!r}")
    if value:
        raise OperationError(f"mode {mode!r} takes no value")
    return Borders(input._spec.shape, pad, mode).add(input)


class Borders:
    """A checked request to pad a tensor of `shape` from its own elements, split into padding and cropping."""

    def __init__(self, shape: Shape, pad: Sequence[int], mode: str) -> None:
        widths = as_ints([pad], "pad")
        rank = len(widths) // 2
        if len(widths) % 2 or rank > len(shape):
            raise ShapeError(f"pad {widths} must hold two numbers for each padded dimension of input {shape}")
        if not 1 <= rank <= 3 or len(shape) - rank not in (1, 2):
            raise UnsupportedError(f"mode {mode!r} pads all spatial axes, but pad is {widths} for input {shape}")
        if mode != "circular" and 0 in shape[-rank - 1 :]:
            raise ShapeError(f"input {shape} may be empty only in its batch dimension")
        pairs = [(0, 0)] * (len(shape) - rank) + list(zip(widths[::2], widths[1::2], strict=True))[::-1]
        self.padded_shape = tuple(size + sum(pair) for size, pair in zip(shape, pairs, strict=True))
        self._crops_first = mode == "circular"  # It alone wraps around what is left.
        self._crops = [(_cropping(before), _cropping(after)) for before, after in pairs]
        self._pad = Pad(mode, tuple((before + _cropping(before), after + _cropping(after)) for before, after in pairs))
        for axis in range(len(shape) - rank, len(shape)):
            self._check(axis, shape[axis], pairs[axis])

    def add(self, x: Tensor) -> Tensor:
        """Return `x` padded."""
        if self._crops_first:
            return self._pad(self._cropped(x))
        padded = self._pad(x)
        return padded if padded.shape == self.padded_shape else copy(self._cropped(padded))

    def fold(self, grad: Tensor) -> Tensor:
        """Return the gradient of `add`."""
        check_gradient(grad, self.padded_shape)
        return (
            self._restored(PadGrad(self._pad)(grad)) if self._crops_first else PadGrad(self._pad)(self._restored(grad))
        )

    def _check(self, axis: int, size: Dim, pair: tuple[Dim, Dim]) -> None:
        mode = self._pad.mode
        left = size - sum(self._crops[axis]) if self._crops_first else size + sum(pair)
        require(left >= 0, lambda: f"pad {pair} crops more than the {size} of dimension {axis}")
        for width in self._pad.widths[axis] if mode != "replicate" else ():
            room = size - 1 if mode == "reflect" else left
            require(width <= room, lambda: f"mode {mode!r} cannot pad by {pair} along dimension {axis}, of size {size}")

    def _cropped(self, x: Tensor) -> Tensor:
        for axis, (skipped, dropped) in enumerate(self._crops):
            if (skipped, dropped) != (0, 0):
                x = Slice(axis, skipped, x.shape[axis] - skipped - dropped).cut(x)
        return x

    def _restored(self, grad: Tensor) -> Tensor:
        widths = [width for pair in reversed(self._crops) for width in pair]
        return constant_pad_nd(grad, widths) if any(width != 0 for width in widths) else grad


def _cropping(width: Dim) -> Dim:
    return -width if taken(width < 0) else 0
