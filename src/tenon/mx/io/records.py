"""Batches of images from RecordIO files, decoded and augmented on threads."""

from __future__ import annotations

import os
from dataclasses import dataclass
from random import Random
from typing import Any, ClassVar, Literal

import numpy as np

from tenon.core.dtypes import DType, uint8
from tenon.formats.recordio import RecordFile, unpack
from tenon.formats.tables import read_image_list, read_index
from tenon.mx.base import MXNetError, blaming
from tenon.mx.io.distortion import Distortion
from tenon.mx.io.files import MXDataIter, Options
from tenon.mx.io.protocol import share_of
from tenon.mx.ndarray.creation import array
from tenon.mx.ndarray.files import load, save
from tenon.vision import opencv

_MODES = {1: opencv.GRAY, 3: opencv.COLOR, 4: opencv.AS_STORED}


@dataclass(kw_only=True)
class _RecordOptions(Options, Distortion):
    path_imgrec: str
    path_imglist: str = ""
    path_imgidx: str = ""
    aug_seq: Literal["aug_default"] = "aug_default"
    label_width: int = 1
    preprocess_threads: int = 4
    verbose: bool = True
    num_parts: int = 1
    part_index: int = 0
    device_id: int = 0
    shuffle: bool = False
    shuffle_chunk_size: int = 0
    shuffle_chunk_seed: int = 0
    seed: int = 0
    seed_aug: int | None = None
    mirror: bool = False
    rand_mirror: bool = False
    mean_img: str = ""
    mean_r: float = 0.0
    mean_g: float = 0.0
    mean_b: float = 0.0
    mean_a: float = 0.0
    std_r: float = 1.0
    std_g: float = 1.0
    std_b: float = 1.0
    std_a: float = 1.0
    scale: float = 1.0
    max_random_contrast: float = 0.0
    max_random_illumination: float = 0.0


class ImageRecordIter(MXDataIter):
    """Batches of the images in `path_imgrec` as `data_shape`, with red first, under MXNet's settings for augmentation.

    A pixel becomes `(pixel - mean) * scale / std`. A `mean_img` file that does not exist is computed and written.
    `shuffle` orders the whole file anew for each pass. `seed` fixes the batches, whatever `preprocess_threads` is.
    """

    _declared: ClassVar[type[Options]] = _RecordOptions
    _options: _RecordOptions

    def _open(self, options: _RecordOptions) -> tuple[int, tuple[int, ...], tuple[int, ...]]:
        shape = options.data_shape
        if len(shape) != 3 or shape[0] not in _MODES or min(*shape, options.label_width) < 1:
            raise MXNetError(f"data_shape {shape} must be (1, 3 or 4, height, width), and label_width positive")
        self._records, self._workers = RecordFile(options.path_imgrec), max(options.preprocess_threads, 1)
        offsets = read_index(options.path_imgidx).values() if options.path_imgidx else self._records.offsets()
        self._offsets = share_of(sorted(offsets), options.part_index, options.num_parts)
        if not self._offsets:
            raise MXNetError(f"{options.path_imgrec} has no records for part {options.part_index}")
        self._listed = read_image_list(options.path_imglist) if options.path_imglist else None
        self._shuffler = Random(f"{options.seed} {options.shuffle_chunk_seed}")
        self._seeder = Random(options.seed if options.seed_aug is None else options.seed_aug)
        self._mean, self._std = (
            np.array([getattr(options, f"{name}_{channel}") for channel in "rgba"[: shape[0]]], np.float32)[
                :, None, None
            ]
            for name in ("mean", "std")
        )
        if options.mean_img:
            self._mean = self._mean_image(options.mean_img)
        return len(self._offsets), shape, (options.label_width,) if options.label_width > 1 else ()

    def _label_dtype(self) -> np.dtype[Any]:
        return np.dtype(np.float32)

    def _order(self) -> list[tuple[int, int]]:
        offsets = self._shuffler.sample(self._offsets, self._count) if self._options.shuffle else self._offsets
        return [(offset, self._seeder.getrandbits(64)) for offset in offsets]

    def _load(self, samples: list[tuple[int, int]]) -> tuple[np.ndarray, np.ndarray, Any]:
        options = self._options
        data = np.empty((len(samples), *options.data_shape), self._dtype)
        labels, numbers = np.empty((len(samples), options.label_width), np.float32), []
        for position, (offset, seed) in enumerate(samples):
            rng = Random(seed)
            planes, labels[position], number = self._sample(offset, rng)
            numbers.append(number)
            if self._dtype.kind == "f":
                gain = 1 + rng.uniform(-options.max_random_contrast, options.max_random_contrast)
                light = rng.uniform(-options.max_random_illumination, options.max_random_illumination)
                planes = np.subtract(planes, self._mean - light / gain, order="C")
                planes *= gain * options.scale / self._std
            is_mirrored = options.mirror or (options.rand_mirror and rng.random() < 0.5)
            data[position] = planes[..., ::-1] if is_mirrored else planes
        return data, labels, numbers

    def _sample(self, offset: int, rng: Random) -> tuple[np.ndarray, np.ndarray, int]:
        """Return a record's distorted image with its channels first, its labels and its number."""
        options, (payload, _) = self._options, self._records.read(offset)
        with blaming(f"the record at byte {offset} of {options.path_imgrec}"):
            header, content = unpack(payload)
            if self._listed is not None and header.id not in self._listed:
                raise MXNetError(f"its number {header.id} is not in {options.path_imglist}")
            labels = np.ravel(header.label if self._listed is None else self._listed[header.id][0])
            image = opencv.decode(content, "rgb", _MODES[options.data_shape[0]], "it")
            if (len(labels), image.shape[2]) != (options.label_width, options.data_shape[0]):
                raise MXNetError(
                    f"it has {len(labels)} labels and {image.shape[2]} channels, "
                    f"but label_width is {options.label_width} and data_shape {options.data_shape}"
                )
            return options.distort(image, rng).transpose(2, 0, 1), labels, header.id

    def _mean_image(self, path: str) -> np.ndarray:
        if not os.path.exists(path):
            total, rng = np.zeros(self._options.data_shape), Random(0)
            for offset in self._offsets:
                total += self._sample(offset, rng)[0]
            save(path, {"mean_img": array(total / len(self._offsets))})
        stored: Any = load(path)
        arrays = list(stored.values() if isinstance(stored, dict) else stored)
        if [each.shape for each in arrays] != [self._options.data_shape]:
            raise MXNetError(f"{path} must hold one array of data_shape {self._options.data_shape}")
        return arrays[0].asnumpy().astype(np.float32)


@dataclass(kw_only=True)
class _ByteOptions(_RecordOptions):
    dtype: DType | None = uint8


class ImageRecordUInt8Iter(ImageRecordIter):
    """An `ImageRecordIter` whose pixels stay bytes, and so are not normalised."""

    _declared = _ByteOptions
