"""The demo learns, and says what is wrong with files that it cannot use."""

import gzip
import re
import struct
import subprocess
import sys

import numpy as np
import pytest

import digits
from mnist_files import DataError, read_mnist

IMAGES = "train-images-idx3-ubyte"


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + struct.pack(f">{array.ndim}I", *array.shape) + array.astype("u1").tobytes()


def bars(count):
    """Return 9x12 images that are dark but for one row, and labels that tell which."""
    labels = np.arange(count) % 3
    images = np.zeros((count, 9, 12))
    images[np.arange(count), labels * 3] = 255
    return images, labels


@pytest.fixture
def folder(tmp_path):
    for part, count in (("train", 100), ("t10k", 30)):
        images, labels = bars(count)
        (tmp_path / f"{part}-images-idx3-ubyte").write_bytes(idx(images))
        (tmp_path / f"{part}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(labels)))
    return tmp_path


def run_demo(*arguments):
    return subprocess.run([sys.executable, digits.__file__, *map(str, arguments)], capture_output=True, text=True)


def accuracy(run):
    assert run.returncode == 0, run.stderr
    return float(re.search(r"Accuracy on held-out images: ([\d.]+)%", run.stdout)[1])


def test_the_demo_reaches_97_percent():
    assert accuracy(run_demo()) >= 97


def test_the_demo_learns_from_files(folder):
    assert accuracy(run_demo("--data", folder)) == 100


def test_the_demo_refuses_in_one_line(tmp_path):
    run = run_demo("--data", tmp_path)
    assert (run.returncode, run.stderr) == (1, f"error: {tmp_path} has no {IMAGES} or {IMAGES}.gz\n")


@pytest.mark.parametrize("name", [IMAGES, f"{IMAGES}.gz", "train-images.idx3-ubyte"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_files_are_read_under_their_usual_names_packed_or_not(folder, name, pack):
    (folder / IMAGES).unlink()
    (folder / name).write_bytes(pack(idx(bars(100)[0])))
    for read, expected in zip(read_mnist(folder)[0], bars(100), strict=True):
        np.testing.assert_array_equal(read, expected)


GOOD = idx(bars(100)[0])
FAULTS = {
    "is empty": b"",
    "is truncated within its header": GOOD[:10],
    "is truncated: it holds 10,815 bytes, but its header promises 10,816": GOOD[:-1],
    "is truncated: its compressed data": gzip.compress(GOOD)[:-12],
    "is damaged": gzip.compress(GOOD)[:-8] + bytes(8),
    "is too long": GOOD + b"\0",
    "is not an MNIST-format file of images": idx(bars(100)[1]),
    "holds no values": idx(bars(0)[0]),
    "has 99 train images but 100 labels": idx(bars(99)[0]),
    "but the test images": idx(np.zeros((100, 5, 5))),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_bad_file_is_named_as_such(folder, message):
    (folder / IMAGES).write_bytes(FAULTS[message])
    with pytest.raises(DataError, match=message):
        read_mnist(folder)
