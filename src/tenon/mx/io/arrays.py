"""Batches from arrays in memory."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator
from typing import Any

import numpy as np

from tenon.core.tensor import from_array
from tenon.data.batching import Batcher, Remainder
from tenon.mx.base import MXNetError
from tenon.mx.io.protocol import DataBatch, DataDesc, Passes
from tenon.mx.ndarray.creation import array, from_numpy
from tenon.mx.ndarray.ndarray import NDArray

REMAINDERS: dict[str, Remainder] = {"pad": "wrap", "discard": "drop", "roll_over": "carry"}


def batcher_for(batch_size: int, last_batch_handle: str) -> Batcher:
    """Return the batcher that does what MXNet means by `last_batch_handle`."""
    if last_batch_handle not in REMAINDERS:
        raise ValueError(f"last_batch_handle must be one of {', '.join(REMAINDERS)}, but is {last_batch_handle!r}")
    return Batcher(batch_size, REMAINDERS[last_batch_handle])


class NDArrayIter(Passes):
    """Batches of the rows of `data` and `label`, each an array, a list of arrays or a dict of them by name.

    A short last batch is filled from the start ("pad"), dropped ("discard") or put before the next pass ("roll_over").
    `shuffle` draws from `numpy.random`. As in MXNet, only an NDArray that is not shuffled keeps its dtype. The rows
    lie along the axis that `layout` calls N.
    """

    def __init__(
        self,
        data: Any,
        label: Any = None,
        batch_size: int = 1,
        shuffle: bool = False,
        last_batch_handle: str = "pad",
        data_name: str = "data",
        label_name: str = "softmax_label",
        layout: str = "NCHW",
    ) -> None:
        super().__init__(batch_size)
        self.data, self.label = _named(data, data_name, shuffle), _named(label, label_name, shuffle)
        self.layout, self._axis = layout, layout.find("N")
        if not all(0 <= self._axis < source.ndim for _, source in self.data + self.label):
            raise MXNetError(f"NDArrayIter: every array needs the axis N of the layout {layout!r}")
        lengths = {name: source.shape[self._axis] for name, source in self.data + self.label}
        if not self.data:
            raise MXNetError("NDArrayIter: data holds no array")
        if len(set(lengths.values())) > 1:
            raise MXNetError(f"NDArrayIter: the arrays must have one number of rows, but have {lengths}")
        self.data_list = [source for _, source in self.data + self.label]
        self.num_source, self.num_data = len(self.data_list), self.data_list[0].shape[self._axis]
        self.shuffle, self.last_batch_handle = shuffle, last_batch_handle
        self._batcher = batcher_for(batch_size, last_batch_handle)
        self.idx, self._order = np.arange(self.num_data), np.arange(self.num_data)
        self.reset()

    @property
    def provide_data(self) -> list[DataDesc]:
        """The name, batch shape and dtype of each data array."""
        return self._describe(self.data)

    @property
    def provide_label(self) -> list[DataDesc]:
        """The name, batch shape and dtype of each label array."""
        return self._describe(self.label)

    def hard_reset(self) -> None:
        """Start the next pass, without the samples that "roll_over" has left."""
        self._batcher.carried = []
        self.reset()

    def reset(self) -> None:
        """Start the next pass, in a new order if `shuffle` is set."""
        if self.shuffle:
            # Each shuffle applies on top of the last, so that one NumPy seed gives MXNet's batches.
            np.random.shuffle(self.idx)
            self._order = self._order[self.idx]
        super().reset()

    def _describe(self, sources: list[tuple[str, NDArray]]) -> list[DataDesc]:
        axis = self._axis
        return [
            DataDesc(name, (*x.shape[:axis], self.batch_size, *x.shape[axis + 1 :]), x.dtype, self.layout)
            for name, x in sources
        ]

    def _one_pass(self) -> Iterator[DataBatch]:
        for rows, borrowed in self._batcher.batches(self._order.tolist()):
            data, label = ([_rows(x, rows, self._axis) for _, x in sources] for sources in (self.data, self.label))
            yield DataBatch(data, label, borrowed)


def _rows(source: NDArray, rows: list[int], axis: int) -> NDArray:
    if source.stype != "default":
        picked = source._tensor.detach().index_select(axis, from_array(np.array(rows, np.int64)))
        return NDArray(picked.coalesce())
    return from_numpy(source._tensor._data.take(rows, axis))


def _named(sources: Any, default_name: str, is_float32: bool) -> list[tuple[str, NDArray]]:
    if sources is None:
        return []
    if isinstance(sources, dict):
        pairs = list(sources.items()) if isinstance(sources, OrderedDict) else sorted(sources.items())
    elif isinstance(sources, list):
        pairs = [(f"_{n}_{default_name}" if len(sources) > 1 else default_name, x) for n, x in enumerate(sources)]
    elif hasattr(sources, "shape"):
        pairs = [(default_name, sources)]
    else:
        raise TypeError(f"NDArrayIter: expected an array, or a list or dict of them, but got {type(sources).__name__}")
    arrays = ((name, source if isinstance(source, NDArray) else array(source)) for name, source in pairs)
    return [(name, each.astype(np.float32, copy=False) if is_float32 else each) for name, each in arrays]
