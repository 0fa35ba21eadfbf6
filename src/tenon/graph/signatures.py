"""The sizes that a glance at a call's arguments shows, and stand-ins for the arguments in which those sizes vary."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tenon.algebra.varying import Ledger, Varying, fixed
from tenon.core.spec import Spec
from tenon.core.state import Placeholder
from tenon.core.tensor import Tensor
from tenon.kernels.buffer import Buffer, Memory

_ITEMS_SEEN, _DEPTH_SEEN = 128, 5


class Signature(NamedTuple):
    """The ints of a call and the shapes and strides of its tensors, as `numbers`, and the `form` that holds them."""

    form: tuple[Hashable, ...]
    numbers: tuple[int, ...]


def signature(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Signature:
    """Return the signature of a call. The guards see to all that it leaves out."""
    form: list[Any] = [len(args), *kwargs]
    numbers: list[int] = []
    _glance((*args, *kwargs.values()), form, numbers, _DEPTH_SEEN)
    return Signature(tuple(form), tuple(numbers))


def shapes_in(values: Iterable[Any], depth: int = _DEPTH_SEEN) -> list[tuple[int, ...]]:
    """Return the shapes of the tensors that a glance at `values` shows."""
    shapes: list[tuple[int, ...]] = []
    for value in values:
        shapes += [value._spec.shape] if issubclass(type(value), Tensor) else shapes_in(_items(value, depth), depth - 1)
    return shapes


class Experience:
    """Which numbers have differed between the calls of one form, and which have always been equal to each other."""

    def __init__(self, first: Sequence[int]) -> None:
        self._first = first
        self._has_changed = [False] * len(first)
        self._leaders = [0] * len(first)
        """For each number: the position of the first that has always been equal to it."""

    def hear(self, numbers: Sequence[int]) -> bool:
        """Take in a call. Return whether any number has changed so far."""
        leaders: dict[tuple[int, int], int] = {}
        for position, number in enumerate(numbers):
            self._leaders[position] = leaders.setdefault((self._leaders[position], number), position)
            self._has_changed[position] |= number != self._first[position]
        return any(self._has_changed)

    def sizes_on(self, ledger: Ledger) -> Iterator[Any]:
        """Yield the inputs of `ledger`, the latest call's numbers, with no more of them free to vary than have done."""
        for number, leader, has_changed in zip(ledger.inputs, self._leaders, self._has_changed, strict=True):
            is_tied = has_changed and number == ledger.inputs[leader]
            yield ledger.inputs[leader] if is_tied else fixed(number)


class Resized(Placeholder):
    """The data of an argument's stand-in, whose `layout` varies. The signature of a call guards that layout."""

    layout: Buffer


def with_sizes(arguments: Iterable[Any], sizes: Iterator[Any]) -> list[Any]:
    """Return stand-ins for `arguments` that have `sizes` for the numbers of their signature."""
    made: dict[int, Tensor] = {}  # So that a tensor that is passed twice is still one.
    return [_stand_in(value, sizes, made, _DEPTH_SEEN) for value in arguments]


def _stand_in(value: Any, sizes: Iterator[Any], made: dict[int, Tensor], depth: int) -> Any:
    if type(value) is int:
        return next(sizes)
    if _is_strided(value):
        shape, steps = ([next(sizes) for _ in value._spec.shape] for _ in range(2))
        if Varying not in map(type, (*shape, *steps)):
            return value
        spec, dtype = Spec(tuple(shape), value.dtype), value._data.dtype
        strides = tuple([step // dtype.itemsize for step in steps])
        stand_in = object.__new__(Tensor)
        vars(stand_in).update(vars(value), _spec=spec)
        stand_in._data = Resized(Buffer(Memory(spec.numel() * dtype.itemsize), dtype, spec.shape, strides))
        return made.setdefault(id(value), stand_in)
    old = _items(value, depth)
    new = [_stand_in(item, sizes, made, depth - 1) for item in old]
    if all(x is y for x, y in zip(old, new, strict=True)):
        return value
    return dict(zip(value, new, strict=True)) if type(value) is dict else getattr(value, "_make", type(value))(new)


def _glance(values: Iterable[Any], form: list[Any], numbers: list[int], depth: int) -> None:
    for value in values:
        if type(value) is int:
            form.append(int)
            numbers.append(value)
        elif _is_strided(value):
            shape, dtype = value._spec
            form += dtype, len(shape)
            numbers += shape + value._data.strides
        elif items := _items(value, depth):
            form += type(value), tuple(value) if type(value) is dict else len(value)
            _glance(items, form, numbers, depth - 1)
        else:
            form.append(value._spec if issubclass(type(value), Tensor) else None)


def _is_strided(value: Any) -> bool:
    return type(value) is Tensor and type(value._data) is np.ndarray


def _items(value: Any, depth: int) -> Sequence[Any]:
    """Return what a glance shows of a container."""
    kind = type(value)
    if depth and (kind is tuple or kind is list or (issubclass(kind, tuple) and hasattr(kind, "_make"))):
        return value if len(value) <= _ITEMS_SEEN else ()
    if depth and kind is dict and len(value) <= _ITEMS_SEEN and all(type(key) in (str, int) for key in value):
        return list(value.values())
    return ()
