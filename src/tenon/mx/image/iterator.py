"""An iterator over images that is written in Python, so that scripts can give it augmenters and override its steps."""

from __future__ import annotations

import os
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tenon.formats.recordio import RecordFile
from tenon.formats.tables import read_image_list, read_index
from tenon.mx.base import MXNetError, blaming
from tenon.mx.image.augmenters import CreateAugmenter
from tenon.mx.image.functions import imdecode
from tenon.mx.io.arrays import batcher_for
from tenon.mx.io.protocol import DataBatch, DataDesc, Passes, share_of
from tenon.mx.ndarray.calling import call
from tenon.mx.ndarray.creation import array, from_numpy
from tenon.mx.ndarray.ndarray import NDArray
from tenon.mx.recordio import unpack, using_files


class ImageIter(Passes):
    """Batches of augmented images from a `.rec` file, or from files under `path_root`.

    Those are named in the `.lst` file `path_imglist`, or by `imglist` rows of labels and then a path. Without an
    `aug_list`, the other keywords go to `CreateAugmenter`. `shuffle` draws from Python's `random`.
    """

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
        label_width: int = 1,
        path_imgrec: Any = None,
        path_imglist: Any = None,
        path_root: Any = None,
        path_imgidx: Any = None,
        shuffle: bool = False,
        part_index: int = 0,
        num_parts: int = 1,
        aug_list: Any = None,
        imglist: Any = None,
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: Any = "float32",
        last_batch_handle: str = "pad",
        **kwargs: Any,
    ) -> None:
        super().__init__(batch_size)
        if not (path_imgrec or path_imglist or isinstance(imglist, list)):
            raise AssertionError("ImageIter needs path_imgrec, path_imglist or imglist")
        self.check_data_shape(data_shape)
        self.data_shape, self.label_width, self.path_root = tuple(data_shape), label_width, path_root or ""
        self.shuffle, self._dtype, self._batcher = shuffle, dtype, batcher_for(batch_size, last_batch_handle)
        self.provide_data = [DataDesc(data_name, (batch_size, *data_shape))]
        self.provide_label = [DataDesc(label_name, (batch_size, label_width) if label_width > 1 else (batch_size,))]
        self.auglist = CreateAugmenter(data_shape, **kwargs) if aug_list is None else aug_list
        with using_files("ImageIter"):
            listed = {n: (np.ravel(row[:-1]), row[-1]) for n, row in enumerate(imglist or ())}
            self.imglist = read_image_list(path_imglist) if path_imglist else listed
            self._records = RecordFile(path_imgrec) if path_imgrec else None
            if self._records:
                self._offsets = read_index(path_imgidx) if path_imgidx else dict(enumerate(self._records.offsets()))
            self.seq = share_of(list(self._offsets if self._records else self.imglist), part_index, num_parts)
        self.num_image = len(self.seq)
        self.reset()

    def reset(self) -> None:
        """Start the next pass, in a new order if `shuffle` is set."""
        if self.shuffle:
            random.shuffle(self.seq)
        self.cur = 0
        super().reset()

    def hard_reset(self) -> None:
        """Start the next pass, without the samples that "roll_over" has left."""
        self._batcher.carried = []
        self.reset()

    def next_sample(self) -> tuple[Any, bytes]:
        """Return the next label and encoded image, or raise `StopIteration`."""
        if self.cur >= self.num_image:
            raise StopIteration
        key = self.seq[self.cur]
        self.cur += 1
        with using_files("ImageIter"):
            if self._records is None:
                label, self._source = self.imglist[key]
                return label, self.read_image(self._source)
            header, content = unpack(self._records.read(self._offsets[key])[0])
            self._source = f"the record {key} of {self._records.path}"
            if self.imglist and header.id not in self.imglist:
                raise MXNetError(f"{self._source} has the number {header.id}, which is not in the list of images")
        return self.imglist[header.id][0] if self.imglist else header.label, content

    def read_image(self, fname: str) -> bytes:
        """Return the content of a file under `path_root`."""
        return Path(os.path.join(self.path_root, fname)).read_bytes()

    def imdecode(self, s: bytes) -> NDArray:
        """Return the image that `s` encodes."""
        return imdecode(s)

    def check_data_shape(self, data_shape: Sequence[int]) -> None:
        """Refuse a shape other than `(3, height, width)`."""
        if len(data_shape) != 3 or data_shape[0] != 3:
            raise ValueError(f"ImageIter: data_shape must be (3, height, width), but is {data_shape}")

    def augmentation_transform(self, data: NDArray) -> NDArray:
        """Return an image after every augmenter."""
        for augmenter in self.auglist:
            data = augmenter(data)
        return data

    def postprocess_data(self, datum: NDArray) -> NDArray:
        """Return an image with its channels first."""
        return call("transpose", datum, axes=(2, 0, 1))

    _source = "a sample"

    def _samples(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for label, content in iter(self.next_sample, None):
            with blaming(f"ImageIter: {self._source}"):
                image, labels = (
                    self.postprocess_data(self.augmentation_transform(self.imdecode(content))),
                    np.ravel(label),
                )
                if image.shape != self.data_shape or len(labels) != self.label_width:
                    raise MXNetError(
                        f"it is {image.shape} with {len(labels)} labels, "
                        f"but data_shape is {self.data_shape} and label_width {self.label_width}"
                    )
            yield image.asnumpy(), labels

    def _one_pass(self) -> Iterator[DataBatch]:
        for samples, borrowed in self._batcher.batches(self._samples()):
            images, labels = zip(*samples, strict=True)
            label = array(np.reshape(labels, self.provide_label[0].shape).astype(self._dtype))
            yield DataBatch([from_numpy(np.array(images, np.float32))], [label], borrowed)
