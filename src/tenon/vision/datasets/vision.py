"""The base of the data sets of images."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, TypeAlias

from tenon.core.errors import ArgumentError
from tenon.data.datasets import Dataset

Root: TypeAlias = str | os.PathLike[str]
Transform: TypeAlias = Callable[..., Any] | None


class VisionDataset(Dataset[Any]):
    """Data under `root`. `transform` takes an image and `target_transform` its label, or else `transforms` both."""

    def __init__(
        self,
        root: Any = None,
        transforms: Transform = None,
        transform: Transform = None,
        target_transform: Transform = None,
    ) -> None:
        is_separate = transform is not None or target_transform is not None
        if transforms is not None and is_separate:
            raise ArgumentError(f"{type(self).__name__} takes transforms, or transform and target_transform, not both")
        self.root = os.path.expanduser(root) if isinstance(root, str) else root
        self.transform, self.target_transform = transform, target_transform
        self.transforms = _Separately(transform, target_transform) if is_separate else transforms

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__")

    def __repr__(self) -> str:
        facts = [f"Number of datapoints: {len(self)}", f"Root location: {self.root}"]
        facts += [f"Transform: {self.transform}".replace("\n", "\n    ")] * (self.transform is not None)
        return "\n    ".join([f"Dataset {type(self).__name__}", *facts])

    def _transformed(self, image: Any, label: Any) -> tuple[Any, Any]:
        return _Separately(self.transform, self.target_transform)(image, label)


class _Separately:
    def __init__(self, for_image: Transform, for_label: Transform) -> None:
        self._for_image, self._for_label = for_image, for_label

    def __call__(self, image: Any, label: Any) -> tuple[Any, Any]:
        image = image if self._for_image is None else self._for_image(image)
        return image, label if self._for_label is None else self._for_label(label)
