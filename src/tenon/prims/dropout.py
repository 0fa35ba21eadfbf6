"""Dropout's arithmetic, once its random bits are drawn."""

from __future__ import annotations

from tenon.core import dtypes
from tenon.core.dispatch import Call, Gradients
from tenon.core.settings import with_settings
from tenon.core.tensor import Tensor
from tenon.prims.arithmetic import where, widen
from tenon.prims.base import Composite
from tenon.prims.pointwise import cast

_WORDS = 2**32
_SELU_LIMIT = -1.7580993408473766


@with_settings
class Drop(Composite):
    """`x` times 0 where the uniform uint32 `bits` fall in their lowest fraction `p`, and `1 / (1 - p)` elsewhere."""

    p: float
    saves = (1,)

    def composite(self, x: Tensor, bits: Tensor) -> Tensor:
        return self.masked(x, self.keeps(bits))

    def keeps(self, bits: Tensor) -> Tensor:
        """Return where an element is kept."""
        return bits >= cast(min(round(self.p * _WORDS), _WORDS - 1), dtypes.uint32)

    def masked(self, x: Tensor, is_kept: Tensor) -> Tensor:
        """Return the result, given where an element is kept."""
        return scale_kept(x, is_kept, 1 / (1 - self.p))

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return self(grad, call.inputs[1]), None


@with_settings
class AlphaDrop(Drop):
    """Sets what is dropped to the lower limit of SELU, then restores a mean of 0 and a variance of 1.

    Unless it `shifts`, only the linear part of that remains, which is its gradient.
    """

    shifts: bool = True

    def masked(self, x: Tensor, is_kept: Tensor) -> Tensor:
        scale = ((1 - self.p) * (1 + self.p * _SELU_LIMIT**2)) ** -0.5
        result = scale_kept(widen(x), is_kept, scale)
        if self.shifts:
            result = result + (cast(is_kept, result.dtype) + (self.p - 1)) * (-_SELU_LIMIT * scale)
        return cast(result, x.dtype)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return AlphaDrop(self.p, False)(grad, call.inputs[1]), None


def scale_kept(x: Tensor, is_kept: Tensor, scale: float) -> Tensor:
    """Return `x` times `scale` where it `is_kept`, and times 0 elsewhere."""
    wide = widen(x)
    # A product rather than a choice, so that a dropped NaN still shows.
    return cast(wide * where(is_kept, cast(scale, wide.dtype), 0), x.dtype)
