"""The memory that lasts from call to call: the work done ahead on weights, and arenas for temporaries.

A recording for one shape has a workspace to itself. The plans of a dynamic function have one between them, so their
number does not multiply it.
"""

from __future__ import annotations

import operator
import weakref
from collections.abc import Hashable, MutableMapping, Sequence
from typing import NamedTuple

import numpy as np

from tenon.codegen.locks import freed_by_fork
from tenon.codegen.pages import aligned_block, whole_pages
from tenon.core.storage import Storage
from tenon.core.tensor import Tensor
from tenon.graph.lowering import Linked
from tenon.kernels.executable import Arrays
from tenon.kernels.memory import make_room
from tenon.kernels.sharing import Results, SharingExecutable

_UNSHARED_BYTES = 1 << 25


class _Prepared(NamedTuple):
    """What was made from `sources`, when their storages had seen so many `writes`."""

    sources: list[np.ndarray]
    storages: list[Storage]
    writes: list[int]
    kept: Arrays
    results: Results

    def is_for(self, sources: list[np.ndarray], writes: list[int]) -> bool:
        return writes == self.writes and -1 not in writes and all(map(operator.is_, sources, self.sources))


class Workspace:
    """Several threads may use it at once."""

    def __init__(self) -> None:
        self._prepared: MutableMapping[Linked, _Prepared] = weakref.WeakKeyDictionary()  # A dropped plan takes its own.
        self._arenas: list[np.ndarray] = []
        self._lock = freed_by_fork()

    def take_arena(self, nbytes: int) -> np.ndarray:
        """Return at least `nbytes` for one call alone, to be handed to `return_arena` afterwards."""
        try:
            arena = self._arenas.pop()
        except IndexError:
            pass
        else:
            if len(arena) >= nbytes:
                return arena
            nbytes += nbytes // 4  # Sizes that creep up need not each fault in new pages.
        make_room(nbytes)
        block, start = aligned_block(whole_pages(nbytes))
        return block[start:]

    def return_arena(self, arena: np.ndarray) -> None:
        """Keep `arena` for a later call."""
        self._arenas.append(arena)

    def prepare(self, linked: Linked, steady: Sequence[int], inputs: Sequence[Tensor], arrays: Arrays) -> Arrays:
        """Return the work done ahead on the `steady` inputs, which is done again once any of them may have changed."""
        prepared = self._prepared.get(linked)
        if prepared is not None and not steady:
            return prepared.kept
        sources = [arrays[slot] for slot in steady]
        storages = [inputs[slot]._storage for slot in steady]
        writes = _writes(storages)
        if prepared is not None and prepared.is_for(sources, writes):
            return prepared.kept
        del prepared  # So that its memory can serve again.

        with self._lock:
            if isinstance(linked.executable, SharingExecutable):
                stamps = _stamps(linked, arrays, dict(zip(steady, writes, strict=True)))
                earlier = self._drop_stale()  # They hold their sources meanwhile, so no new array takes such an id.
                known = {key: result for other in earlier for key, result in other.results.items()}
                kept, results = linked.executable.share(arrays, stamps, known)
            else:
                self._prepared.clear()
                kept, results = (linked.executable.prepare(arrays),), {}
            self._prepared.pop(linked, None)
            self._prepared[linked] = _Prepared(sources, storages, writes, kept, results)
            self._trim(kept)
        return kept

    def _trim(self, latest: Arrays) -> None:
        """Forget the oldest plans once they hold much that the `latest` does not. Most of it they share."""
        seen, extra = set(map(id, latest)), 0
        most = _UNSHARED_BYTES + sum(array.nbytes for array in latest)
        for linked, prepared in reversed([*self._prepared.items()]):
            extra += sum(array.nbytes for array in prepared.kept if id(array) not in seen)
            seen.update(map(id, prepared.kept))
            if extra > most:
                del self._prepared[linked]

    def _drop_stale(self) -> list[_Prepared]:
        """Forget what was prepared before a write. Return all that there was, since parts of it may still serve."""
        earlier = dict(self._prepared.items())
        for linked, prepared in earlier.items():
            if not prepared.is_for(prepared.sources, _writes(prepared.storages)):
                del self._prepared[linked]
        return list(earlier.values())


def _writes(storages: Sequence[Storage]) -> list[int]:
    return [-1 if storage.outsiders else storage.writes for storage in storages]


def _stamps(linked: Linked, arrays: Arrays, writes: dict[int, int]) -> dict[int, Hashable]:
    """Identify the contents of each array that is read ahead: an input by its writes, and a constant by its bytes."""
    stamps: dict[int, Hashable] = {}
    for slot in linked.executable.prepared_from:
        if slot not in writes:
            stamps[slot] = arrays[slot].tobytes()
        else:
            stamps[slot] = object() if writes[slot] == -1 else (id(arrays[slot]), writes[slot])
    return stamps
