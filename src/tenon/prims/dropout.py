"""Dropout's arithmetic, once its random bits are drawn."""

from __future__ import annotations

from dataclasses import dataclass

from tenon.core import dtypes
from tenon.core.dispatch import Call, Gradients
from tenon.core.tensor import Tensor
from tenon.prims.arithmetic import where, widen
from tenon.prims.base import Composite
from tenon.prims.pointwise import cast

_WORDS = 2**32


@dataclass(frozen=True)
class Drop(Composite):
    """`x` times 0 where the uniform uint32 `bits` fall in their lowest fraction `p`, and `1 / (1 - p)` elsewhere."""

    p: float
    saves = (1,)

    def composite(self, x: Tensor, bits: Tensor) -> Tensor:
        wide = widen(x)
        is_kept = bits >= cast(min(round(self.p * _WORDS), _WORDS - 1), dtypes.uint32)
        # A product rather than a choice, so that a dropped NaN still shows.
        return cast(wide * where(is_kept, cast(1 / (1 - self.p), wide.dtype), 0), x.dtype)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return self(grad, call.inputs[1]), None
