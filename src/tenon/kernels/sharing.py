"""Lets programs for different shapes share the work that they do ahead, such as the packing of weights.

Each step that runs ahead has a recipe: its code, its sizes, and the recipes of what it touches. Equal recipes on the
same sources give the same bytes, so a program runs only the steps whose results no other program has made.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tenon.codegen import denormals
from tenon.codegen.jit import Library
from tenon.kernels.arena import padded_size
from tenon.kernels.buffer import Buffer, Memory
from tenon.kernels.executable import Arrays, Executable, Places, new_bytes
from tenon.kernels.program import Program, Step

Results = dict[Hashable, Any]
"""By recipe and sources: the array of a kept memory, or None for a step that has accepted its data."""


class _Recipe:
    """Stands for one description, which is slow to hash, for as long as any program has a use for it."""


_recipes: weakref.WeakValueDictionary[Hashable, _Recipe] = weakref.WeakValueDictionary()


class _Contents(NamedTuple):
    """What a memory holds: `recipe` applied to the external arrays at the positions `sources`."""

    recipe: Hashable
    sources: tuple[int, ...]

    def key(self, stamps: Mapping[int, Hashable]) -> Hashable:
        return self.recipe, denormals.are_flushed, *map(stamps.__getitem__, self.sources)


class SharingExecutable(Executable):
    """An executable that keeps each result of its work ahead in an array of its own. `share` replaces `prepare`."""

    def __init__(self, program: Program, external: Sequence[Memory], library: Library) -> None:
        super().__init__(program, external, library)
        contents = {external[slot]: _Contents("given", (slot,)) for slot in self.prepared_from}
        self._writers: dict[Memory, list[int]] = {}
        self._checks: dict[int, _Contents] = {}
        for number, step in enumerate(self.prepared_steps):
            done = _follow(step, contents)
            for memory in step.written:
                self._writers.setdefault(memory, []).append(number)
            if step.refusal is not None or callable(step.action):
                self._checks[number] = done
        self._contents = {memory: contents.get(memory) or _unwritten(memory) for memory in self._kept}

    def share(self, arrays: Arrays, stamps: Mapping[int, Hashable], known: Results) -> tuple[Arrays, Results]:
        """Return the arrays that `run` takes in place of the result of `prepare`, and the same for others to use.

        `stamps` has a value for each position in `prepared_from`, which is equal only for arrays of equal contents.
        """
        keys = {memory: contents.key(stamps) for memory, contents in self._contents.items()}
        checks = {number: contents.key(stamps) for number, contents in self._checks.items()}
        found = {memory: known[key] for memory, key in keys.items() if key in known}
        steps = [number for memory in keys if memory not in found for number in self._writers.get(memory, ())]
        steps = self._with_prerequisites(steps + [n for n, key in checks.items() if key not in known], found)
        for number in steps:  # Other threads may be reading what was found, so no step writes there.
            for memory in self.prepared_steps[number].written:
                found.pop(memory, None)

        kept = tuple([found[memory] if memory in found else new_bytes(padded_size(memory)) for memory in keys])
        if steps:
            everything = (*arrays, *kept, new_bytes(self._ahead.arena_bytes))
            for number in steps:
                self._ahead.run_span(number, number + 1, everything)
        return kept, dict.fromkeys(checks.values()) | dict(zip(keys.values(), kept, strict=True))

    def _place_kept(self, first_slot: int) -> tuple[Places, int]:
        return {memory: (slot, 0) for slot, memory in enumerate(self._kept, first_slot)}, first_slot + len(self._kept)

    def _with_prerequisites(self, pending: list[int], found: Mapping[Memory, np.ndarray]) -> list[int]:
        """Return these steps in order, with all that write what they touch, unless they read it as it was `found`."""
        chosen: set[int] = set()
        while pending:
            if (number := pending.pop()) not in chosen:
                chosen.add(number)
                for buffer in self.prepared_steps[number].buffers:
                    writers = self._writers.get(buffer.memory)
                    if writers and (buffer.memory not in found or number <= writers[-1]):
                        pending += writers
        return sorted(chosen)


def _follow(step: Step, contents: dict[Memory, _Contents]) -> _Contents:
    """Update `contents` for what `step` writes, and return what identifies this run of it."""
    touched: dict[Memory, int] = {}
    words = [
        (touched.setdefault(x.memory, len(touched)), x.dtype, x.shape, x.strides, x.offset) if type(x) is Buffer else x
        for x in step.words
    ]
    sources: dict[int, int] = {}
    before = []
    for memory in touched:
        recipe, slots = contents.get(memory) or _unwritten(memory)
        before.append((recipe, *[sources.setdefault(slot, len(sources)) for slot in slots]))
    action = step.action
    code = (action.func, action.args, *action.keywords.items()) if isinstance(action, functools.partial) else action
    recipe = _recipes.setdefault((code, step.tasks, tuple(words), tuple(before)), _Recipe())
    for memory in step.written:
        contents[memory] = _Contents((recipe, touched[memory]), tuple(sources))
    return _Contents(recipe, tuple(sources))


def _unwritten(memory: Memory) -> _Contents:
    return _Contents(memory.nbytes, ())
