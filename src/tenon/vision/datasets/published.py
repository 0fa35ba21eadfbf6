"""Well-known data sets, read from their published files. `download` is accepted, but nothing is ever fetched."""

from __future__ import annotations

import tarfile
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from tenon.core.errors import ArgumentError, OperationError
from tenon.core.tensor import from_array
from tenon.formats import cifar
from tenon.formats.mnist import read_pair
from tenon.vision import pillow
from tenon.vision.datasets.vision import Root, Transform, VisionDataset

# fmt: off
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_CLOTHES = ("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot")
_THINGS = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
# fmt: on


class _Published(VisionDataset):
    classes: Sequence[str]

    def __init__(
        self,
        root: Root,
        train: bool = True,
        transform: Transform = None,
        target_transform: Transform = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        self.train = train
        self.data, self.targets = self._read(Path(root).expanduser())

    def _read(self, root: Path) -> tuple[Any, Any]:
        raise NotImplementedError

    @property
    def class_to_idx(self) -> dict[str, int]:
        """The number of each class."""
        return {name: number for number, name in enumerate(self.classes)}

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        # Indexed as arrays, which is quicker than as tensors.
        pixels, label = (getattr(each, "_data", each)[index] for each in (self.data, self.targets))
        return self._transformed(pillow.library().fromarray(pixels), int(label))

    def __len__(self) -> int:
        return len(self.data)

    def _missing(self, what: str) -> OperationError:
        return OperationError(
            f"{type(self).__name__}: Dataset not found: {self.root} has no {what}. Tenon downloads nothing"
        )


class MNIST(_Published):
    """Handwritten digits, or any data in their IDX files, in `root` or `root/MNIST/raw`. The files may be gzipped.

    `data` is a tensor of `(n, 28, 28)` bytes, and `targets` one of labels.
    """

    classes = [f"{digit} - {name}" for digit, name in enumerate(_DIGITS)]  # noqa: RUF012

    def _read(self, root: Path) -> tuple[Any, Any]:
        part = "train" if self.train else "t10k"
        images, labels = read_pair(self._find(root, f"{part}-images-idx3"), self._find(root, f"{part}-labels-idx1"))
        return from_array(images), from_array(labels.astype(np.int64))

    def _find(self, root: Path, stem: str) -> Path:
        # A subclass may read its base's files, but FashionMNIST never MNIST's.
        published = next(kind for kind in type(self).__mro__ if kind.__module__ == __name__)
        folders = [root / type(self).__name__ / "raw", root / published.__name__ / "raw", root]
        names = [f"{each}-ubyte{suffix}" for each in (stem, stem.replace("-idx", ".idx")) for suffix in ("", ".gz")]
        if path := next((folder / name for folder in folders for name in names if (folder / name).is_file()), None):
            return path
        raise self._missing(f"{published.__name__}/raw/{stem}-ubyte.gz")


class FashionMNIST(MNIST):
    """Clothes of ten kinds, in the form of `MNIST`."""

    classes = list(_CLOTHES)  # noqa: RUF012


class KMNIST(MNIST):
    """Ten cursive Japanese characters, in the form of `MNIST`."""

    classes = ["o", "ki", "su", "tsu", "na", "ha", "ma", "ya", "re", "wo"]  # noqa: RUF012


class CIFAR10(_Published):
    """Photographs in ten classes, from the Python or the binary version in `root`, unpacked or as its archive.

    `data` is a NumPy array of `(n, 32, 32, 3)` bytes, and `targets` a list of labels.
    """

    classes = list(_THINGS)  # noqa: RUF012
    _name, _label_key, _label_count = "cifar-10", "labels", 1

    def _batches(self) -> list[str]:
        return [f"data_batch_{number}" for number in range(1, 6)] if self.train else ["test_batch"]

    def _read(self, root: Path) -> tuple[Any, Any]:
        pickled, binary = self._batches(), [f"{name}.bin" for name in self._batches()]
        files = self._files(root, {*pickled, *binary, "meta", "fine_label_names.txt"})
        if all(name in files for name in pickled):
            parts = [cifar.read_pickled(*files[name], self._label_key) for name in pickled]
        elif all(name in files for name in binary):
            rows = [cifar.read_binary(*files[name], self._label_count) for name in binary]
            parts = [(images, labels[:, -1]) for images, labels in rows]
        else:
            raise self._missing(f"{self._name}-python.tar.gz, nor all of the files in it")
        self._name_classes(files)
        images, labels = zip(*parts, strict=True)
        return np.ascontiguousarray(np.concatenate(images)), np.concatenate(labels).tolist()

    def _name_classes(self, files: dict[str, tuple[bytes, Path]]) -> None:
        pass

    def _files(self, root: Path, names: set[str]) -> dict[str, tuple[bytes, Path]]:
        """Return the content and path of those of `names` that are there."""
        for folder in (*sorted(root.glob(f"{self._name}-*")), root):
            if found := [folder / name for name in names if (folder / name).is_file()]:
                return {path.name: (path.read_bytes(), path) for path in found}
        for path in sorted(root.glob(f"{self._name}-*.tar*"), reverse=True):
            try:
                with tarfile.open(path) as archive:
                    members = ((PurePosixPath(each.name).name, each) for each in archive if each.isfile())
                    return {
                        name: (archive.extractfile(member).read(), path / name)  # type: ignore[union-attr]
                        for name, member in members
                        if name in names
                    }
            except (tarfile.TarError, EOFError, OSError, zlib.error) as error:
                raise ArgumentError(f"{path} is truncated or damaged: {' '.join(str(error).split())}") from None
        return {}


class CIFAR100(CIFAR10):
    """Photographs in a hundred classes, in the form of `CIFAR10`."""

    _name, _label_key, _label_count = "cifar-100", "fine_labels", 2

    def _batches(self) -> list[str]:
        return ["train" if self.train else "test"]

    def _name_classes(self, files: dict[str, tuple[bytes, Path]]) -> None:
        if "meta" in files:
            self.classes = list(map(cifar.as_text, cifar.read_fields(*files["meta"]).get("fine_label_names", ())))
        elif "fine_label_names.txt" in files:
            self.classes = files["fine_label_names.txt"][0].decode("utf-8-sig", "replace").split()
        else:
            self.classes = list(map(str, range(100)))
