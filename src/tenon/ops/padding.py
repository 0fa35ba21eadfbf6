"""Padding with a constant, or with elements of the input itself."""

from __future__ import annotations

from collections.abc import Sequence

from tenon.core.dims import Dim, known, require
from tenon.core.errors import OperationError, ShapeError, UnsupportedError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_ints
from tenon.ops.rearranging import constant_pad_nd
from tenon.ops.registry import functional
from tenon.prims.views import Concat, Slice, expand, reverse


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
    widths = as_ints([pad], "pad")
    rank = len(widths) // 2
    if len(widths) % 2 or rank > input.ndim:
        raise ShapeError(f"pad {widths} must hold two numbers for each padded dimension of input {input._spec.shape}")
    if not 1 <= rank <= 3 or input.ndim - rank not in (1, 2):
        raise UnsupportedError(
            f"mode {mode!r} pads all spatial axes, but pad is {widths} for input {input._spec.shape}"
        )
    for pair in range(rank):
        input = _pad_axis(input, input.ndim - 1 - pair, widths[2 * pair], widths[2 * pair + 1], mode)
    return input


def _pad_axis(x: Tensor, axis: int, before: Dim, after: Dim, mode: str) -> Tensor:
    size = x._spec.shape[axis]
    require(size + before + after >= 0, lambda: f"pad {before, after} crops more than the {size} of dimension {axis}")
    (skipped, before), (dropped, after) = ((-width, 0) if known(width < 0) else (0, width) for width in (before, after))
    if mode == "circular":  # It alone crops first, and wraps around what is left.
        require(size - skipped - dropped >= 0, lambda: f"cannot crop {skipped + dropped} from {size}")
        x, skipped, dropped = Slice(axis, skipped, size - skipped - dropped).cut(x), 0, 0
    padded = Concat(axis)(_border(reverse(x, axis), axis, before, mode, -1), x, _border(x, axis, after, mode, 1))
    if (skipped, dropped) == (0, 0):
        return padded
    return Concat(axis)(Slice(axis, skipped, padded.shape[axis] - skipped - dropped).cut(padded))


def _border(x: Tensor, axis: int, width: Dim, mode: str, direction: int) -> Tensor:
    """Return the view of the `width` elements that continue `x` past its end, backwards if `direction` is -1."""
    shape, size = x._spec.shape, x._spec.shape[axis]
    room = {"reflect": size - 1, "circular": size, "replicate": width if size != 0 else -1}[mode]
    require(width <= room, lambda: f"mode {mode!r} cannot pad by {width} along dimension {axis}, of size {size}")
    if width == 0 or mode == "circular":
        border = Slice(axis, 0, width).cut(x)
    elif mode == "reflect":
        border = Slice(axis, size - 2, width, -1).cut(x)
    else:
        border = expand(Slice(axis, size - 1, 1).cut(x), (*shape[:axis], width, *shape[axis + 1 :]))
    return border if direction == 1 else reverse(border, axis)
