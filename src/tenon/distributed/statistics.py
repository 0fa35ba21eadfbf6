"""Batch normalisation by the statistics of all ranks' batches together, with one message each way."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenon.autograd.function import Function
from tenon.autograd.modes import no_grad
from tenon.core.dtypes import float64
from tenon.core.tensor import Tensor
from tenon.distributed import wire
from tenon.distributed.groups import ProcessGroup
from tenon.distributed.work import Work
from tenon.ops import standardizing
from tenon.prims.arithmetic import where, widen
from tenon.prims.creation import full, positions
from tenon.prims.effects import perform
from tenon.prims.pointwise import cast
from tenon.prims.reduction import Sum
from tenon.prims.views import Concat, reshape, split


class _SumOverRanks(Function):
    """Every rank's loss depends on the sum, so its gradient is a sum over the ranks too."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, group: ProcessGroup) -> Tensor:
        def add_up(array: np.ndarray) -> list[np.ndarray]:
            total = array.flatten()
            Work("SyncBatchNorm", group, wire.all_reduce(group._comm, total, total)).wait()
            return [total.reshape(array.shape)]

        ctx.group = group
        return perform("sum over ranks", add_up, [x], [x._spec])[0]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return _SumOverRanks.apply(grad, ctx.group), None


def batch_norm(
    group: ProcessGroup,
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    momentum: float | Tensor,
    eps: float,
) -> Tensor:
    """Do `F.batch_norm` in training on this rank's part of the batch, which may be of any size, or empty."""
    sizes = standardizing.per_channel(
        input, running_mean=running_mean, running_var=running_var, weight=weight, bias=bias
    )
    x, total, count = widen(input), Sum(standardizing.batch_axes(input)), standardizing.batch_size(input)
    # The sums are about a point near the mean, so that none cancels. It is arbitrary, so it needs no gradient.
    origin = total(x.detach()) / max(count, 1)
    near = x - origin
    own = [full(origin.shape, count, float64), origin, total(near), total(near * near)]
    row = Concat(0)(*(reshape(cast(each, float64), (1, sizes[0])) for each in own))
    shape = group.size(), *row.shape
    table = _SumOverRanks.apply(where(positions(shape, 0) == group.rank(), row, 0), group)

    counts, origins, sums, squares = split(table, 1, [1] * len(own))
    over_ranks = Sum((0,))
    everyone = over_ranks(counts.detach())
    centre = over_ranks(counts * origins + sums) / everyone
    gaps = origins - centre
    variance = over_ranks(squares + gaps * (2 * sums + counts * gaps)) / everyone
    with no_grad():
        standardizing.update_running(running_mean, running_var, centre, variance, everyone, momentum)
    shift = cast(reshape(centre, origin.shape) - cast(origin, float64), x.dtype)
    scale = cast(standardizing.inverse_deviation(variance, eps), x.dtype)
    return standardizing.affine((near - shift) * reshape(scale, origin.shape), weight, bias, sizes, input.dtype)
