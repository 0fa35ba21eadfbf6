"""Follows the order of axes in memory far enough to refuse `x.transpose(1, 2).view(...)`, as a real call would.

An order lists the axes of a dense tensor from the slowest to the fastest. None is any layout that is not known for
certain, and that is given the benefit of the doubt.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import TypeAlias

from tenon.core.dispatch import Primitive
from tenon.core.errors import ShapeError
from tenon.core.spec import Spec
from tenon.ops.registry import calling_operator
from tenon.prims.base import Elementwise
from tenon.prims.creation import Fill
from tenon.prims.matmul import Linear, MatMul
from tenon.prims.views import Permute, Reshape

Order: TypeAlias = tuple[int, ...] | None


def is_row_major(order: tuple[int, ...]) -> bool:
    """Return whether the axes are in their own order."""
    return order == tuple(sorted(order))


def order_after(primitive: Primitive, inputs: Sequence[Spec], orders: Sequence[Order], output: Spec) -> Order:
    """Return the order of the result of a call. Axes of size 1 lie anywhere, so it leaves them out."""
    row_major = tuple(axis for axis, size in enumerate(output.shape) if size != 1)
    if isinstance(primitive, Fill | MatMul | Linear):
        return row_major
    if isinstance(primitive, Permute) and orders[0] is not None:
        return tuple(primitive.axes.index(axis) for axis in orders[0] if inputs[0].shape[axis] != 1)
    if isinstance(primitive, Elementwise | Reshape):
        if all(
            not x.ndim or (order is not None and is_row_major(order)) for x, order in zip(inputs, orders, strict=True)
        ):
            return row_major
        if isinstance(primitive, Reshape) and orders[0] is not None and calling_operator() in ("view", "view_as"):
            _check_view(inputs[0], orders[0], output)
    return None


def _check_view(x: Spec, order: tuple[int, ...], view: Spec) -> None:
    """Axes that are not neighbours in memory cannot merge, so the view must have a boundary between them too."""
    boundaries = [math.prod(view.shape[:axis]) for axis in range(view.ndim + 1)]
    for first, second in itertools.pairwise(sorted(order)):
        if order.index(second) != order.index(first) + 1 and math.prod(x.shape[:second]) not in boundaries:
            raise ShapeError(
                f"input {x.shape} is transposed in memory, so it cannot be viewed as {view.shape}; "
                "use reshape(), which copies when it must"
            )
