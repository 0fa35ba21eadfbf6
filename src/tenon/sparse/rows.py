"""Updates of only those rows of a dense tensor that a sparse gradient names."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from tenon.core.tensor import Tensor, from_array
from tenon.ops.edits import Edit
from tenon.prims.indexing import Put
from tenon.sparse.entries import group_sums
from tenon.sparse.stored import stored


def update_rows(grad: Tensor, targets: Sequence[Tensor], update: Callable[..., Sequence[Tensor]]) -> None:
    """Replace the rows of `targets` at the entries of `grad` by `update` of its values there and of those rows."""
    data = stored(grad)
    if not data.pattern.count:
        return
    pattern, order, edges = data.pattern.merging
    # Each new count of rows would cost a plan for every step below, so counts are rounded up. The extra rows come
    # first and repeat the first real one, which then overwrites them.
    extra = -pattern.count % (1 << max(pattern.count.bit_length() - 4, 0))
    positions, edges = (np.append(np.full(extra, each[0]), each) for each in (pattern.positions, edges))
    put, index = Put(0, accumulate=False, span=len(pattern.sizes)), from_array(positions)
    results = update(group_sums(data.values, order, edges), *(put.take(target, index) for target in targets))
    for target, result in zip(targets, results, strict=True):
        Edit(target, put, target, index, result).commit()
