"""Changes the values of pixels: light, colour and sharpness."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tenon.core.dtypes import float32
from tenon.core.errors import ArgumentError, ArgumentTypeError
from tenon.core.tensor import Tensor, from_array
from tenon.ops.comparison import where
from tenon.ops.convolution import conv2d
from tenon.vision import pillow
from tenon.vision.colors import turn_hue
from tenon.vision.support import public
from tenon.vision.transforms.conversion import bytes_only, convert_image_dtype, pil_to_tensor, to_pil_image
from tenon.vision.transforms.geometry import pad
from tenon.vision.transforms.support import Image, Size, as_float_batch, get_image_num_channels, is_tensor, pair, white

_SMOOTHING = np.array([[1, 1, 1], [1, 5, 1], [1, 1, 1]]) / 13


@public
def rgb_to_grayscale(img: Image, num_output_channels: int = 1) -> Image:
    """Return the image's luma, in one channel or three equal ones."""
    if num_output_channels not in (1, 3):
        raise ArgumentError(f"num_output_channels must be 1 or 3, but is {num_output_channels}")
    if not is_tensor(img):
        return img.convert("L") if num_output_channels == 1 else img.convert("L").convert("RGB")
    if _is_grey(img):
        grey = img.clone()
    else:
        red, green, blue = img.split(1, -3)
        grey = (0.2989 * red + 0.587 * green + 0.114 * blue).to(img.dtype)
    return grey if num_output_channels == 1 else grey.expand(*img.shape[:-3], 3, *img.shape[-2:])


@public
def adjust_brightness(img: Image, brightness_factor: float) -> Image:
    """Return the image moved away from black by a factor."""
    if not is_tensor(img):
        return _enhanced("Brightness", img, brightness_factor)
    return _blend(img, 0.0, brightness_factor)


@public
def adjust_contrast(img: Image, contrast_factor: float) -> Image:
    """Return the image moved away from its mean grey by a factor."""
    if not is_tensor(img):
        return _enhanced("Contrast", img, contrast_factor)
    grey = rgb_to_grayscale(img)
    grey = grey if grey.dtype.is_floating_point else grey.to(float32)
    return _blend(img, grey.mean((-2, -1), keepdim=True), contrast_factor)


@public
def adjust_saturation(img: Image, saturation_factor: float) -> Image:
    """Return each pixel moved away from its own grey by a factor."""
    if not is_tensor(img):
        return _enhanced("Color", img, saturation_factor)
    return img if _is_grey(img) else _blend(img, rgb_to_grayscale(img), saturation_factor)


@public
def adjust_sharpness(img: Image, sharpness_factor: float) -> Image:
    """Return the image moved away from a smoothed copy by a factor."""
    if not is_tensor(img):
        return _enhanced("Sharpness", img, sharpness_factor)
    smooth = img.clone()
    if min(img.shape[-2:]) > 2:
        smooth[..., 1:-1, 1:-1] = _filtered(img, _SMOOTHING)
    return _blend(img, smooth, sharpness_factor)


@public
def adjust_hue(img: Image, hue_factor: float) -> Image:
    """Return the image with its hues moved by up to half a turn of the colour wheel."""
    if not -0.5 <= hue_factor <= 0.5:
        raise ArgumentError(f"hue_factor must be from -0.5 to 0.5, but is {hue_factor}")
    if is_tensor(img):
        if _is_grey(img):
            return img
        turned = turn_hue(convert_image_dtype(img).movedim(-3, -1), hue_factor).movedim(-1, -3)
        return convert_image_dtype(turned, img.dtype)
    if img.mode in ("L", "1", "I", "F"):
        return img
    hue, *others = img.convert("HSV").split()
    turned = hue.point(((np.arange(256) + int(hue_factor * 255)) % 256).tolist())
    return pillow.library().merge("HSV", (turned, *others)).convert(img.mode)


@public
def adjust_gamma(img: Image, gamma: float, gain: float = 1) -> Image:
    """Return `gain * img ** gamma`, on a scale of 0 to 1."""
    if gamma < 0:
        raise ArgumentError(f"gamma must not be negative, but is {gamma}")
    if not is_tensor(img):
        curve = [int(255.999 * gain * (level / 255) ** gamma) for level in range(256)]
        return img.convert("RGB").point(curve * 3).convert(img.mode)
    values = img if img.dtype.is_floating_point else convert_image_dtype(img)
    return convert_image_dtype((gain * values**gamma).clamp(0, 1), img.dtype)


@public
def invert(img: Image) -> Image:
    """Return the negative."""
    return white(img) - img if is_tensor(img) else pillow.library("ImageOps").invert(img)


@public
def solarize(img: Image, threshold: float) -> Image:
    """Return the image with each value from `threshold` upward inverted."""
    if not is_tensor(img):
        return pillow.library("ImageOps").solarize(img, threshold)
    if threshold > white(img):
        raise ArgumentTypeError(f"threshold must be at most the image's {white(img)}, but is {threshold}")
    return where(img >= threshold, invert(img), img)


@public
def posterize(img: Image, bits: int) -> Image:
    """Return an image of bytes with only the highest `bits` of each."""
    if not 0 <= bits <= 8:
        raise ArgumentError(f"bits must be from 0 to 8, but is {bits}")
    return (
        bytes_only(img) & (256 - 2 ** (8 - bits)) if is_tensor(img) else pillow.library("ImageOps").posterize(img, bits)
    )


@public
def autocontrast(img: Image) -> Image:
    """Return the image with each channel stretched to the full range."""
    if not is_tensor(img):
        return pillow.library("ImageOps").autocontrast(img)
    values = img if img.dtype.is_floating_point else img.to(float32)
    low, high = values.amin((-2, -1), keepdim=True), values.amax((-2, -1), keepdim=True)
    stretched = (values - low) * (where(high > low, high - low, 1).reciprocal() * white(img))
    return where(high > low, stretched, values).clamp(0, white(img)).to(img.dtype)


@public
def equalize(img: Image) -> Image:
    """Return an image of bytes with the histogram of each channel made flat."""
    flatten = pillow.library("ImageOps").equalize
    if not is_tensor(img):
        return flatten(img)
    planes = bytes_only(img).numpy().reshape(-1, *img.shape[-2:])
    return from_array(np.stack([flatten(to_pil_image(plane)) for plane in planes]).reshape(img.shape))


@public
def gaussian_blur(img: Image, kernel_size: Size, sigma: float | Sequence[float] | None = None) -> Image:
    """Return the image blurred over an odd `kernel_size`. It and `sigma` are one number, or `(x, y)`."""
    sizes = pair(kernel_size, "kernel_size")
    sigmas = np.broadcast_to([0.15 * size + 0.35 for size in sizes] if sigma is None else sigma, 2)
    if any(size < 1 or size % 2 == 0 for size in sizes) or sigmas.min() <= 0:
        raise ArgumentError(f"kernel_size {kernel_size} must be odd and positive, and sigma {sigma} positive")
    if not is_tensor(img):
        return to_pil_image(gaussian_blur(pil_to_tensor(img), kernel_size, sigma), img.mode)
    across, down = (np.exp(-0.5 * ((np.arange(n) - n // 2) / s) ** 2) for n, s in zip(sizes, sigmas, strict=True))
    padded = pad(img, [size // 2 for size in sizes], padding_mode="reflect")
    return _filtered(padded, np.outer(down / down.sum(), across / across.sum()))


def _is_grey(image: Tensor) -> bool:
    if (channels := get_image_num_channels(image)) not in (1, 3):
        raise ArgumentTypeError(f"the image must have 1 or 3 channels, but has {channels}")
    return channels == 1


def _checked(factor: float) -> float:
    if factor < 0:
        raise ArgumentError(f"the factor must not be negative, but is {factor}")
    return float(factor)


def _enhanced(quality: str, image: Image, factor: float) -> Image:
    return getattr(pillow.library("ImageEnhance"), quality)(image).enhance(_checked(factor))


def _blend(image: Tensor, origin: Tensor | float, factor: float) -> Tensor:
    return (_checked(factor) * image + (1.0 - factor) * origin).clamp(0, white(image)).to(image.dtype)


def _filtered(image: Tensor, kernel: np.ndarray) -> Tensor:
    channels = get_image_num_channels(image)
    weight = from_array(kernel.copy()).expand(channels, 1, -1, -1)
    return as_float_batch(lambda batch: conv2d(batch, weight.to(batch.dtype), groups=channels), image)
