"""The iterators over files that MXNet wrote in C++. Their settings are keywords, which may be given as text."""

from __future__ import annotations

import contextlib
import itertools
import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from tenon.core.dtypes import DType
from tenon.data.batching import Batch, Batcher
from tenon.data.fetching import Lookup
from tenon.data.loading import Loader, Pass, Plan
from tenon.formats.mnist import read_pair
from tenon.formats.tables import read_numbers
from tenon.mx.base import MXNetError, as_dtype
from tenon.mx.io.protocol import DataBatch, DataDesc, Passes, share_of
from tenon.mx.ndarray.creation import from_numpy
from tenon.mx.recordio import using_files
from tenon.mx.registry import Operator


@dataclass(kw_only=True)
class Options:
    """The settings of every iterator over files."""

    batch_size: int
    round_batch: bool = True
    prefetch_buffer: int = 4
    ctx: str = "gpu"
    dtype: DType | None = None
    data_name: str = "data"
    label_name: str = "softmax_label"


class MXDataIter(Passes):
    """The base of the iterators over files.

    A short last batch is filled from the start. With `round_batch`, the next pass starts after what that took.
    """

    _declared: ClassVar[type[Options]]
    _workers = 0

    def __init__(self, **settings: Any) -> None:
        parser = Operator(type(self).__name__, self._declared)
        if unknown := settings.keys() - parser.parsers.keys():  # MXNet passes over these, so old scripts have them.
            warnings.warn(f"{parser.name} has no setting {', '.join(sorted(unknown))}", stacklevel=2)
        with using_files(parser.name):
            given = {key: value for key, value in settings.items() if key not in unknown}
            options = self._options = self._declared(**parser.parse(given))
            self._batcher, self._dtype = Batcher(options.batch_size), as_dtype(options.dtype)._numpy
            self._count, data_shape, label_shape = self._open(options)
        super().__init__(options.batch_size)
        self.provide_data = [DataDesc(options.data_name, (self.batch_size, *data_shape), self._dtype.type)]
        self.provide_label = [DataDesc(options.label_name, (self.batch_size, *label_shape), self._label_dtype().type)]
        self._taken = 0
        self.reset()

    def _open(self, options: Any) -> tuple[int, tuple[int, ...], tuple[int, ...]]:
        """Return the number of samples, and the shapes of one's data and label."""
        raise NotImplementedError

    def _load(self, samples: list[Any]) -> tuple[np.ndarray, np.ndarray, Any]:
        """Return the data, labels and numbers of some samples."""
        return self._data[samples], self._labels[samples], samples

    _data: np.ndarray
    _labels: np.ndarray

    def _label_dtype(self) -> np.dtype[Any]:
        return self._dtype

    def _order(self) -> list[Any]:
        return list(range(self._count))

    def _batch(self, batch: Batch) -> DataBatch:
        with using_files(type(self).__name__):
            data, labels, numbers = self._load(batch.items)
        labels = labels.astype(self._label_dtype(), copy=False).reshape(self.provide_label[0].shape)
        return DataBatch([from_numpy(data)], [from_numpy(labels)], batch.borrowed, np.array(numbers, np.uint64))

    def _one_pass(self) -> Iterator[DataBatch]:
        order, start, self._taken = self._order(), self._taken, 0

        def filled(samples: list[Any]) -> Batch:
            missing = self.batch_size - len(samples)
            return Batch([*samples, *itertools.islice(itertools.cycle(order), missing)], missing)

        jobs = (filled(batch.items) for batch in self._batcher.batches(order[start:]))
        plan = Plan(Lookup(None, self._batch), jobs, workers=self._workers, is_threaded=True, sampler_draws_late=False)
        plan.ahead = -(-self._options.prefetch_buffer // max(self._workers, 1))
        with contextlib.closing(Pass(Loader(), plan)) as batches:
            for batch in batches:
                self._taken = (batch.pad or 0) % self._count if self._options.round_batch else 0
                yield batch


def files_at(name: str) -> list[Path]:
    """Return the visible files of a folder in order, or else the one file."""
    return (sorted(Path(name).glob("[!.]*")) if Path(name).is_dir() else []) or [Path(name)]


@dataclass(kw_only=True)
class _CSVOptions(Options):
    data_csv: str
    data_shape: tuple[int, ...]
    label_csv: str = "NULL"
    label_shape: tuple[int, ...] = (1,)


class CSVIter(MXDataIter):
    """Batches of the rows of `data_csv` as `data_shape`, and of `label_csv` as `label_shape`, or else labels of 0.

    Each may be a folder of files. It also takes `batch_size`, `round_batch` and `dtype`.
    """

    _declared = _CSVOptions

    def _open(self, options: _CSVOptions) -> tuple[int, tuple[int, ...], tuple[int, ...]]:
        self._data = self._read(options.data_csv, options.data_shape)
        if options.label_csv == "NULL":
            self._labels = np.zeros((len(self._data), 1), self._dtype)
        else:
            self._labels = self._read(options.label_csv, options.label_shape)
        if len(self._labels) != len(self._data):
            raise MXNetError(
                f"{options.data_csv} has {len(self._data)} rows, but {options.label_csv} has {len(self._labels)}"
            )
        return len(self._data), options.data_shape, () if self._labels.shape[1:] == (1,) else options.label_shape

    def _read(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        tables = [read_numbers(path, math.prod(shape), self._dtype) for path in files_at(name)]
        return np.concatenate(tables).reshape(-1, *shape)


@dataclass(kw_only=True)
class _MNISTOptions(Options):
    image: str = "./train-images-idx3-ubyte"
    label: str = "./train-labels-idx1-ubyte"
    batch_size: int = 128
    shuffle: bool = True
    flat: bool = False
    seed: int = 0
    silent: bool = False
    num_parts: int = 1
    part_index: int = 0
    input_shape: tuple[int, ...] = ()
    """Many scripts give it, but the file and `flat` decide the shape."""


class MNISTIter(MXDataIter):
    """Whole batches of the IDX files `image` and `label`, with pixels divided by 256. `flat` makes each image a row.

    `shuffle` orders them once, by `seed`. It also takes `batch_size`, `num_parts` and `part_index`.
    """

    _declared = _MNISTOptions

    def _open(self, options: _MNISTOptions) -> tuple[int, tuple[int, ...], tuple[int, ...]]:
        images, labels = read_pair(options.image, options.label)
        order = share_of(np.arange(len(images)), options.part_index, options.num_parts)
        if options.shuffle:
            np.random.default_rng(options.seed % 2**32).shuffle(order)
        shape = (math.prod(images.shape[1:]),) if options.flat else (1, *images.shape[1:])
        self._data = (images[order].reshape(len(order), *shape) / np.float32(256)).astype(self._dtype, copy=False)
        self._labels = labels[order]
        return len(order) - len(order) % options.batch_size, shape, ()
