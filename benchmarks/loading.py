"""A pass of `DataLoader` over JPEG files, with as many workers as the run has threads. Starting them is timed too."""

import math
import random
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import markdown
from benchmarks.kinds import Workload
from benchmarks.library import torch

_COUNT, _CLASSES, _BATCH, _SIDE = 1024, 8, 64, 224
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Loading(Workload):
    """Decodes, crops, resizes, flips and normalises 500x375 photographs. PyTorch always reads `_ByHand`."""

    uses_vision: bool
    """Whether Tenon reads them through its own `ImageFolder` and transforms."""
    tolerance = 0.02  # The libraries draw other crops.

    def function(self):
        """Return the pass, which gives the mean of each channel."""
        folder = tempfile.TemporaryDirectory()
        _write_photographs(Path(folder.name))
        dataset = (_image_folder if self.uses_vision and torch.__name__ == "tenon" else _ByHand)(Path(folder.name))
        options = {"num_workers": torch.get_num_threads(), "multiprocessing_context": "fork"}
        loader = torch.utils.data.DataLoader(dataset, _BATCH, shuffle=True, **options)

        def one_pass():
            return np.mean([images.numpy()[..., ::16, ::16].mean((0, 2, 3)) for images, _ in loader], 0)

        one_pass.folder = folder  # The files last as long as the function.
        return one_pass


WORKLOADS = [
    Loading("jpeg-same-dataset", "One data set on Pillow, in both loaders", [], False),
    Loading("jpeg-image-folder", "Tenon's ImageFolder and transforms", [], True),
]


def table(race, names, options):
    """Return a table of images a second."""
    rows, by_name = [], {workload.name: workload for workload in WORKLOADS}
    for workload in map(by_name.get, names):
        seconds = race.run(workload, ["tenon-eager", "torch"])
        ours, theirs = seconds["tenon-eager"], seconds["torch"]
        rates = (f"{_COUNT / each:.0f}" for each in (ours, theirs))
        rows.append([workload.name, workload.description, *rates, markdown.ratio(theirs / ours)])
    caption = f"JPEG images decoded and augmented a second, by {options.threads} workers."
    return f"{caption}\n\n{markdown.table(['Workload', 'Description', 'Tenon', 'PyTorch', 'Speed-up'], rows)}"


def _write_photographs(root):
    from PIL import Image

    rng = np.random.default_rng(0)
    for label in range(_CLASSES):
        # Smooth shapes under fine grain compress about as a photograph does. The tint is for the check.
        shapes = Image.fromarray(rng.integers(0, (250, 120, 60), (24, 32, 3), np.uint8)).resize((500, 375))
        picture = Image.fromarray((np.asarray(shapes) + rng.normal(0, 8, (375, 500, 3))).clip(0, 255).astype(np.uint8))
        (root / str(label)).mkdir()
        picture.save(first := root / str(label) / "0.jpg", quality=90)
        for number in range(1, _COUNT // _CLASSES):
            first.with_stem(str(number)).write_bytes(first.read_bytes())


def _image_folder(root):
    T = torch.vision.transforms
    steps = [T.RandomResizedCrop(_SIDE), T.RandomHorizontalFlip(), T.ToTensor(), T.Normalize(_MEAN, _STD)]
    return torch.vision.datasets.ImageFolder(root, T.Compose(steps))


class _ByHand:
    """The steps of torchvision's usual training transform, on Pillow and the library's own operators."""

    def __init__(self, root):
        self._paths = sorted(root.glob("*/*.jpg"))
        self._mean, self._std = (torch.tensor(each).reshape(3, 1, 1) for each in (_MEAN, _STD))

    def __len__(self):
        return len(self._paths)

    def __getitem__(self, index):
        from PIL import Image

        image = Image.open(self._paths[index]).convert("RGB")
        width = height = math.inf
        while width > image.width or height > image.height:
            area, ratio = random.uniform(0.08, 1) * image.width * image.height, (4 / 3) ** random.uniform(-1, 1)
            width, height = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
        left, top = random.randint(0, image.width - width), random.randint(0, image.height - height)
        image = image.crop((left, top, left + width, top + height)).resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)
        if random.random() < 0.5:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        planes = torch.from_numpy(np.array(image)).permute(2, 0, 1).contiguous().float().div(255)
        return planes.sub_(self._mean).div_(self._std), int(self._paths[index].parent.name)
