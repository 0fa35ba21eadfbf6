"""Data sets with a folder for each class."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

from tenon.core.errors import ArgumentError
from tenon.vision import pillow
from tenon.vision.datasets.vision import Root, Transform, VisionDataset

IMG_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")


def default_loader(path: Root) -> Any:
    """Return the image in a file, as Pillow's RGB."""
    with open(path, "rb") as file:
        return pillow.in_colour(pillow.opened(file.read(), os.fspath(path)))


pil_loader = default_loader


class DatasetFolder(VisionDataset):
    """The files in `root/class/...` that end in one of `extensions` or pass `is_valid_file`, each read by `loader`.

    `classes` names the folders in sorted order, and `samples` lists each path with its class's number.
    """

    def __init__(
        self,
        root: Root,
        loader: Callable[[str], Any],
        extensions: str | Sequence[str] | None = None,
        transform: Transform = None,
        target_transform: Transform = None,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        self.loader, self.extensions = loader, extensions
        self.classes, self.class_to_idx = self.find_classes(self.root)
        self.samples = self.make_dataset(
            self.root, self.class_to_idx, extensions=extensions, is_valid_file=is_valid_file, allow_empty=allow_empty
        )
        self.targets = [label for _, label in self.samples]

    def find_classes(self, directory: Root) -> tuple[list[str], dict[str, int]]:
        """Return the names of the classes, and the number of each. A subclass may choose others."""
        classes = sorted(entry.name for entry in os.scandir(directory) if entry.is_dir())
        if not classes:
            raise FileNotFoundError(f"{directory} holds no folders, and each class needs one")
        return classes, {name: number for number, name in enumerate(classes)}

    @staticmethod
    def make_dataset(
        directory: Root,
        class_to_idx: dict[str, int],
        extensions: str | Sequence[str] | None = None,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> list[tuple[str, int]]:
        """Return the path and class of each sample, in sorted order."""
        if (extensions is None) == (is_valid_file is None):
            raise ArgumentError("DatasetFolder takes exactly one of extensions and is_valid_file")
        endings = (extensions,) if isinstance(extensions, str) else tuple(extensions or ())
        is_wanted = is_valid_file or (lambda path: path.lower().endswith(endings))
        samples, empty = [], []
        for name, label in sorted(class_to_idx.items()):
            folders = sorted(os.walk(os.path.join(os.path.expanduser(directory), name), followlinks=True))
            paths = (os.path.join(folder, file) for folder, _, files in folders for file in sorted(files))
            found = [(path, label) for path in paths if is_wanted(path)]
            samples += found
            empty += [name] * (not found)
        if empty and not allow_empty:
            kinds = f" ending in {', '.join(endings)}" if endings else ""
            raise FileNotFoundError(f"{directory} has no valid file{kinds} for the classes {', '.join(empty)}")
        return samples

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        path, label = self.samples[index]
        try:
            sample = self.loader(path)
        except Exception as error:
            if os.fspath(path) not in str(error):
                error.add_note(f"while reading {path}")
            raise
        return self._transformed(sample, label)

    def __len__(self) -> int:
        return len(self.samples)


class ImageFolder(DatasetFolder):
    """The images in a folder for each class under `root`."""

    def __init__(
        self,
        root: Root,
        transform: Transform = None,
        target_transform: Transform = None,
        loader: Callable[[str], Any] = default_loader,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> None:
        extensions = IMG_EXTENSIONS if is_valid_file is None else None
        super().__init__(root, loader, extensions, transform, target_transform, is_valid_file, allow_empty)
        self.imgs = self.samples
