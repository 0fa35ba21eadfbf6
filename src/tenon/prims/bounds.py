"""Clamps and their kin. Unlike `maximum` and `minimum`, they never split a gradient: a tie goes to the first input."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tenon.core.tensor import Tensor
from tenon.prims.pointwise import ORDERED, Compound, Pointwise, cast, maximum, minimum, only, select, unless


def _choice(name: str, is_first: Callable[[Tensor, Tensor], Tensor]) -> Compound:
    return Compound(
        name,
        lambda x, y: select(is_first(x, y), x, y),
        ORDERED,
        lambda grad, x, y: only(is_first(x, y), grad),
        lambda grad, x, y: unless(is_first(x, y), grad),
    )


larger_number = _choice("fmax", lambda x, y: (x >= y) | (y != y))
smaller_number = _choice("fmin", lambda x, y: (x <= y) | (y != y))
step = Compound("heaviside", lambda x, y: select(x == 0, y, cast(x > 0, x.dtype)), ORDERED)

at_least = Pointwise(
    "maximum", np.maximum, ORDERED, lambda grad, x, y: only(x >= y, grad), lambda grad, x, y: only(x < y, grad)
)
at_most = Pointwise(
    "minimum", np.minimum, ORDERED, lambda grad, x, y: only(x <= y, grad), lambda grad, x, y: only(x > y, grad)
)
between = Compound(
    "clamp",
    lambda x, y, z: minimum(maximum(x, y), z),
    ORDERED,
    lambda grad, x, y, z: only((x >= y) & (x <= z), grad),
    lambda grad, x, y, z: only((x < y) & (y < z), grad),
    lambda grad, x, y, z: only((x > z) | (z < y), grad),
)
