"""Iterators over other iterators."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

from tenon.data.prefetching import prefetch
from tenon.mx.base import MXNetError
from tenon.mx.io.protocol import DataBatch, DataDesc, Passes


class ResizeIter(Passes):
    """Passes of `size` batches from `data_iter`, which restarts when it ends, and at `reset` if `reset_internal`."""

    def __init__(self, data_iter: Any, size: int, reset_internal: bool = True) -> None:
        super().__init__(data_iter.batch_size)
        self.data_iter, self.size, self.reset_internal = data_iter, size, reset_internal
        self.provide_data, self.provide_label = data_iter.provide_data, data_iter.provide_label
        if hasattr(data_iter, "default_bucket_key"):
            self.default_bucket_key = data_iter.default_bucket_key
        super().reset()

    def reset(self) -> None:
        """Start the next pass."""
        if self.reset_internal:
            self.data_iter.reset()
        super().reset()

    def _one_pass(self) -> Iterator[DataBatch]:
        for _ in range(self.size):
            if (batch := _next(self.data_iter)) is None:
                self.data_iter.reset()
                if (batch := _next(self.data_iter)) is None:
                    return
            yield batch


class PrefetchingIter(Passes):
    """Joins the batches of one iterator or a list of them, and prepares the next on a thread.

    `rename_data` and `rename_label` hold a dict from old names to new for each iterator.
    """

    def __init__(self, iters: Any, rename_data: Any = None, rename_label: Any = None) -> None:
        self.iters = iters if isinstance(iters, list) else [iters]
        self.rename_data, self.rename_label = rename_data, rename_label
        super().__init__(self.provide_data[0][1][0])
        super().reset()

    @property
    def provide_data(self) -> list[DataDesc]:
        """The data of all the iterators."""
        return _joined([each.provide_data for each in self.iters], self.rename_data)

    @property
    def provide_label(self) -> list[DataDesc]:
        """The labels of all the iterators."""
        return _joined([each.provide_label for each in self.iters], self.rename_label)

    def reset(self) -> None:
        """Start the next pass of every iterator."""
        super().reset()  # First, so that the thread has left them.
        for each in self.iters:
            each.reset()

    def _one_pass(self) -> Iterator[DataBatch]:
        rounds = prefetch(lambda iters: [*map(_next, iters)], itertools.repeat(self.iters), workers=1, ahead=1)
        with contextlib.closing(rounds):
            for batches in rounds:
                if all(batch is None for batch in batches):
                    return
                if any(batch is None or batch.pad != batches[0].pad for batch in batches):
                    raise MXNetError("PrefetchingIter: the iterators have different numbers of samples")
                data, label = (
                    [x for each in batches for x in each.data],
                    [x for each in batches for x in each.label or ()],
                )
                yield DataBatch(
                    data, label, batches[0].pad, batches[0].index, None, self.provide_data, self.provide_label
                )


def _next(iterator: Any) -> Any:
    try:
        return iterator.next()
    except StopIteration:
        return None


def _joined(descriptions: list[Any], renames: Any) -> list[DataDesc]:
    if renames is None:
        return [each for group in descriptions for each in group or ()]
    pairs = ((names, each) for names, group in zip(renames, descriptions, strict=True) for each in group or ())
    return [
        DataDesc(names[each[0]], each[1], *([each.dtype] if isinstance(each, DataDesc) else []))
        for names, each in pairs
    ]
