"""Data sets of `(image, label)` pairs. An image is uint8 with its channels last, and `transform` takes the pair."""

from __future__ import annotations

import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from tenon.formats.cifar import read_binary
from tenon.formats.mnist import read_pair
from tenon.mx.base import MXNetError, blaming
from tenon.mx.gluon.data.dataset import Dataset, RecordFileDataset
from tenon.mx.image.functions import imdecode, imread
from tenon.mx.ndarray.creation import from_numpy
from tenon.mx.recordio import unpack, using_files

_SUFFIXES = (".jpg", ".jpeg", ".png")


class _Published(Dataset):
    """A well-known data set, whose files are in `root`, or by default under `$MXNET_HOME/datasets`."""

    _folder: str

    def __init__(self, root: Any = None, train: bool = True, transform: Any = None) -> None:
        home = Path(os.environ.get("MXNET_HOME", "~/.mxnet"), "datasets", self._folder)
        self._root, self._transform = Path(home if root is None else root).expanduser(), transform
        with using_files(type(self).__name__):
            images, labels = self._read(train)
        self._data, self._label = from_numpy(np.ascontiguousarray(images)), labels.astype(np.int32)

    def __getitem__(self, idx: Any) -> Any:
        return _transformed(self._transform, self._data[idx], self._label[idx])

    def __len__(self) -> int:
        return len(self._label)

    def _read(self, train: bool) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError

    def _find(self, name: str) -> Path:
        """Return the file, which may be compressed, or in the folder that its archive unpacks to."""
        patterns = name, f"{name}.gz", f"*/{name}"
        found = next((path for pattern in patterns for path in sorted(self._root.glob(pattern))), None)
        if found is None:
            raise MXNetError(f"{name} is not in {self._root}; Tenon downloads nothing, so put it there or pass root=")
        return found


class MNIST(_Published):
    """Handwritten digits of 28 by 28 pixels, from the IDX files in `root`."""

    _folder = "mnist"

    def _read(self, train: bool) -> tuple[np.ndarray, np.ndarray]:
        part = "train" if train else "t10k"
        images, labels = read_pair(self._find(f"{part}-images-idx3-ubyte"), self._find(f"{part}-labels-idx1-ubyte"))
        return images[..., None], labels


class FashionMNIST(MNIST):
    """Clothes of ten kinds, in the form of `MNIST`."""

    _folder = "fashion-mnist"


class CIFAR10(_Published):
    """Photographs of 32 by 32 pixels in ten classes, from the files of the binary version in `root`."""

    _folder = "cifar10"

    def _read(self, train: bool) -> tuple[np.ndarray, np.ndarray]:
        return self._rows([f"data_batch_{n}.bin" for n in range(1, 6)] if train else ["test_batch.bin"], 1, 0)

    def _rows(self, names: list[str], label_count: int, label: int) -> tuple[np.ndarray, np.ndarray]:
        parts = [read_binary(path.read_bytes(), path, label_count) for path in map(self._find, names)]
        images, labels = map(np.concatenate, zip(*parts, strict=True))
        return images, labels[:, label]


class CIFAR100(CIFAR10):
    """Photographs in the form of `CIFAR10`, in 20 classes, or with `fine_label` in 100."""

    _folder = "cifar100"

    def __init__(self, root: Any = None, fine_label: bool = False, train: bool = True, transform: Any = None) -> None:
        self._fine_label = fine_label
        super().__init__(root, train, transform)

    def _read(self, train: bool) -> tuple[np.ndarray, np.ndarray]:
        return self._rows(["train.bin" if train else "test.bin"], 2, int(self._fine_label))


class ImageRecordDataset(RecordFileDataset):
    """The images of a `.rec` file: in colour with red first, or grey if `flag` is 0."""

    def __init__(self, filename: Any, flag: int = 1, transform: Any = None) -> None:
        super().__init__(filename)
        self._flag, self._transform = flag, transform

    def __getitem__(self, idx: Any) -> Any:
        record = super().__getitem__(idx)
        with blaming(f"the record {idx} of {self.filename}"):
            header, content = unpack(record)
            image = imdecode(content, self._flag)
        return _transformed(self._transform, image, header.label)


class ImageFolderDataset(Dataset):
    """The images in a folder for each class under `root`. `synsets` names the classes, and `items` the files."""

    def __init__(self, root: Any, flag: int = 1, transform: Any = None) -> None:
        self._flag, self._transform = flag, transform
        entries = sorted(Path(root).expanduser().iterdir())
        folders = [entry for entry in entries if entry.is_dir()]
        files = [(path, label) for label, folder in enumerate(folders) for path in sorted(folder.iterdir())]
        self.synsets = [folder.name for folder in folders]
        self.items = [(str(path), label) for path, label in files if path.suffix.lower() in _SUFFIXES]
        if skipped := len(entries) - len(folders) + len(files) - len(self.items):
            warnings.warn(f"{skipped} files in {root} are left out: not JPEG or PNG, or in no class", stacklevel=2)

    def __getitem__(self, idx: Any) -> Any:
        path, label = self.items[idx]
        return _transformed(self._transform, imread(path, self._flag), label)

    def __len__(self) -> int:
        return len(self.items)


def _transformed(transform: Any, image: Any, label: Any) -> Any:
    return (image, label) if transform is None else transform(image, label)
