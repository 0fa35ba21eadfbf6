"""What a shape rule sees of a tensor: its shape and dtype."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from tenon.core.dims import Dim, Shape
from tenon.core.dtypes import DType, from_numpy_dtype
from tenon.core.errors import ArgumentTypeError, RangeError, ShapeError
from tenon.kernels.buffer import Buffer


class Spec(NamedTuple):
    """A shape and a dtype."""

    shape: Shape
    dtype: DType

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    def numel(self) -> Dim:
        """Return the number of elements."""
        return math.prod(self.shape)

    def new_buffer(self, order: Sequence[int] | None = None) -> Buffer:
        """Return a dense buffer for such a tensor, its axes in memory `order`."""
        return Buffer.dense(self.shape, self.dtype._numpy, order)

    @staticmethod
    def of(buffer: Buffer) -> Spec:
        """Return the shape and dtype of `buffer`."""
        return Spec(buffer.shape, from_numpy_dtype(buffer.dtype))


class Size(tuple[Dim, ...]):
    """The shape of a tensor: a tuple of sizes."""

    __slots__ = ()

    def numel(self) -> Dim:
        """Return the number of elements in a tensor of this shape."""
        return math.prod(self)

    def __getitem__(self, index: Any) -> Any:
        item = tuple.__getitem__(self, index)
        return Size(item) if type(index) is slice else item

    def __add__(self, other: tuple[Any, ...]) -> Size:
        return Size(tuple.__add__(self, other))

    def __repr__(self) -> str:
        return f"tenon.Size({list(self)})"

    def __str__(self) -> str:
        return repr(self)


def broadcast(*shapes: Shape) -> Shape:
    """Return the shape that all of `shapes` broadcast to."""
    result: list[Dim] = []
    for sizes in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        stretched = [size for size in sizes if size != 1] or [1]
        clash = next((size for size in stretched if size != stretched[0]), None)
        if clash is not None:
            raise ShapeError(
                f"shapes {' and '.join(str(tuple(shape)) for shape in shapes)} do not broadcast: "
                f"at dimension {-len(result) - 1} the sizes are {stretched[0]} and {clash}, and neither is 1"
            )
        result.append(stretched[0])
    return tuple(reversed(result))


def resolve_axis(dim: int, ndim: int, argument: str = "dim") -> int:
    """Return `dim` counted from the front of `ndim` axes. A 0-dim tensor accepts 0 and -1."""
    try:
        dim = operator.index(dim)
    except TypeError:
        raise ArgumentTypeError(f"{argument} must be an int, but got {type(dim).__name__}") from None
    count = ndim or 1
    if not -count <= dim < count:
        raise RangeError(f"{argument} {dim} is out of range for {ndim} dimensions: expected {-count} to {count - 1}")
    return dim % count
