"""Blocks that change one image. Its channels are last before `ToTensor`, and a size is `(width, height)`."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from tenon.mx import image
from tenon.mx.gluon.block import Block, HybridBlock
from tenon.mx.gluon.nn import Sequential

__all__ = [
    "Cast",
    "CenterCrop",
    "Compose",
    "CropResize",
    "Normalize",
    "RandomApply",
    "RandomBrightness",
    "RandomColorJitter",
    "RandomContrast",
    "RandomFlipLeftRight",
    "RandomFlipTopBottom",
    "RandomHue",
    "RandomLighting",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomSaturation",
    "Resize",
    "Rotate",
    "ToTensor",
]


class Compose(Sequential):
    """Applies `transforms` in order."""

    def __init__(self, transforms: Iterable[Any]) -> None:
        super().__init__()
        self.add(*(each if isinstance(each, Block) else _Function(each) for each in transforms))


class _Function(Block):
    """Calls a function of arrays, which cannot be part of a symbol."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        super().__init__()
        self._call = function, arguments

    def forward(self, x: Any) -> Any:
        function, arguments = self._call
        return function(x, *arguments)


class _Operator(HybridBlock):
    """Calls an operator of `F.image`."""

    def __init__(self, operator: str, *settings: Any) -> None:
        super().__init__()
        self._call = operator, settings

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        operator, settings = self._call
        return getattr(F.image, operator)(x, *settings)


class Cast(HybridBlock):
    """Converts to `dtype`."""

    def __init__(self, dtype: Any = "float32") -> None:
        super().__init__()
        self._dtype = dtype

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        """Return `x` converted."""
        return F.cast(x, self._dtype)


class ToTensor(_Operator):
    """Puts the channels first, and divides by 255 into float32."""

    def __init__(self) -> None:
        super().__init__("to_tensor")


class Normalize(_Operator):
    """Subtracts `mean` and divides by `std`, in an image whose channels are first."""

    def __init__(self, mean: Any = 0.0, std: Any = 1.0) -> None:
        super().__init__("normalize", mean, std)


class Resize(_Operator):
    """Resizes to `size`. One number is a square's side, or with `keep_ratio` the shorter side."""

    def __init__(self, size: Any, keep_ratio: bool = False, interpolation: int = 1) -> None:
        super().__init__("resize", size, keep_ratio, interpolation)


class CropResize(_Operator):
    """Cuts out the window at `(x, y)`, and resizes it if there is a `size`."""

    def __init__(
        self, x: int, y: int, width: int, height: int, size: Any = None, interpolation: int | None = None
    ) -> None:
        super().__init__("crop", x, y, width, height)
        self._size, self._interpolation = size, 1 if interpolation is None else interpolation

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        """Return the window of `x`."""
        window = super().hybrid_forward(F, x)
        return F.image.resize(window, self._size, False, self._interpolation) if self._size else window


class _Cropping(_Function):
    def __init__(self, crop: Callable[..., Any], size: Any, *arguments: Any) -> None:
        super().__init__(crop, size if np.iterable(size) else (size, size), *arguments)

    def forward(self, x: Any) -> Any:
        return super().forward(x)[0]


class CenterCrop(_Cropping):
    """Cuts out the middle at `size`, and enlarges an image that is smaller."""

    def __init__(self, size: Any, interpolation: int = 1) -> None:
        super().__init__(image.center_crop, size, interpolation)


class RandomResizedCrop(_Cropping):
    """Cuts out a share of the area within `scale`, at a width over height within `ratio`, and resizes it to `size`."""

    def __init__(
        self, size: Any, scale: Any = (0.08, 1.0), ratio: Any = (3 / 4, 4 / 3), interpolation: int = 1
    ) -> None:
        super().__init__(image.random_size_crop, size, scale, ratio, interpolation)


class Rotate(_Function):
    """Turns a float32 image whose channels are first."""

    def __init__(self, rotation_degrees: float, zoom_in: bool = False, zoom_out: bool = False) -> None:
        super().__init__(image.imrotate, rotation_degrees, zoom_in, zoom_out)


class RandomRotation(_Function):
    """Turns a float32 image whose channels are first by an angle between two limits, with some probability."""

    def __init__(
        self,
        angle_limits: Sequence[float],
        zoom_in: bool = False,
        zoom_out: bool = False,
        rotate_with_proba: float = 1.0,
    ) -> None:
        if angle_limits[0] >= angle_limits[1] or not 0 <= rotate_with_proba <= 1:
            raise ValueError(f"angle_limits {angle_limits} must rise, and {rotate_with_proba} must be a probability")
        super().__init__(image.random_rotate, angle_limits, zoom_in, zoom_out)
        self._chance = rotate_with_proba

    def forward(self, x: Any) -> Any:
        """Return `x`, perhaps turned."""
        return x if np.random.random() > self._chance else super().forward(x)


class RandomApply(Block):
    """Applies the transform `transforms` with probability `p`."""

    def __init__(self, transforms: Any, p: float = 0.5) -> None:
        super().__init__()
        self.transforms, self.p = transforms, p

    def forward(self, x: Any) -> Any:
        """Return `x`, perhaps transformed."""
        return x if random.random() > self.p else self.transforms(x)


class RandomFlipLeftRight(_Operator):
    """Mirrors half of the images."""

    def __init__(self) -> None:
        super().__init__("random_flip_left_right")


class RandomFlipTopBottom(_Operator):
    """Turns half of the images upside down."""

    def __init__(self) -> None:
        super().__init__("random_flip_top_bottom")


class _Jitter(_Operator):
    def __init__(self, operator: str, reach: float) -> None:
        super().__init__(operator, max(0, 1 - reach), 1 + reach)


class RandomBrightness(_Jitter):
    """Scales the brightness by a factor within `brightness` of 1."""

    def __init__(self, brightness: float) -> None:
        super().__init__("random_brightness", brightness)


class RandomContrast(_Jitter):
    """Scales the contrast by a factor within `contrast` of 1."""

    def __init__(self, contrast: float) -> None:
        super().__init__("random_contrast", contrast)


class RandomSaturation(_Jitter):
    """Scales the saturation by a factor within `saturation` of 1."""

    def __init__(self, saturation: float) -> None:
        super().__init__("random_saturation", saturation)


class RandomHue(_Jitter):
    """Moves the hue by up to `hue` turns either way."""

    def __init__(self, hue: float) -> None:
        super().__init__("random_hue", hue)


class RandomColorJitter(_Operator):
    """Changes the brightness, contrast, saturation and hue, each by up to that much."""

    def __init__(self, brightness: float = 0, contrast: float = 0, saturation: float = 0, hue: float = 0) -> None:
        super().__init__("random_color_jitter", brightness, contrast, saturation, hue)


class RandomLighting(_Operator):
    """Adds noise of deviation `alpha` along the principal components of ImageNet's pixels."""

    def __init__(self, alpha: float) -> None:
        super().__init__("random_lighting", alpha)
