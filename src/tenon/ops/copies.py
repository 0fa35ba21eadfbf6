"""The counterparts of views that share no memory: `*_copy` reads a region, and `*_scatter` replaces one."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from tenon.core.errors import OperationError, RangeError, ShapeError
from tenon.core.spec import resolve_axis
from tenon.core.tensor import Tensor
from tenon.ops import diagonals, memory, splitting, views
from tenon.ops.registry import operator
from tenon.ops.subscripts import slice_of
from tenon.prims.creation import copy
from tenon.prims.pointwise import cast
from tenon.prims.views import permute


def sliced(input: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1) -> Tensor:
    """Return the view at `start:end:step` along `dim`."""
    if not input.ndim:
        raise RangeError("a 0-dim tensor cannot be sliced")
    if step <= 0:
        raise OperationError(f"step must be positive, but is {step}")
    return slice_of(input, resolve_axis(dim, input.ndim), slice(start or 0, end, step))


def alias(input: Tensor) -> Tensor:
    """Return a view of all of `input`."""
    return permute(input, range(input.ndim))


def _copying(name: str, viewing: Callable[..., Any], is_method: bool = False) -> Callable[..., Any]:
    view = inspect.unwrap(viewing)

    def copied(*args: Any, **kwargs: Any) -> Any:
        result = view(*args, **kwargs)
        return copy(result) if isinstance(result, Tensor) else tuple(map(copy, result))

    functools.update_wrapper(copied, view, assigned=("__annotations__",))
    vars(copied)["__signature__"] = inspect.signature(vars(copied).pop("__wrapped__"))
    copied.__name__, copied.__doc__ = f"{name}_copy", f"Return a contiguous copy of what `{name}` would view."
    return operator(method=is_method, out="exact")(copied)


def _split(input: Tensor, split_size: int, dim: int = 0) -> tuple[Tensor, ...]:
    return splitting.split(input, split_size, dim)


def _viewed(input: Tensor, size: Any = None, *, dtype: Any = None) -> Tensor:
    return views.reshape(input, size) if isinstance(size, tuple | list) else views.view(copy(input), size or dtype)


alias_copy = _copying("alias", alias)
as_strided_copy = _copying("as_strided", memory.as_strided)
detach_copy = _copying("detach", Tensor.detach)
diagonal_copy = _copying("diagonal", diagonals.diagonal)
expand_copy = _copying("expand", views.expand)
narrow_copy = _copying("narrow", views.narrow, is_method=True)
permute_copy = _copying("permute", views.permute)
select_copy = _copying("select", views.select)
slice_copy = _copying("slice", sliced)
split_copy = _copying("split", _split)
split_with_sizes_copy = _copying("split_with_sizes", splitting.split_with_sizes)
squeeze_copy = _copying("squeeze", views.squeeze)
t_copy = _copying("t", views.t)
transpose_copy = _copying("transpose", views.transpose)
unbind_copy = _copying("unbind", splitting.unbind)
unfold_copy = _copying("unfold", views.unfold)
unsqueeze_copy = _copying("unsqueeze", views.unsqueeze)
view_copy = _copying("view", _viewed)


@operator(out=False)
def select_scatter(input: Tensor, src: Tensor, dim: int, index: int) -> Tensor:
    """Return a copy of `input` with `src` in the place of `select(dim, index)`."""
    return _replaced(input, views.select(input, dim, index), src)


@operator(out="exact")
def slice_scatter(
    input: Tensor, src: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Tensor:
    """Return a copy of `input` with `src` at `start:end:step` along `dim`."""
    return _replaced(input, sliced(input, dim, start, end, step), src)


@operator(out=False)
def diagonal_scatter(input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """Return a copy of `input` with `src` in the place of `diagonal(offset, dim1, dim2)`."""
    return _replaced(input, diagonals.diagonal(input, offset, dim1, dim2), src)


def _replaced(x: Tensor, region: Tensor, src: Tensor) -> Tensor:
    """Return a copy of `x` with `src` in `region`, a view that one step cut from it."""
    if src._spec.shape != region._spec.shape:
        raise ShapeError(f"src is {src._spec.shape}, but the part of input that it replaces is {region._spec.shape}")
    assert region._cut is not None
    return region._cut.step.put(x, cast(src, x.dtype))
