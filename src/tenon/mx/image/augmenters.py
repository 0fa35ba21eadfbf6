"""Callable steps that change an image at random, and the usual list of them."""

from __future__ import annotations

import json
import math
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tenon.core.tensor import Tensor
from tenon.mx.image import functions
from tenon.mx.ndarray.calling import call
from tenon.mx.ndarray.creation import array
from tenon.mx.ndarray.ndarray import NDArray
from tenon.vision import colors

_TO_GRAY = np.array([[0.21, 0.72, 0.07]] * 3)


class Augmenter:
    """The base of augmenters, which are called on an image and return one. Its keywords are what `dumps` lists."""

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = {
            k: np.asarray(v).tolist() if isinstance(v, NDArray | np.ndarray) else v for k, v in kwargs.items()
        }

    def dumps(self) -> Any:
        """Return the name and the settings, as JSON."""
        return json.dumps([type(self).__name__.lower(), self._kwargs])

    def __call__(self, src: NDArray) -> NDArray:
        """Return the changed image."""
        raise NotImplementedError


class _Step(Augmenter):
    """An augmenter whose settings are also its attributes."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        vars(self).update(settings)

    def __call__(self, src: NDArray) -> NDArray:
        return self._apply(src, *(getattr(self, name) for name in self._kwargs))

    _apply: Callable[..., NDArray]


class SequentialAug(Augmenter):
    """Applies the augmenters `ts` in order."""

    def __init__(self, ts: list[Any]) -> None:
        super().__init__()
        self.ts = ts

    def dumps(self) -> Any:
        """Return the name, and what each step dumps."""
        return [type(self).__name__.lower(), [step.dumps() for step in self.ts]]

    def __call__(self, src: NDArray) -> NDArray:
        """Return the changed image."""
        for step in self._steps():
            src = step(src)
        return src

    def _steps(self) -> list[Any]:
        return self.ts


class RandomOrderAug(SequentialAug):
    """Applies the augmenters `ts` in a new order each time."""

    def _steps(self) -> list[Any]:
        random.shuffle(self.ts)
        return self.ts


class _Sized(_Step):
    def __init__(self, size: Any, interp: int = 2) -> None:
        super().__init__(size=size, interp=interp)


class ResizeAug(_Sized):
    """Makes the shorter side `size` long."""

    _apply = staticmethod(functions.resize_short)


class ForceResizeAug(_Sized):
    """Resizes to `size`, whatever the proportions."""

    _apply = staticmethod(functions.resized)


class RandomCropAug(_Sized):
    """Crops to `size` at any place."""

    def _apply(self, *arguments: Any) -> NDArray:
        return functions.random_crop(*arguments)[0]


class CenterCropAug(_Sized):
    """Crops to `size` in the middle."""

    def _apply(self, *arguments: Any) -> NDArray:
        return functions.center_crop(*arguments)[0]


class RandomSizedCropAug(_Step):
    """Crops a random share of the `area` at a random `ratio` of width to height, and resizes that to `size`."""

    def __init__(self, size: Any, area: Any, ratio: Any, interp: int = 2, min_area: Any = None) -> None:
        super().__init__(size=size, area=area if min_area is None else min_area, ratio=ratio, interp=interp)

    def _apply(self, *arguments: Any) -> NDArray:
        return functions.random_size_crop(*arguments)[0]


class BrightnessJitterAug(_Step):
    """Scales the brightness by a factor within `brightness` of 1."""

    def __init__(self, brightness: float) -> None:
        super().__init__(brightness=brightness)

    def _apply(self, src: NDArray, reach: float) -> NDArray:
        return _recolored(src, colors.brighten, 1 + random.uniform(-reach, reach))


class ContrastJitterAug(_Step):
    """Scales the contrast by a factor within `contrast` of 1."""

    def __init__(self, contrast: float) -> None:
        super().__init__(contrast=contrast)

    def _apply(self, src: NDArray, reach: float) -> NDArray:
        return _recolored(src, colors.contrast, 1 + random.uniform(-reach, reach))


class SaturationJitterAug(_Step):
    """Scales the saturation by a factor within `saturation` of 1."""

    def __init__(self, saturation: float) -> None:
        super().__init__(saturation=saturation)

    def _apply(self, src: NDArray, reach: float) -> NDArray:
        return _recolored(src, colors.saturate, 1 + random.uniform(-reach, reach))


class HueJitterAug(_Step):
    """Turns the hue by up to `hue` half turns either way."""

    def __init__(self, hue: float) -> None:
        super().__init__(hue=hue)

    def _apply(self, src: NDArray, reach: float) -> NDArray:
        return _recolored(src, colors.turn_chroma, math.pi * random.uniform(-reach, reach))


class ColorJitterAug(RandomOrderAug):
    """Changes the brightness, the contrast and the saturation, in any order."""

    def __init__(self, brightness: float, contrast: float, saturation: float) -> None:
        steps = (BrightnessJitterAug, brightness), (ContrastJitterAug, contrast), (SaturationJitterAug, saturation)
        super().__init__([kind(reach) for kind, reach in steps if reach > 0])


class LightingAug(_Step):
    """Adds the columns of `eigvec`, each times its `eigval` and a draw from `numpy.random` of deviation `alphastd`."""

    def __init__(self, alphastd: float, eigval: Any, eigvec: Any) -> None:
        super().__init__(alphastd=alphastd, eigval=eigval, eigvec=eigvec)

    def _apply(self, src: Any, deviation: float, values: Any, vectors: Any) -> NDArray:
        return src + array(np.asarray(vectors) @ (np.random.normal(0, deviation, 3) * np.asarray(values)))


class ColorNormalizeAug(_Step):
    """Subtracts `mean` and divides by `std`. Either may be None."""

    def __init__(self, mean: Any, std: Any) -> None:
        mean, std = (None if each is None else array(each) for each in (mean, std))
        super().__init__(mean=mean, std=std)

    _apply = staticmethod(functions.color_normalize)


class RandomGrayAug(_Step):
    """Makes all three channels grey, with probability `p`."""

    def __init__(self, p: float) -> None:
        super().__init__(p=p)

    def _apply(self, src: NDArray, chance: float) -> NDArray:
        return _recolored(src, colors.mix, _TO_GRAY) if random.random() < chance else src


class HorizontalFlipAug(_Step):
    """Mirrors the image, with probability `p`."""

    def __init__(self, p: float) -> None:
        super().__init__(p=p)

    def _apply(self, src: NDArray, chance: float) -> NDArray:
        return call("_image_flip_left_right", src) if random.random() < chance else src


class CastAug(Augmenter):
    """Converts to the dtype `typ`."""

    def __init__(self, typ: Any = "float32") -> None:
        super().__init__(type=typ)
        self.typ = typ

    def __call__(self, src: NDArray) -> NDArray:
        """Return the converted image."""
        return src.astype(self.typ)


def CreateAugmenter(
    data_shape: Sequence[int],
    resize: int = 0,
    rand_crop: bool = False,
    rand_resize: bool = False,
    rand_mirror: bool = False,
    mean: Any = None,
    std: Any = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    hue: float = 0,
    pca_noise: float = 0,
    rand_gray: float = 0,
    inter_method: int = 2,
) -> list[Augmenter]:
    """Return the usual steps to float32 images of `data_shape`. A `mean` or `std` of True is ImageNet's."""
    if rand_resize and not rand_crop:
        raise AssertionError("CreateAugmenter: rand_resize needs rand_crop")
    size = data_shape[2], data_shape[1]
    crop: Augmenter = (RandomCropAug if rand_crop else CenterCropAug)(size, inter_method)
    mean, std = colors.IMAGENET_MEAN if mean is True else mean, colors.IMAGENET_STD if std is True else std
    steps = [
        resize > 0 and ResizeAug(resize, inter_method),
        RandomSizedCropAug(size, 0.08, (3 / 4, 4 / 3), inter_method) if rand_resize else crop,
        rand_mirror and HorizontalFlipAug(0.5),
        CastAug(),
        (brightness or contrast or saturation) and ColorJitterAug(brightness, contrast, saturation),
        hue and HueJitterAug(hue),
        pca_noise > 0 and LightingAug(pca_noise, colors.IMAGENET_EIGENVALUES, colors.IMAGENET_EIGENVECTORS),
        rand_gray > 0 and RandomGrayAug(rand_gray),
        (mean is not None or std is not None) and ColorNormalizeAug(mean, std),
    ]
    return [step for step in steps if isinstance(step, Augmenter)]


def _recolored(src: NDArray, change: Callable[..., Tensor], amount: Any) -> NDArray:
    return src._derive(lambda x: change(x if x.is_floating_point() else x.float(), amount))
