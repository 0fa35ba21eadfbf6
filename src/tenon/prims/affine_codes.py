"""The steps on either side of an integer product: from floats to bytes, and from its sums back to floats.

A byte `code` stands for `(code - zero_point) * scale`. Each step is one loop when it runs eagerly, and under the
compiler most become the epilogue of a product.
"""

from __future__ import annotations

from tenon.core.dtypes import float32, int32, uint8
from tenon.core.settings import with_settings
from tenon.core.tensor import Tensor
from tenon.prims.arithmetic import binary, where
from tenon.prims.base import Composite
from tenon.prims.pointwise import cast, maximum, minimum
from tenon.prims.reduction import Max, Min

_LEAST_SCALE = 1e-37  # Its reciprocal is finite.


def grid_for(low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
    """Return the scale and the zero point whose 256 codes cover zero and all from `low` to `high`."""
    low, high = binary(minimum, low, 0.0), binary(maximum, high, 0.0)
    scale = binary(maximum, high / 255 - low / 255, _LEAST_SCALE)
    return scale, _floor_code(0.5 - low / scale)


def _floor_code(x: Tensor) -> Tensor:
    """Each comparison is one instruction, where `clamp` takes several to keep a NaN that no integer can hold."""
    x = where(x > 0, x, 0)
    return cast(where(x < 255, x, 255), int32)


@with_settings
class Encode(Composite):
    """The nearest uint8 code. NaN takes the lowest."""

    def composite(self, x: Tensor, scale: Tensor, zero_point: Tensor) -> Tensor:
        return cast(_floor_code(x * (1 / scale) + (cast(zero_point, float32) + 0.5)), uint8)


@with_settings
class EncodeByRange(Composite):
    """The codes, scales and zero points for the range that `x` has along `axes`. A NaN makes its scale NaN."""

    axes: tuple[int, ...]
    is_inlined = False  # Or each of its two sweeps would compute what comes before it, such as a GELU.

    def composite(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        scale, zero_point = grid_for(Min(self.axes)(x), Max(self.axes)(x))
        return Encode().composite(x, scale, zero_point), scale, zero_point


@with_settings
class Decode(Composite):
    """`integers * scale + shift`, in float32."""

    def composite(self, integers: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
        return cast(integers, float32) * scale + shift


@with_settings
class Scale(Composite):
    """`integers` times each of `factors`, in float32."""

    def composite(self, integers: Tensor, *factors: Tensor) -> Tensor:
        result = cast(integers, float32)
        for factor in factors:
            result = result * factor
        return result
