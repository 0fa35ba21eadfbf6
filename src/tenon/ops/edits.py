"""Operators that change some elements of their input, and whose in-place forms touch only those."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from tenon.autograd.mutation import check_no_partial_overlap, update
from tenon.core.state import thread
from tenon.core.tensor import Tensor
from tenon.ops.arguments import owned
from tenon.prims.base import is_differentiating
from tenon.prims.views import reshape
from tenon.prims.writes import Editing, edit


class Edit(NamedTuple):
    """A change to `input`, as a primitive's call on `view`, which holds the same elements in another arrangement."""

    input: Tensor
    primitive: Editing
    view: Tensor
    index: Tensor  # type: ignore[assignment]
    values: Tensor
    restore: Callable[[Tensor], Tensor] | None = None
    """Turns the arrangement of `view` back into that of `input`, where a reshape does not."""

    def result(self) -> Tensor:
        """Return a changed copy of `input`."""
        changed = self.primitive(self.view, self.index, self.values)
        if self.restore is not None:
            changed = self.restore(changed)
        shape = self.input._spec.shape
        return owned(changed if changed._spec.shape == shape else reshape(changed, shape))

    def commit(self) -> Tensor:
        """Change `input` itself, and return it."""
        input = self.input
        base = input if input._cut is None else input._cut.base
        is_plain = thread.interpreter is None and not is_differentiating((input, base, self.values))
        if not (is_plain and self.view._storage is input._storage and _accepts_writes(input)):
            return update(input, self.result)
        edit(self.primitive, self.view, self.index, self.values)
        return input


class Replacement(NamedTuple):
    """A change to `input` that may reach any of its elements."""

    input: Tensor
    result: Callable[[], Tensor]

    def commit(self) -> Tensor:
        """Change `input` itself, and return it."""
        return update(self.input, self.result)


Change: TypeAlias = Edit | Replacement


def editing(plan: Callable[..., Change]) -> Callable[..., Tensor]:
    """Turn a function that plans a change into the body of an operator, with an in-place form of its own."""

    @functools.wraps(plan)
    def body(*args: Any, **kwargs: Any) -> Tensor:
        return plan(*args, **kwargs).result()

    def in_place(*args: Any, **kwargs: Any) -> Tensor:
        change = plan(*args, **kwargs)
        for argument in (*args[1:], *kwargs.values()):
            if isinstance(argument, Tensor):
                check_no_partial_overlap(change.input, argument, nor_whole=True)
        return change.commit()

    signature = inspect.signature(plan).replace(return_annotation="Tensor")
    vars(body).update(__signature__=signature, in_place=in_place)
    del vars(body)["__wrapped__"]  # `body` is the operator, and unwrapping must stop there.
    return body


def _accepts_writes(x: Tensor) -> bool:
    """Leave it to `update` to refuse a read-only or expanded tensor."""
    array = x._array("a write")
    is_expanded = 0 in array.strides and any(
        size > 1 and not stride for size, stride in zip(array.shape, array.strides, strict=True)
    )
    return array.flags.writeable and not is_expanded
