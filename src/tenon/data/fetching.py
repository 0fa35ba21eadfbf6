"""Makes one batch, wherever that happens: in the caller, on a thread or in a worker process."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from tenon.core.errors import OperationError
from tenon.data.randomness import Aside, restore, seed_all, snapshot


class Task(NamedTuple):
    """The request for a batch: its place in the pass, the sampler's item, and the seed to restart from, if any."""

    number: int
    key: Any
    seed: int | None


class End:
    """The answer of a stream that has run out."""


@dataclass
class Lookup:
    """Fetches from a data set by index. The key of a batch is a list of indices if `is_batched`, and else one.

    Without a data set, `collate` gets the key and does the reading itself.
    """

    dataset: Any
    collate: Callable[[Any], Any]
    is_batched: bool = True

    def __call__(self, task: Task) -> Any:
        """Return the batch. An error gets a note of the sample that raised it."""
        if task.seed is not None:
            seed_all(task.seed)
        if self.dataset is None:
            return self.collate(task.key)
        dataset, keys, doing = self.dataset, task.key, "loading"
        try:
            if not self.is_batched:
                samples = dataset[keys]
            elif getattr(dataset, "__getitems__", None):
                samples = dataset.__getitems__(keys)
            else:
                samples = []
                for keys in task.key:
                    samples.append(dataset[keys])
            keys, doing = task.key, "collating"
            return self.collate(samples)
        except Exception as error:
            noted = _noted(error, f"while {doing} {describe(keys)}")
            if noted is error:
                raise
            raise noted from error

    def in_caller(self, task: Task) -> Any:
        """Return the batch, and leave the caller's generators as they were."""
        if task.seed is None:
            return self(task)
        before = snapshot()
        try:
            return self(task)
        finally:
            restore(before)


@dataclass
class Stream:
    """Reads an iterable data set, `batch_size` samples at a time or else one. A task with a seed starts it anew."""

    dataset: Any
    collate: Callable[[Any], Any]
    batch_size: int | None
    drop_last: bool
    is_seeded_by_user: bool = False

    def __post_init__(self) -> None:
        self._samples: Iterator[Any] = iter(())
        self._count, self._aside = 0, Aside()

    def __call__(self, task: Task) -> Any:
        """Return the next batch, or `End`. An error gets a note of how far the stream had come."""
        try:
            if task.seed is not None:
                if not self.is_seeded_by_user:
                    seed_all(task.seed)
                self._count, self._samples = 0, iter(self.dataset)
            samples = self._read(self.batch_size or 1)
            if not samples or (self.drop_last and len(samples) < (self.batch_size or 1)):
                return End
            return self.collate(samples if self.batch_size else samples[0])
        except Exception as error:
            noted = _noted(error, f"at sample index {self._count} of the stream")
            if noted is error:
                raise
            raise noted from error

    def in_caller(self, task: Task) -> Any:
        """Return the next batch, or `End`, and leave the caller's generators as they were."""
        with self._aside:
            return self(task)

    def _read(self, count: int) -> list[Any]:
        samples: list[Any] = []
        while len(samples) < count:
            if (sample := next(self._samples, End)) is End:
                self._samples = iter(())  # Some iterators would start again.
                break
            samples.append(sample)
            self._count += 1
        return samples


def describe(keys: Any) -> str:
    """Name a sample by its index, or a batch by its list of them."""
    if not isinstance(keys, list):
        return f"the sample at index {keys!r}"
    return f"the samples at indices {', '.join(map(repr, keys[:256]))}{', ...' * (len(keys) > 256)}"


def _noted(error: Exception, note: str) -> Exception:
    if isinstance(error, StopIteration):  # It would pass for the end of the epoch.
        error = OperationError("the data set or the function that collates it raised StopIteration")
    error.add_note(note)
    return error
