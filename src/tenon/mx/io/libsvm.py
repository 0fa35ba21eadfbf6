"""`LibSVMIter`: batches of sparse rows from text."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tenon.core.tensor import Tensor, from_array
from tenon.data.batching import Batch
from tenon.formats.tables import read_libsvm
from tenon.mx.base import MXNetError
from tenon.mx.io.files import MXDataIter, Options, files_at
from tenon.mx.io.protocol import DataBatch, share_of
from tenon.mx.ndarray import NDArray
from tenon.sparse.creation import sparse_csr_tensor
from tenon.sparse.rearranging import cat


@dataclass(kw_only=True)
class _LibSVMOptions(Options):
    data_libsvm: str
    data_shape: tuple[int, ...]
    label_libsvm: str = "NULL"
    label_shape: tuple[int, ...] = (1,)
    num_parts: int = 1
    part_index: int = 0


class LibSVMIter(MXDataIter):
    """Batches of CSR rows from `data_libsvm`, whose lines are a label and then `column:value` pairs, counted from 0.

    `data_shape` is the number of columns. With `label_libsvm`, the labels are that file's rows, as CSR of
    `label_shape`. Each may be a folder of files. It also takes `batch_size`, `round_batch`, `dtype`, `num_parts` and
    `part_index`.
    """

    _declared = _LibSVMOptions

    def _open(self, options: _LibSVMOptions) -> tuple[int, tuple[int, ...], tuple[int, ...]]:
        rows, labels = self._read(options.data_libsvm, "data_shape", options.data_shape)
        if options.label_libsvm != "NULL":
            labels, _ = self._read(options.label_libsvm, "label_shape", options.label_shape)
            if len(labels) != len(rows):
                raise MXNetError(f"{options.data_libsvm} has {len(rows)} rows, but its labels have {len(labels)}")
        elif options.label_shape != (1,):
            raise MXNetError(f"label_shape {options.label_shape} needs label_libsvm, since a line has one label")
        share = from_array(np.asarray(share_of(np.arange(len(rows)), options.part_index, options.num_parts)))
        self._tensors = [each.index_select(0, share) for each in (rows, labels)]
        return len(share), options.data_shape, labels._spec.shape[1:]

    def _read(self, name: str, setting: str, shape: tuple[int, ...]) -> tuple[Tensor, Tensor]:
        if len(shape) != 1 or shape[0] < 1:
            raise MXNetError(f"{setting} must be one positive size, but is {shape}")
        files = [read_libsvm(path, shape[0]) for path in files_at(name)]
        parts = [
            sparse_csr_tensor(edges, columns, values.astype(self._dtype), (len(labels), *shape))
            for labels, edges, columns, values in files
        ]
        labels = np.concatenate([file[0] for file in files]).astype(self._dtype)
        return (cat(parts) if len(parts) > 1 else parts[0].coalesce()), from_array(labels)

    def _batch(self, batch: Batch) -> DataBatch:
        numbers = np.array(batch.items, np.int64)
        data, labels = (NDArray(each.index_select(0, from_array(numbers))) for each in self._tensors)
        return DataBatch([data], [labels], batch.borrowed, numbers.astype(np.uint64))
