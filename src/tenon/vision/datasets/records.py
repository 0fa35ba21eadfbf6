"""The images in one of MXNet's RecordIO files."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from tenon.core.errors import ArgumentError
from tenon.formats.recordio import RecordFile, unpack
from tenon.formats.tables import read_index
from tenon.vision import pillow
from tenon.vision.datasets.vision import Root, Transform, VisionDataset


class ImageRecordDataset(VisionDataset):
    """The images of the `.rec` file `root`, in the order of the `.idx` file beside it, or else in their own.

    A label is the number of a class, or with `float_labels` any float. Several labels come as an array of `float32`.
    """

    def __init__(
        self, root: Root, transform: Transform = None, target_transform: Transform = None, float_labels: bool = False
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        self._records, self._has_float_labels = RecordFile(self.root), float_labels
        index = Path(self.root).with_suffix(".idx")
        self._offsets = list(read_index(index).values() if index.exists() else self._records.offsets())

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        source = f"the record {index} of {self.root}"
        payload, _ = self._records.read(self._offsets[index])
        try:
            header, content = unpack(payload)
        except ArgumentError as error:
            raise ArgumentError(f"{source}: {error}") from None
        labels = np.array(header.label, np.float32)
        label = labels.item() if labels.size == 1 else labels
        if isinstance(label, float) and not self._has_float_labels:
            if not label.is_integer():
                raise ArgumentError(f"{source} has the label {label}, which is no class; pass float_labels=True")
            label = int(label)
        return self._transformed(pillow.in_colour(pillow.opened(content, source)), label)

    def __len__(self) -> int:
        return len(self._offsets)
