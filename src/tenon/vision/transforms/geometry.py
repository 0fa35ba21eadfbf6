"""Moves pixels: crops, borders, flips, resizing and affine maps."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenon.core.errors import ArgumentError, UnsupportedError
from tenon.core.tensor import Tensor, from_array
from tenon.ops.comparison import where
from tenon.ops.creation import ones_like
from tenon.ops.from_data import as_tensor
from tenon.ops.rearranging import cat
from tenon.ops.resizing import interpolate
from tenon.ops.warping import grid_sample
from tenon.vision import pillow
from tenon.vision.framing import with_short_side
from tenon.vision.support import public
from tenon.vision.transforms.support import (
    BILINEAR,
    NEAREST,
    Fill,
    Image,
    Interpolation,
    Size,
    as_float_batch,
    get_dimensions,
    get_image_size,
    is_tensor,
    mode_name,
    pair,
    pillow_fill,
    pillow_filter,
)

_PADDING_MODES = ("constant", "edge", "reflect", "symmetric")


@public
def resize(
    img: Image,
    size: Size,
    interpolation: Interpolation = BILINEAR,
    max_size: int | None = None,
    antialias: bool | None = True,
) -> Image:
    """Return the image at `(height, width)`, or with one number for its shorter side and at most `max_size` the longer.

    Pillow's images are always smoothed as they shrink, and tensors if `antialias`.
    """
    present, (height, width) = get_image_size(img), pair(size)
    if isinstance(size, numbers.Number) or len(size) == 1:  # type: ignore[arg-type]
        if max_size is not None and max_size <= height:
            raise ArgumentError(f"max_size must be more than size {height}, but is {max_size}")
        width, height = with_short_side(present, height)
        if max_size is not None and (longer := max(width, height)) > max_size:
            width, height = width * max_size // longer, height * max_size // longer
    elif max_size is not None:
        raise ArgumentError(f"max_size goes with a size of one number, but size is {size}")
    if min(width, height) < 1:
        raise ArgumentError(f"the size must be positive, but is {(height, width)}")
    if [width, height] == present:
        return img
    if not is_tensor(img):
        return img.resize((width, height), pillow_filter(interpolation))
    mode = mode_name(interpolation)
    is_smooth = bool(antialias) and not mode.startswith("nearest")
    return as_float_batch(lambda batch: interpolate(batch, (height, width), mode=mode, antialias=is_smooth), img)


@public
def crop(img: Image, top: int, left: int, height: int, width: int) -> Image:
    """Return a rectangle of the image. Whatever lies outside the image is zero."""
    if not is_tensor(img):
        return img.crop((left, top, left + width, top + height))
    return _framed(img, top, left, height, width, 0)


@public
def center_crop(img: Image, output_size: Size) -> Image:
    """Return the middle of the image, with zeros around one that is too small."""
    sizes = pair(output_size, "output_size")
    slacks = (present - size for present, size in zip(get_dimensions(img)[1:], sizes, strict=True))
    top, left = (round(slack / 2) if slack >= 0 else -(-slack // 2) for slack in slacks)
    return crop(img, top, left, *sizes)


@public
def resized_crop(
    img: Image,
    top: int,
    left: int,
    height: int,
    width: int,
    size: Size,
    interpolation: Interpolation = BILINEAR,
    antialias: bool | None = True,
) -> Image:
    """Return `resize` of a `crop`."""
    return resize(crop(img, top, left, height, width), size, interpolation, antialias=antialias)


@public
def five_crop(img: Image, size: Size) -> tuple[Image, ...]:
    """Return the four corners, row by row, and then the middle."""
    (height, width), (_, rows, columns) = pair(size), get_dimensions(img)
    if height > rows or width > columns:
        raise ArgumentError(f"the size {(height, width)} is larger than the image's {(rows, columns)}")
    corners = (crop(img, top, left, height, width) for top in (0, rows - height) for left in (0, columns - width))
    return (*corners, center_crop(img, size))


@public
def ten_crop(img: Image, size: Size, vertical_flip: bool = False) -> tuple[Image, ...]:
    """Return `five_crop` of the image and then of its mirror image."""
    return five_crop(img, size) + five_crop(vflip(img) if vertical_flip else hflip(img), size)


@public
def hflip(img: Image) -> Image:
    """Return the image with left and right exchanged."""
    return img.flip(-1) if is_tensor(img) else img.transpose(pillow.library().Transpose.FLIP_LEFT_RIGHT)


@public
def vflip(img: Image) -> Image:
    """Return the image upside down."""
    return img.flip(-2) if is_tensor(img) else img.transpose(pillow.library().Transpose.FLIP_TOP_BOTTOM)


@public
def pad(img: Image, padding: Size, fill: Fill = 0, padding_mode: str = "constant") -> Image:
    """Return the image with a border: of one width, `(sides, ends)` or `(left, top, right, bottom)`. Negative crops.

    It holds `fill`, or the image continued by "edge", "reflect" or "symmetric", as in `numpy.pad`.
    """
    widths: list[Any] = [padding] if isinstance(padding, numbers.Number) else list(padding)  # type: ignore[arg-type]
    if len(widths) not in (1, 2, 4):
        raise ArgumentError(f"padding must be one, two or four numbers, but is {padding!r}")
    if padding_mode not in _PADDING_MODES:
        raise ArgumentError(f"padding_mode must be one of {', '.join(_PADDING_MODES)}, but is {padding_mode!r}")
    (left, top, right, bottom), (_, height, width) = map(int, widths * (4 // len(widths))), get_dimensions(img)
    rows, columns = top + height + bottom, left + width + right
    if padding_mode == "constant" and is_tensor(img):
        return _framed(img, -top, -left, rows, columns, fill)
    if padding_mode == "constant":
        result = pillow.library().new(img.mode, (columns, rows), pillow_fill(img, fill))
        result.paste(img, (left, top))
    else:
        down, across = _continued(height, top, bottom, padding_mode), _continued(width, left, right, padding_mode)
        if is_tensor(img):
            return img.index_select(-2, from_array(down)).index_select(-1, from_array(across))
        pixels = np.asarray(img).take(down, 0).take(across, 1)
        result = pillow.library().fromarray(pixels)
        if result.mode != img.mode:
            result = pillow.library().frombytes(img.mode, result.size, pixels.tobytes())
    if img.mode == "P":
        result.putpalette(img.getpalette())
    return result


@public
def rotate(
    img: Image,
    angle: float,
    interpolation: Interpolation = NEAREST,
    expand: bool = False,
    center: Sequence[float] | None = None,
    fill: Fill = None,
) -> Image:
    """Return the image turned `angle` degrees anticlockwise about `center`, `(x, y)`. `expand` keeps its corners."""
    if not is_tensor(img):
        pivot = None if center is None else tuple(center)
        return img.rotate(angle, pillow_filter(interpolation), expand, pivot, fillcolor=pillow_fill(img, fill))
    size = np.array(get_image_size(img))
    inverse = _inverse_map(size, -angle, (0, 0), 1, (0, 0), center)
    if expand:
        corners = np.linalg.solve(inverse, [[0, 0, size[0], size[0]], [0, size[1], 0, size[1]], [1] * 4])[:2].round(4)
        grown = (np.ceil(corners.max(1)) - np.floor(corners.min(1))).astype(int)
        inverse, size = inverse @ _shift((size - grown) / 2), grown
    return _warped(img, inverse, size.tolist(), interpolation, fill)


@public
def affine(
    img: Image,
    angle: float,
    translate: Sequence[float],
    scale: float,
    shear: float | Sequence[float],
    interpolation: Interpolation = NEAREST,
    fill: Fill = None,
    center: Sequence[float] | None = None,
) -> Image:
    """Return the image sheared, scaled and turned clockwise about `center`, and then moved. Angles are in degrees."""
    shears = [*shear, *shear][:2] if isinstance(shear, Sequence) else [shear, 0]
    if scale <= 0 or len(translate) != 2 or (isinstance(shear, Sequence) and len(shear) not in (1, 2)):
        raise ArgumentError(f"scale {scale} must be positive, translate {translate} a pair, and shear {shear} at most")
    size = get_image_size(img)
    inverse = _inverse_map(np.array(size), angle, translate, scale, shears, center)
    if is_tensor(img):
        return _warped(img, inverse, size, interpolation, fill)
    kind, matrix = pillow.library().Transform.AFFINE, inverse[:2].ravel().tolist()
    return img.transform(img.size, kind, matrix, pillow_filter(interpolation), fillcolor=pillow_fill(img, fill))


@public
def erase(img: Tensor, i: int, j: int, h: int, w: int, v: Any, inplace: bool = False) -> Tensor:
    """Return a tensor image with `v` in the `h` rows from `i` and the `w` columns from `j`."""
    img = img if inplace else img.clone()
    img[..., i : i + h, j : j + w] = v
    return img


def _framed(image: Tensor, top: int, left: int, height: int, width: int, fill: Fill) -> Tensor:
    inside = image[..., max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
    rows, columns = inside.shape[-2:]
    if (rows, columns) == (height, width):
        return inside
    result, down, across = image.new_empty(*image.shape[:-2], height, width), max(-top, 0), max(-left, 0)
    result[...] = _colour(fill, image)
    result[..., down : down + rows, across : across + columns] = inside
    return result


def _colour(fill: Fill, image: Tensor) -> Tensor:
    return as_tensor(fill or 0, image.dtype).reshape(-1, 1, 1)


def _continued(size: int, before: int, after: int, mode: Any) -> np.ndarray:
    """Return the position that each pixel along a padded axis is copied from."""
    return np.pad(np.arange(max(-before, 0), size + min(after, 0)), (max(before, 0), max(after, 0)), mode)


def _shift(offset: Any) -> np.ndarray:
    return np.array([[1, 0, offset[0]], [0, 1, offset[1]], [0, 0, 1]], np.float64)


def _inverse_map(size: np.ndarray, angle: float, offset: Any, scale: float, shears: Any, center: Any) -> np.ndarray:
    """Return the matrix that takes `(x, y, 1)` in the result to its source."""
    pivot = size / 2 if center is None else np.array(center, np.float64)
    cosine, sine = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    across, down = (math.tan(math.radians(each)) for each in shears)
    undone = np.eye(3)
    undone[:2, :2] = np.array([[1, across], [0, 1]]) @ [[1, 0], [down, 1]] @ [[cosine, sine], [-sine, cosine]] / scale
    return _shift(pivot) @ undone @ _shift(-pivot - offset)


def _warped(
    image: Tensor, inverse: np.ndarray, size: Sequence[int], interpolation: Interpolation, fill: Fill
) -> Tensor:
    if (mode := mode_name(interpolation)) not in ("nearest", "bilinear"):
        raise UnsupportedError(f"a tensor takes the interpolation 'nearest' or 'bilinear', but it is {mode!r}")
    centres = np.stack([*np.meshgrid(*(np.arange(each) + 0.5 for each in size)), np.ones((size[1], size[0]))], -1)
    points = from_array(centres @ inverse[:2].T * 2 / get_image_size(image) - 1)

    def sample(batch: Tensor) -> Tensor:
        grid = points.to(batch.dtype).expand(len(batch), -1, -1, -1)
        if fill is None:
            return grid_sample(batch, grid, mode, align_corners=False)
        warped = grid_sample(cat([batch, ones_like(batch[:, :1])], 1), grid, mode, align_corners=False)
        values, cover, colour = warped[:, :-1], warped[:, -1:], _colour(fill, batch)
        return where(cover < 0.5, colour, values) if mode == "nearest" else values * cover + colour * (1 - cover)

    return as_float_batch(sample, image)
