"""Chooses the scale and zero point for a range of values."""

from __future__ import annotations

import math

import numpy as np

from tenon.core.dispatch import Primitive, run_quietly
from tenon.core.dtypes import float32
from tenon.core.errors import DTypeError, OperationError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor, from_array
from tenon.ops.arguments import as_int
from tenon.ops.reduction import aminmax
from tenon.quantized.tensor import public

_SMALLEST_SCALE = float(np.float32(6.1e-5))  # Just under the least normal float16.
_SCALE_OF_ZEROS = 0.1


def extremes(x: Tensor) -> tuple[float, float]:
    """Return the least and the greatest element of `x`, or zeros if it has none."""
    low, high = aminmax(x.detach()) if x.numel() else (0.0, 0.0)
    return float(low), float(high)


def covering(low: float, high: float, least: int, greatest: int, in_float32: bool = False) -> tuple[float, int]:
    """Return the scale and zero point that spread `low` to `high`, and zero, over the integers `least` to `greatest`.

    FBGEMM rounds the scale to float32 before it places the zero point, and PyTorch does not.
    """
    if not (math.isfinite(low) and math.isfinite(high)):
        raise OperationError(f"input must be finite to choose a scale for it, but runs from {low} to {high}")
    low, high, count = min(low, 0.0), max(high, 0.0), greatest - least
    scale = (high - low) / count
    if scale <= 2.0**-128:  # Its reciprocal overflows float32.
        scale = _SCALE_OF_ZEROS
    elif scale < _SMALLEST_SCALE:
        low, scale = float(np.float32(low * (_SMALLEST_SCALE / scale))), _SMALLEST_SCALE
    if in_float32:
        scale = float(np.float32(scale))
    return scale, min(max(round(least - low / scale), least), greatest)


@with_settings
class Covering(Primitive):
    """FBGEMM's `covering`, from and to 0-dim float32 tensors, so that a compiled function can choose a scale."""

    least: int
    greatest: int

    def shape(self, low: Spec, high: Spec) -> list[Spec]:  # noqa: D102
        return [low, high]

    def reference(self, low: np.ndarray, high: np.ndarray) -> list[np.ndarray]:  # noqa: D102
        return [
            np.array(each, np.float32) for each in covering(float(low), float(high), self.least, self.greatest, True)
        ]


@public
def choose_qparams_optimized(
    input: Tensor, numel: int, n_bins: int, ratio: float, bit_width: int
) -> tuple[Tensor, Tensor]:
    """Return the top and the bottom of the range in which `bit_width` bits best hold the first `numel` elements.

    The range is cut into `n_bins`. A greedy search drops bins from either end, up to the share `ratio` of them.
    """
    numel, n_bins, bit_width = as_int(numel, "numel"), as_int(n_bins, "n_bins"), as_int(bit_width, "bit_width")
    if input.dtype is not float32:
        raise DTypeError(f"input must be tenon.float32, but is {input.dtype}")
    if not 0 < numel <= input.numel():
        raise OperationError(f"numel must be from 1 to the {input.numel()} elements of input, but is {numel}")
    if n_bins < 1 or not 0 < bit_width < 32 or not 0 <= ratio <= 1:
        raise OperationError(
            "n_bins must be positive, ratio from 0 to 1 and bit_width from 1 to 31, "
            f"but they are {n_bins}, {ratio} and {bit_width}"
        )
    values = input._array("choose_qparams_optimized()").reshape(-1)[:numel]
    low, high = run_quietly(_search, values, n_bins, ratio, 2**bit_width - 1)
    return from_array(np.array([high])), from_array(np.array([low]))


def _search(values: np.ndarray, bins: int, ratio: float, greatest: int) -> tuple[np.float32, np.float32]:
    """Return the ends at the best local minimum of the error, on a path that always drops the cheaper bin."""
    best = low, high = values.min(), values.max()
    step = (high - low) / bins
    narrowest = int(bins * (1 - float(np.float32(ratio)))) * step
    least_error = error = _error(values, low, high, greatest)
    for _ in range(bins + 1):  # A step may be too small to move either end.
        if not low + narrowest < high:
            break
        raised, lowered = _error(values, low + step, high, greatest), _error(values, low, high - step, greatest)
        if error < min(raised, lowered, least_error):
            best, least_error = (low, high), error
        low, high, error = (low + step, high, raised) if raised < lowered else (low, high - step, lowered)
    return best


def _error(values: np.ndarray, low: np.float32, high: np.float32, greatest: int) -> np.float32:
    """Return the norm of the rounding errors, when the bottom of the range and the scale are stored as float16."""
    low = np.float32(np.float16(low))
    scale = np.float32(np.float16((high - low) / greatest) if high != low else 1)
    integers = np.rint((values - low) * (1 / scale if scale else 1)).clip(0, greatest)
    return np.sqrt(np.square(values - (integers * scale + low)).cumsum()[-1])  # Summed in order, as PyTorch does.
