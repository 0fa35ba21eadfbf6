import sys
import weakref

import cv2
import numpy as np
import pytest

import tenon
from tenon import vision
from tests.mx.pipelines import pixels, png

either_backend = pytest.mark.parametrize("backend", ["opencv", "pillow"])


@either_backend
def test_order_and_layout_are_explicit(tmp_path, backend):
    image, path = vision.decode_image(png(pixels(0)), backend=backend), tmp_path / "a.png"
    assert image.tolist() == pixels(0).transpose(2, 0, 1).tolist()
    vision.write_image(image, path, backend=backend)
    assert vision.read_image(path, order="bgr", layout="hwc", backend=backend).tolist() == pixels(0)[..., ::-1].tolist()
    assert vision.read_image(path, "gray", backend=backend).shape == (1, 8, 11)


@pytest.mark.parametrize(("channels", "dtype"), [(1, "uint8"), (3, "uint8"), (4, "uint8"), (1, "uint16")])
@pytest.mark.parametrize(("writer", "reader"), [("opencv", "pillow"), ("pillow", "opencv")])
def test_each_backend_reads_what_the_other_wrote(channels, dtype, writer, reader):
    image = tenon.tensor(np.random.default_rng(0).integers(np.iinfo(dtype).max, size=(channels, 4, 5), dtype=dtype))
    content = vision.encode_image(image, ".png", order="bgr", backend=writer)
    assert vision.decode_image(content, "unchanged", order="bgr", backend=reader).tolist() == image.tolist()
    assert (
        vision.decode_image(content, backend=reader).tolist() == vision.decode_image(content, backend=writer).tolist()
    )


@either_backend
def test_resizing_by_area_averages(backend):
    image = tenon.arange(8.0).reshape(1, 2, 4)
    np.testing.assert_allclose(vision.resize_image(image, (1, 2), "area", backend=backend).numpy(), [[[2.5, 4.5]]])


def test_torchvisions_spelling_keeps_the_stored_channels_unless_told(tmp_path):
    grey = tenon.arange(6, dtype=tenon.uint8).reshape(1, 2, 3)
    vision.io.write_png(grey, tmp_path / "a")
    assert vision.io.read_image(tmp_path / "a").tolist() == grey.tolist()
    assert vision.io.decode_image(vision.io.read_file(tmp_path / "a"), "RGB").tolist() == grey.tolist() * 3


def test_normalising_scales_integers_and_follows_the_layout():
    image = tenon.tensor([[[0, 255, 51]]], dtype=tenon.uint8)
    result = vision.normalize_image(image, (0.5, 0.5, 0.1), (0.5, 0.25, 0.1), layout="hwc")
    np.testing.assert_allclose(result.numpy(), [[[-1, 2, 1]]], rtol=1e-6)
    with pytest.raises(RuntimeError, match="mean has 3 values, but the image has 1 channels"):
        vision.normalize_image(image, (0.5, 0.5, 0.1), 1)


@either_backend
def test_a_damaged_image_is_named(tmp_path, backend):
    (tmp_path / "a.png").write_bytes(png(pixels(0))[:20])
    with pytest.raises(ValueError, match=r"read_image: .*a\.png cannot be decoded.*a PNG image, but damaged"):
        vision.read_image(tmp_path / "a.png", backend=backend)


def test_pillow_stands_in_for_opencv_and_without_both_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    assert vision.decode_image(png(pixels(0)), layout="hwc").tolist() == pixels(0).tolist()
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    with pytest.raises(ImportError, match=r"tenon-ml\[vision\]"):
        vision.decode_image(png(pixels(0)))


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16", "int32", "float16", "float32", "float64"])
@pytest.mark.parametrize("channels", [(), (2,), (3,), (7,)])
@pytest.mark.parametrize("layout", ["chw", "hwc"])
def test_a_region_of_a_mat_is_shared_both_ways(dtype, channels, layout):
    image = np.zeros((6, 8, *channels), dtype)
    region = image[1:4, 2:7]
    tensor = tenon.from_mat(region, layout)
    count = channels[0] if channels else 1
    assert tensor.shape == ((count, 3, 5) if layout == "chw" else (3, 5, count))
    tensor += 1
    assert image.sum() == region.sum() == region.size
    back = tenon.to_mat(tensor, layout)
    assert (back.shape, back.strides, back.ctypes.data) == (region.shape, region.strides, region.ctypes.data)


def test_a_tensor_keeps_its_mat_alive():
    image = np.ones((2, 2, 3), np.uint8)
    watcher, tensor = weakref.ref(image), tenon.from_mat(image)
    del image
    assert watcher() is not None
    del tensor
    assert watcher() is None


def test_opencv_can_draw_on_any_result_of_to_mat():
    planes = tenon.zeros(3, 4, 5, dtype=tenon.uint8)
    for tensor in (planes, planes[:1, :, ::2], tenon.from_mat(np.zeros((4, 5, 3), np.uint8)[::-1])):
        image = tenon.to_mat(tensor)
        cv2.line(image, (0, 0), (1, 0), (9, 8, 7))
        assert image[0, 1].ravel()[0] == 9


def test_what_is_no_mat_is_refused():
    with pytest.raises(TypeError, match=r"from_mat: .*cv2\.imread returns"):
        tenon.from_mat(None)
    with pytest.raises(ValueError, match="layout must be one of chw, hwc"):
        tenon.from_mat(np.zeros((2, 2)), "nchw")
    with pytest.raises(RuntimeError, match=r"to_mat: .*\(1, 3, 2, 2\)"):
        tenon.to_mat(tenon.zeros(1, 3, 2, 2))
