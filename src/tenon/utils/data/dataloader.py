"""PyTorch's `DataLoader`: its arguments, checked and turned into a plan for the loader underneath."""

from __future__ import annotations

import multiprocessing
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

from tenon.core.errors import ArgumentError, ArgumentTypeError
from tenon.data.datasets import Dataset, IterableDataset, Subset, TensorDataset  # noqa: F401
from tenon.data.fetching import Lookup, Stream
from tenon.data.loading import Loader, Plan
from tenon.data.worker import get_worker_info  # noqa: F401
from tenon.ops.from_data import tensor
from tenon.ops.generator import Generator
from tenon.utils.data._utils.collate import default_collate, default_convert
from tenon.utils.data.distributed import DistributedSampler
from tenon.utils.data.sampler import (
    BatchSampler,
    RandomSampler,
    SequentialSampler,
    SubsetRandomSampler,
    WeightedRandomSampler,
)

_Sample = TypeVar("_Sample", covariant=True)

_FIXED = ("batch_size", "batch_sampler", "sampler", "drop_last", "dataset", "persistent_workers")
_DRAW_AT_THE_START = (SequentialSampler, RandomSampler, SubsetRandomSampler, WeightedRandomSampler, DistributedSampler)


class DataLoader(Loader, Generic[_Sample]):
    """Batches of `dataset`, made by `num_workers` processes that each keep `prefetch_factor` of them ready.

    Tenon's seed, or `generator`, fixes the batches whatever the number of workers, with what the data set draws from
    Tenon's, NumPy's and Python's global generators. `state_dict` gives the position within a pass. Batches always come
    in order, and `pin_memory` has no accelerator to serve.
    """

    __initialized = False  # Under PyTorch's name, since subclasses clear it to swap the sampler.

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], Any] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        _check_workers(num_workers, timeout, prefetch_factor, persistent_workers, multiprocessing_context)
        if generator is not None and not isinstance(generator, Generator):
            raise ArgumentTypeError(f"DataLoader: generator must be a tenon.Generator, not {type(generator).__name__}")
        if isinstance(dataset, IterableDataset):
            if shuffle or sampler is not None or batch_sampler is not None:
                raise ArgumentError("DataLoader: an IterableDataset takes no shuffle, sampler or batch_sampler")
        elif shuffle and sampler is not None:
            raise ArgumentError("DataLoader: sampler option is mutually exclusive with shuffle")
        if batch_sampler is not None:
            if batch_size != 1 or shuffle or sampler is not None or drop_last:
                raise ArgumentError(
                    "DataLoader: batch_sampler option is mutually exclusive with batch_size, shuffle, sampler and "
                    "drop_last"
                )
            batch_size = None
        elif batch_size is None and drop_last:
            raise ArgumentError("DataLoader: with batch_size=None there are no batches for drop_last to drop")

        if sampler is None:
            sampler = RandomSampler(dataset, generator=generator) if shuffle else SequentialSampler(dataset)
        if batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        if collate_fn is None:
            collate_fn = default_convert if batch_sampler is None else default_collate
        if isinstance(multiprocessing_context, str):
            multiprocessing_context = multiprocessing.get_context(multiprocessing_context)

        self.dataset, self.batch_size, self.drop_last, self.collate_fn = dataset, batch_size, drop_last, collate_fn
        self.sampler, self.batch_sampler, self.generator = sampler, batch_sampler, generator
        self.num_workers, self.timeout, self.worker_init_fn = num_workers, timeout, worker_init_fn
        self.prefetch_factor = 2 if num_workers and prefetch_factor is None else prefetch_factor
        self.persistent_workers, self.multiprocessing_context = persistent_workers, multiprocessing_context
        self.pin_memory, self.pin_memory_device, self.in_order = pin_memory, pin_memory_device, in_order
        self.__initialized = True

    def __setattr__(self, name: str, value: Any) -> None:
        if self.__initialized and name in _FIXED:
            raise ArgumentError(f"DataLoader: {name} cannot be set after the loader is made; make another")
        super().__setattr__(name, value)

    def __len__(self) -> int:
        return len(self._keys())

    def _keys(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def _plan(self) -> Plan:
        dataset, keys = self.dataset, self._keys()
        is_known = type(keys.sampler if type(keys) is BatchSampler else keys) in _DRAW_AT_THE_START
        if isinstance(dataset, IterableDataset):
            plan = Plan(Stream(dataset, self.collate_fn, self.batch_size, self.drop_last))
        else:
            plan = Plan(Lookup(dataset, self.collate_fn, self.batch_sampler is not None), keys)
            is_gathered = is_known and type(keys) is BatchSampler and self.collate_fn is default_collate
            if is_gathered and _is_tensors(dataset) and self.worker_init_fn is None:
                plan.fetch, plan.is_seeded = Lookup(_Rows(dataset), list, is_batched=False), False
        plan.workers, plan.ahead, plan.timeout = self.num_workers, self.prefetch_factor or 2, self.timeout or None
        plan.generator, plan.initialize, plan.context = (
            self.generator,
            self.worker_init_fn,
            self.multiprocessing_context,
        )
        plan.is_persistent, plan.sampler_draws_late = self.persistent_workers, not is_known
        return plan


class _Rows:
    """A `TensorDataset`, or a subset of one, that gathers a batch with one indexing of each tensor."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, keys: list[Any]) -> Any:
        dataset, rows = self._dataset, keys
        while isinstance(dataset, Subset):
            dataset, rows = dataset.dataset, [dataset.indices[row] for row in rows]
        if any(type(row) is not int for row in rows):
            return default_collate([dataset[row] for row in rows])
        positions = tensor(rows)
        return [each[positions].contiguous() for each in dataset.tensors]


def _is_tensors(dataset: Any) -> bool:
    return _is_tensors(dataset.dataset) if type(dataset) is Subset else type(dataset) is TensorDataset


def _check_workers(count: int, timeout: float, prefetch_factor: int | None, is_persistent: bool, context: Any) -> None:
    if not hasattr(count, "__index__") or count < 0:
        raise ArgumentError(f"DataLoader: num_workers must be a count, with 0 for no processes, but is {count!r}")
    if timeout < 0:
        raise ArgumentError(f"DataLoader: timeout must not be negative, but is {timeout}")
    if prefetch_factor is not None and prefetch_factor < 1:
        raise ArgumentError(f"DataLoader: prefetch_factor must be positive, but is {prefetch_factor}")
    if not isinstance(context, str | multiprocessing.context.BaseContext | None):
        raise ArgumentTypeError(f"DataLoader: multiprocessing_context must be a context or its name, not {context!r}")
    given = {
        "timeout": timeout,
        "prefetch_factor": prefetch_factor,
        "persistent_workers": is_persistent,
        "multiprocessing_context": context,
    }
    if not count and (name := next((name for name, value in given.items() if value), None)):
        raise ArgumentError(f"DataLoader: {name} needs num_workers > 0")
