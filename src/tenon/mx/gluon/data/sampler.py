"""Samplers: the indices of a data set, in the order that they are read."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tenon.data.batching import Batcher, Remainder
from tenon.data.order import load_sampler_state, sampler_state

_REMAINDERS: dict[str, Remainder] = {"keep": "keep", "discard": "drop", "rollover": "carry"}


class Sampler:
    """The base of samplers. A subclass writes `__iter__` and `__len__`."""

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError

    def __len__(self) -> int:
        raise NotImplementedError


class _Listed(Sampler):
    _indices: Any

    def __iter__(self) -> Iterator[int]:
        return iter(self._indices)

    def __len__(self) -> int:
        return len(self._indices)


class SequentialSampler(_Listed):
    """`length` indices in order, from `start`."""

    def __init__(self, length: int, start: int = 0) -> None:
        self._indices = range(start, start + length)


class RandomSampler(_Listed):
    """The indices below `length`, in a new order from `numpy.random` for each pass."""

    def __init__(self, length: int) -> None:
        self._indices = range(length)

    def __iter__(self) -> Iterator[int]:
        return iter(np.random.permutation(len(self)).tolist())


class FilterSampler(_Listed):
    """The indices of the samples of `dataset` for which `fn` is true."""

    def __init__(self, fn: Callable[[Any], Any], dataset: Any) -> None:
        self._indices = [index for index in range(len(dataset)) if fn(dataset[index])]


class BatchSampler(Sampler):
    """Lists of `batch_size` indices. A short last one is kept, dropped ("discard") or carried on ("rollover")."""

    def __init__(self, sampler: Any, batch_size: int, last_batch: str = "keep") -> None:
        if last_batch not in _REMAINDERS:
            raise ValueError(f"last_batch must be one of {', '.join(_REMAINDERS)}, but is {last_batch!r}")
        self._sampler, self._batch_size = sampler, batch_size
        self._batcher = Batcher(batch_size, _REMAINDERS[last_batch])

    def __iter__(self) -> Iterator[list[int]]:
        return (batch.items for batch in self._batcher.batches(self._sampler))

    def __len__(self) -> int:
        return self._batcher.count(len(self._sampler))

    def state_dict(self) -> dict[str, Any]:
        """Return what a pass leaves to the next, for a loader's saved position."""
        return {"carried": list(self._batcher.carried), "sampler": sampler_state(self._sampler)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take a result of `state_dict`."""
        self._batcher.carried = list(state_dict["carried"])
        load_sampler_state(self._sampler, state_dict["sampler"])
