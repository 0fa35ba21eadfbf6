"""Transforms under torchvision's names, for Pillow's images and for tensors. They draw from Tenon's generator."""

# Lists of names read better as paragraphs than as columns.
# ruff: noqa: I001, RUF022
# fmt: off

import sys

from tenon.vision.transforms import functional
from tenon.vision.transforms.chances import (
    ColorJitter, GaussianBlur, RandomAdjustSharpness, RandomApply, RandomAutocontrast, RandomChoice, RandomEqualize,
    RandomGrayscale, RandomHorizontalFlip, RandomInvert, RandomOrder, RandomPosterize, RandomSolarize,
    RandomVerticalFlip,
)
from tenon.vision.transforms.fixed import (
    CenterCrop, Compose, ConvertImageDtype, FiveCrop, Grayscale, Lambda, Normalize, Pad, PILToTensor, Resize, TenCrop,
    ToDtype, ToImage, ToPILImage, ToTensor,
)
from tenon.vision.transforms.policies import RandAugment, TrivialAugmentWide
from tenon.vision.transforms.random_geometry import (
    RandomAffine, RandomCrop, RandomErasing, RandomResizedCrop, RandomRotation,
)
from tenon.vision.transforms.support import InterpolationMode

v2 = sys.modules[f"{__name__}.v2"] = sys.modules[__name__]
"""On one image at a time, torchvision's second set of transforms is spelled as its first."""

__all__ = [
    "CenterCrop", "ColorJitter", "Compose", "ConvertImageDtype", "FiveCrop", "functional", "GaussianBlur", "Grayscale",
    "InterpolationMode", "Lambda", "Normalize", "Pad", "PILToTensor", "RandAugment", "RandomAdjustSharpness",
    "RandomAffine", "RandomApply", "RandomAutocontrast", "RandomChoice", "RandomCrop", "RandomEqualize",
    "RandomErasing", "RandomGrayscale", "RandomHorizontalFlip", "RandomInvert", "RandomOrder", "RandomPosterize",
    "RandomResizedCrop", "RandomRotation", "RandomSolarize", "RandomVerticalFlip", "Resize", "TenCrop", "ToDtype",
    "ToImage", "ToPILImage", "ToTensor", "TrivialAugmentWide",
]
