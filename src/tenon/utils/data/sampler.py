"""Samplers: the indices of a data set, in the order that they are read. Those here draw a whole pass at its start."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, Generic, TypeVar

from tenon.core.dtypes import float64
from tenon.core.errors import ArgumentError, ArgumentTypeError
from tenon.data.batching import Batcher
from tenon.ops.from_data import as_tensor
from tenon.ops.generator import Generator
from tenon.ops.random import multinomial, randint, randperm

_Key = TypeVar("_Key", covariant=True)


class Sampler(Generic[_Key]):
    """The base of samplers. A subclass writes `__iter__`, and `__len__` if the loader is to have one."""

    def __init__(self, data_source: Sized | None = None) -> None:
        """Older scripts pass their data set up. It is not kept."""

    def __iter__(self) -> Iterator[_Key]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")


class SequentialSampler(Sampler[int]):
    """Every index of `data_source`, in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self.data_source)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """`num_samples` random indices, by default as many as there are. Without `replacement`, repeats come last."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        if not isinstance(replacement, bool):
            raise ArgumentTypeError(f"RandomSampler: replacement must be True or False, but is {replacement!r}")
        self.data_source, self.replacement, self.generator = data_source, replacement, generator
        self._num_samples = num_samples
        _check_count(self, self.num_samples)

    @property
    def num_samples(self) -> int:
        """The length of a pass."""
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        size, count = len(self.data_source), self.num_samples
        if self.replacement:
            return iter(randint(size, (count,), generator=self.generator).tolist())
        rounds = [randperm(size, generator=self.generator)[: count - start] for start in range(0, count, size)]
        return (index for order in rounds for index in order.tolist())

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """`indices`, in a new order for each pass."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices, self.generator = indices, generator

    def __iter__(self) -> Iterator[int]:
        return (self.indices[position] for position in randperm(len(self), generator=self.generator).tolist())

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """`num_samples` indices, each drawn in proportion to its entry in `weights`."""

    def __init__(
        self, weights: Sequence[float], num_samples: int, replacement: bool = True, generator: Generator | None = None
    ) -> None:
        _check_count(self, num_samples)
        if not isinstance(replacement, bool):
            raise ArgumentError(f"WeightedRandomSampler: replacement must be True or False, but is {replacement!r}")
        self.weights = as_tensor(weights, float64)
        if self.weights.ndim != 1:
            raise ArgumentError(f"WeightedRandomSampler: weights must be a vector, but is {tuple(self.weights.shape)}")
        self.num_samples, self.replacement, self.generator = num_samples, replacement, generator

    def __iter__(self) -> Iterator[int]:
        return iter(multinomial(self.weights, self.num_samples, self.replacement, generator=self.generator).tolist())

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[int]]):
    """Lists of `batch_size` of a sampler's indices. `drop_last` leaves out a last list that is shorter."""

    def __init__(self, sampler: Iterable[Any], batch_size: int, drop_last: bool) -> None:
        if not isinstance(drop_last, bool):
            raise ArgumentError(f"drop_last must be True or False, but is {drop_last!r}")
        self.sampler, self.batch_size, self.drop_last = sampler, batch_size, drop_last
        self._batching()

    def __iter__(self) -> Iterator[list[int]]:
        return (batch.items for batch in self._batching().batches(self.sampler))

    def __len__(self) -> int:
        return self._batching().count(len(self.sampler))  # type: ignore[arg-type]

    def _batching(self) -> Batcher:
        return Batcher(self.batch_size, "drop" if self.drop_last else "keep")


def _check_count(sampler: object, count: Any) -> None:
    if isinstance(count, bool) or not isinstance(count, int) or count < 1:
        raise ArgumentError(f"{type(sampler).__name__}: num_samples must be a positive integer, but is {count!r}")
