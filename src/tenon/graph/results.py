"""Takes apart what a function returned, and puts it together again around each later call's tensors."""

from __future__ import annotations

import copy
import gc
from collections.abc import Callable, Iterable, Sequence
from types import FunctionType, ModuleType
from typing import Any

from tenon.core.state import Placeholder
from tenon.core.tensor import Tensor
from tenon.graph.late import Late
from tenon.graph.objects import is_plain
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
        return lambda values: result
    if isinstance(result, tuple | list):
        items, make = each(result), getattr(kind, "_make", kind)
        return lambda values: make(items(values))
    if isinstance(result, FunctionType | ModuleType | type) or not (
        isinstance(result, dict) or hasattr(result, "__dict__")
    ):
        raise Unreturnable(f"it returns a {kind.__name__}")

    entries, attributes = dict(result) if isinstance(result, dict) else {}, getattr(result, "__dict__", {})
    if not is_plain(tuple(entries)):
        raise Unreturnable("it returns a dict whose keys are not plain values")
    keys, items, names, fields = list(entries), each(entries.values()), list(attributes), each(attributes.values())

    def rebuild(values: Sequence[Any]) -> Any:
        fresh = copy.copy(empty)
        if keys:
            fresh.update(zip(keys, items(values), strict=True))
        if names:
            vars(fresh).update(zip(names, fields(values), strict=True))
        return fresh

    empty = copy.copy(result)
    getattr(empty, "__dict__", {}).clear()
    if keys:
        empty.clear()
    return rebuild


def has_escapee(recorder: Recorder, kept: Any) -> bool:
    """Return whether a tensor of the recording is held by anything but `kept` and its history."""

    def living() -> set[int]:
        holders = (holder() for _, _, outputs in recorder.log for traced in outputs for holder in traced.holders)
        return {id(tensor) for tensor in holders if tensor is not None}

    reached: set[int] = set()
    pending = [kept]
    while pending:
        thing = pending.pop()
        is_boundary = issubclass(type(thing), Placeholder | Late | type | ModuleType | FunctionType)
        if not (is_boundary or id(thing) in reached or recorder.sightings.find(thing)):
            reached.add(id(thing))
            pending += gc.get_referents(thing)
    if living() <= reached:
        return False
    gc.collect()
    return not living() <= reached
