"""The transforms as functions, which draw nothing. Most take Pillow's image or a tensor, and return the same."""

# Lists of names read better as paragraphs than as columns.
# ruff: noqa: I001, RUF022
# fmt: off

from tenon.vision.transforms.conversion import convert_image_dtype, normalize, pil_to_tensor, to_pil_image, to_tensor
from tenon.vision.transforms.geometry import (
    affine, center_crop, crop, erase, five_crop, hflip, pad, resize, resized_crop, rotate, ten_crop, vflip,
)
from tenon.vision.transforms.support import InterpolationMode, get_dimensions, get_image_num_channels, get_image_size
from tenon.vision.transforms.tones import (
    adjust_brightness, adjust_contrast, adjust_gamma, adjust_hue, adjust_saturation, adjust_sharpness, autocontrast,
    equalize, gaussian_blur, invert, posterize, rgb_to_grayscale, rgb_to_grayscale as to_grayscale, solarize,
)

__all__ = [
    "adjust_brightness", "adjust_contrast", "adjust_gamma", "adjust_hue", "adjust_saturation", "adjust_sharpness",
    "affine", "autocontrast", "center_crop", "convert_image_dtype", "crop", "equalize", "erase", "five_crop",
    "gaussian_blur", "get_dimensions", "get_image_num_channels", "get_image_size", "hflip", "InterpolationMode",
    "invert", "normalize", "pad", "pil_to_tensor", "posterize", "resize", "resized_crop", "rgb_to_grayscale", "rotate",
    "solarize", "ten_crop", "to_grayscale", "to_pil_image", "to_tensor", "vflip",
]
