"""`make_tensor`: random inputs of any dtype."""

from __future__ import annotations

import math
from typing import Any

from tenon.core import dtypes
from tenon.core.device import Device, cpu_only
from tenon.core.dtypes import DType
from tenon.core.errors import ArgumentError
from tenon.core.limits import finfo, iinfo
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_shape
from tenon.ops.random import rand, randint
from tenon.ops.rearranging import stack


def make_tensor(
    *shape: Any,
    dtype: DType,
    device: Device | str,
    low: float | None = None,
    high: float | None = None,
    requires_grad: bool = False,
    noncontiguous: bool = False,
    exclude_zero: bool = False,
    memory_format: Any = None,
) -> Tensor:
    """Return a tensor drawn uniformly from `[low, high)`, as far as `dtype` reaches: by default about -9 to 9.

    `noncontiguous` leaves a gap after each element. `exclude_zero` puts the least positive number in place of zeros.
    """
    cpu_only(device)
    sizes, is_inexact = as_shape(shape), dtype.is_floating_point or dtype.is_complex
    if noncontiguous and memory_format is not None:
        raise ArgumentError("make_tensor: give noncontiguous or memory_format, not both")
    if requires_grad and not is_inexact:
        raise ArgumentError(f"make_tensor: a tensor of {dtype} cannot require grad")
    least, most = (0, 1) if dtype is dtypes.bool_ else ((info := (finfo if is_inexact else iinfo)(dtype)).min, info.max)
    low = max(-9 if low is None else low, least)
    high = min((9 if is_inexact else 10) if high is None else high, most + (not is_inexact))
    if not (low < high or (low == high and is_inexact)):
        raise ArgumentError(f"make_tensor: no {dtype} lies from low={low} up to high={high}")

    def uniform() -> Tensor:
        fraction = rand(sizes, dtype=dtypes.float64)
        return low * (1 - fraction) + high * fraction  # `high - low` could overflow.

    if is_inexact:
        result = (uniform() + 1j * uniform() if dtype.is_complex else uniform()).to(dtype)
    else:
        result = randint(math.ceil(low), min(math.ceil(high), 2**63 - 1), sizes).to(dtype)
    if exclude_zero:
        result.masked_fill_(result == 0, finfo(dtype).tiny if is_inexact else 1)
    if noncontiguous:
        result = stack([result, result], -1)[..., 0].detach()
    elif memory_format is not None:
        result = result.clone(memory_format=memory_format)
    return result.requires_grad_(requires_grad)
