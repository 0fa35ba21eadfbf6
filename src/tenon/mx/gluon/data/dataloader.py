"""Reads a data set in batches."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tenon.data.fetching import Lookup
from tenon.data.loading import Loader, Plan
from tenon.mx.base import MXNetError
from tenon.mx.gluon.data.sampler import BatchSampler, RandomSampler, SequentialSampler
from tenon.mx.ndarray.creation import from_numpy
from tenon.mx.ndarray.ndarray import NDArray


def default_batchify_fn(data: Sequence[Any]) -> Any:
    """Return the samples stacked into an array of their own dtype, or for tuples a list of such arrays."""
    if isinstance(data[0], tuple):
        return [default_batchify_fn(part) for part in zip(*data, strict=True)]
    arrays = [each._tensor._data if isinstance(each, NDArray) else np.asarray(each) for each in data]
    if len(shapes := {each.shape for each in arrays}) > 1:
        raise MXNetError(f"the samples of a batch must have one shape, but have {' and '.join(map(str, shapes))}")
    return from_numpy(np.array(arrays))


default_mp_batchify_fn = default_batchify_fn


class DataLoader(Loader):
    """Batches of `dataset`, whose indices come from `batch_sampler`, or else from the four arguments before it.

    `num_workers` processes, or threads with `thread_pool`, keep `prefetch` batches ready, by default two each, and may
    take `timeout` seconds over one. `mx.random.seed` fixes the augmentation in any number of processes.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = None,
        shuffle: bool = False,
        sampler: Any = None,
        last_batch: str | None = None,
        batch_sampler: Any = None,
        batchify_fn: Callable[[list[Any]], Any] | None = None,
        num_workers: int = 0,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        prefetch: int | None = None,
        thread_pool: bool = False,
        timeout: float = 120,
        auto_reload: bool = False,
    ) -> None:
        if batch_sampler is None:
            if batch_size is None:
                raise ValueError("DataLoader needs a batch_size or a batch_sampler")
            if sampler is None:
                sampler = (RandomSampler if shuffle else SequentialSampler)(len(dataset))
            elif shuffle:
                raise ValueError("DataLoader takes shuffle or a sampler, but not both")
            batch_sampler = BatchSampler(sampler, batch_size, last_batch or "keep")
        elif shuffle or any(each is not None for each in (batch_size, sampler, last_batch)):
            raise ValueError("with a batch_sampler, DataLoader takes no batch_size, shuffle, sampler or last_batch")
        self._dataset, self._batch_sampler = dataset, batch_sampler
        self._batchify_fn, self._timeout = batchify_fn or default_batchify_fn, timeout
        self._num_workers, self._thread_pool = max(num_workers, 0), thread_pool
        self._ahead = 2 if prefetch is None else max(-(-prefetch // max(num_workers, 1)), 1)

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def _plan(self) -> Plan:
        return Plan(
            Lookup(self._dataset, self._batchify_fn),
            self._batch_sampler,
            workers=self._num_workers,
            ahead=self._ahead,
            timeout=self._timeout,
            is_threaded=self._thread_pool,
            is_seeded=self._num_workers > 0,  # Without workers, a seeded script gets the very draws that MXNet makes.
        )
