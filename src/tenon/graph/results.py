"""Takes apart what a function returned, and puts it together again around each later call's tensors."""

from __future__ import annotations

import copy
import gc
import itertools
from collections.abc import Callable, Iterable, Sequence
from types import FunctionType, ModuleType
from typing import Any

from tenon.algebra.varying import Varying, fixed
from tenon.core.state import Placeholder
from tenon.core.tensor import Tensor
from tenon.graph.late import Late
from tenon.graph.objects import is_instance, is_plain, slots_of
from tenon.graph.recorder import Recorder

Builder = Callable[[Sequence[Any]], Any]


class Unreturnable(Exception):
    """A call leaves behind something that a later call could not make again."""


def builder_for(result: Any, recorder: Recorder, position_of: Callable[[Any], int]) -> Builder:
    """Return a function that rebuilds `result` from a list, where `position_of` places tensors and outside objects."""

    def each(parts: Iterable[Any]) -> Callable[[Sequence[Any]], list[Any]]:
        builders = [builder_for(part, recorder, position_of) for part in parts]
        return lambda values: [build(values) for build in builders]

    kind = type(result)
    if kind is Late:
        return builder_for(float(result), recorder, position_of)
    if isinstance(result, Tensor) or recorder.sightings.find(result):
        position = position_of(result)
        return lambda values: values[position]
    if is_plain(result):
        result = fixed(result)
        return lambda values: result
    if isinstance(result, tuple | list):
        items, make = each(result), getattr(kind, "_make", kind)
        return lambda values: make(items(values))
    if not (isinstance(result, dict) or is_instance(result)):
        raise Unreturnable(f"it returns a {kind.__name__}")

    entries = dict(result) if isinstance(result, dict) else {}
    if not is_plain(tuple(entries)):
        raise Unreturnable("it returns a dict whose keys are not plain values")
    names = [*getattr(result, "__dict__", ()), *(name for name in slots_of(result) if hasattr(result, name))]
    keys, items = fixed(list(entries)), each(entries.values())
    if kind is dict:
        return lambda values: dict(zip(keys, items(values), strict=True))
    fields = each(object.__getattribute__(result, name) for name in names)

    def fill(fresh: Any, items: Iterable[Any], fields: Iterable[Any]) -> Any:
        for key, item in zip(keys, items, strict=False):
            fresh[key] = item
        for name, field in zip(names, fields, strict=False):
            object.__setattr__(fresh, name, field)  # Even if it is frozen.
        return fresh

    blank = fill(copy.copy(result), itertools.repeat(None), itertools.repeat(None))
    return lambda values: fill(copy.copy(blank), items(values), fields(values))


def has_escapee(recorder: Recorder, kept: Any) -> bool:
    """Return whether a tensor of the recording is held by anything but `kept` and its history."""

    def living() -> set[int]:
        holders = (holder() for _, _, outputs in recorder.log for traced in outputs for holder in traced.holders)
        return {id(tensor) for tensor in holders if tensor is not None}

    reached: set[int] = set()
    pending = [kept]
    while pending:
        thing = pending.pop()
        is_boundary = issubclass(type(thing), Placeholder | Late | Varying | type | ModuleType | FunctionType)
        if not (is_boundary or id(thing) in reached or recorder.sightings.find(thing)):
            reached.add(id(thing))
            pending += gc.get_referents(thing)
    for generation in (0, 2):  # What the recording made is young, and a full collection takes far longer.
        if living() <= reached:
            return False
        gc.collect(generation)
    return not living() <= reached
