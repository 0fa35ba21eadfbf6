"""Reads data sets in MNIST's IDX format: a type code, a count of axes, their sizes, then one byte for each value."""

import gzip
import math
import struct
import zlib

import numpy as np


class DataError(Exception):
    """The files are missing or are not what they should be."""


def read_mnist(folder):
    """Return a training and a test pair of images and labels, from the four files with MNIST's names in `folder`."""
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder")
    training, test = _read_pair(folder, "train"), _read_pair(folder, "t10k")
    if training[0].shape[1:] != test[0].shape[1:]:
        raise DataError(f"the training images are {training[0].shape[1:]}, but the test images {test[0].shape[1:]}")
    return training, test


def _read_pair(folder, part):
    images, labels = _read(folder, f"{part}-images", axes=3), _read(folder, f"{part}-labels", axes=1)
    if len(images) != len(labels):
        raise DataError(f"{folder} has {len(images)} {part} images but {len(labels)} labels")
    return images, labels


def _read(folder, stem, axes):
    names = [f"{stem}{joint}idx{axes}-ubyte{suffix}" for joint in "-." for suffix in ("", ".gz")]
    path = next((folder / name for name in names if (folder / name).is_file()), None)
    if path is None:
        raise DataError(f"{folder} has no {names[0]} or {names[1]}")
    content = _content(path)

    magic, start = bytes([0, 0, 8, axes]), 4 + 4 * axes
    if not content:
        raise DataError(f"{path} is empty")
    if not content.startswith(magic):
        raise DataError(f"{path} is not an MNIST-format file of {'images' if axes == 3 else 'labels'}")
    if len(content) < start:
        raise DataError(f"{path} is truncated within its header")
    shape = struct.unpack_from(f">{axes}I", content, 4)
    expected = start + math.prod(shape)
    if len(content) != expected:
        fault = "truncated" if len(content) < expected else "too long"
        raise DataError(f"{path} is {fault}: it holds {len(content):,} bytes, but its header promises {expected:,}")
    if 0 in shape:
        raise DataError(f"{path} holds no values")
    return np.frombuffer(content, np.uint8, offset=start).reshape(shape)


def _content(path):
    try:
        content = path.read_bytes()
        # By content, since browsers unpack a download and keep its name.
        return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    except EOFError:
        raise DataError(f"{path} is truncated: its compressed data ends early") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise DataError(f"{path} is damaged: {error}") from None
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from None
