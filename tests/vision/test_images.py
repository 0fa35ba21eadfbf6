import sys

import numpy as np
import pytest

import tenon
from tenon import vision
from tests.mx.pipelines import pixels, png


def test_order_and_layout_are_explicit(tmp_path):
    image = vision.decode_image(png(pixels(0)))
    assert image.tolist() == pixels(0).transpose(2, 0, 1).tolist()
    vision.write_image(image, tmp_path / "a.png")
    assert vision.read_image(tmp_path / "a.png", order="bgr", layout="hwc").tolist() == pixels(0)[..., ::-1].tolist()
    assert vision.read_image(tmp_path / "a.png", "gray").shape == (1, 8, 11)


def test_resizing_by_area_averages():
    image = tenon.arange(8.0).reshape(1, 2, 4)
    np.testing.assert_allclose(vision.resize_image(image, (1, 2), "area").numpy(), [[[2.5, 4.5]]])


def test_a_damaged_image_is_named(tmp_path):
    (tmp_path / "a.png").write_bytes(png(pixels(0))[:20])
    with pytest.raises(ValueError, match=r"read_image: .*a\.png cannot be decoded.*a PNG image, but damaged"):
        vision.read_image(tmp_path / "a.png")


def test_without_opencv_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(ImportError, match=r"tenon-ml\[vision\]"):
        vision.decode_image(png(pixels(0)))
