"""Runs a sampler so that its order can be repeated, and does not depend on how far ahead it is read."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from tenon.data.randomness import Aside, branch
from tenon.data.states import GENERATORS, has_state_dict, load_state, state_of

_INNER = ("sampler", "_sampler", "batch_sampler")


def keys_of(sampler: Iterable[Any], draws_late: bool) -> Iterator[Any]:
    """Start a pass of `sampler`. Its first item is made now, from the global generators.

    A sampler that `draws_late` makes the rest aside. Otherwise prefetching would decide how its draws interleave with
    those of the training step.
    """
    keys = iter(sampler)
    first = list(itertools.islice(keys, 1))
    return itertools.chain(first, _read_aside(keys, Aside(branch())) if draws_late else keys)


def sampler_state(sampler: Any) -> dict[str, Any]:
    """Return a copy of a sampler's `state_dict`, or else of its generators, its `epoch` and the samplers in it."""
    if has_state_dict(sampler):
        return {"state_dict": copy.deepcopy(sampler.state_dict())}
    state: dict[str, Any] = {}
    for name, value in getattr(sampler, "__dict__", {}).items():
        if isinstance(value, GENERATORS):
            state[name] = state_of(value)
        elif name in _INNER:
            state[name] = sampler_state(value)
        elif name == "epoch" and isinstance(value, int):
            state[name] = value
    return state


def load_sampler_state(sampler: Any, state: dict[str, Any]) -> None:
    """Give a sampler a result of `sampler_state`."""
    for name, saved in state.items():
        if name == "state_dict":
            sampler.load_state_dict(copy.deepcopy(saved))
        elif isinstance(value := getattr(sampler, name, None), GENERATORS):
            load_state(value, saved)
        elif name in _INNER:
            load_sampler_state(value, saved)
        elif name == "epoch":
            sampler.epoch = saved


def _read_aside(keys: Iterator[Any], aside: Aside) -> Iterator[Any]:
    while True:
        with aside:
            found = list(itertools.islice(keys, 1))
        if not found:
            return
        yield found[0]
