"""Photos of every common kind reach the network upright and in RGB. Nothing here touches the network."""

import sys

import numpy as np
import pytest
from PIL import ExifTags, Image

import classify


@pytest.mark.parametrize(
    ("mode", "colour", "suffix", "expected"),
    [
        ("L", 100, "jpg", (100, 100, 100)),
        ("I;16", 100 << 8, "png", (100, 100, 100)),
        ("RGBA", (200, 0, 0, 255), "png", (200, 0, 0)),
        ("RGBA", (200, 0, 0, 0), "png", (255, 255, 255)),
        ("LA", (0, 0), "png", (255, 255, 255)),
        ("CMYK", (255, 0, 0, 0), "jpg", (0, 255, 255)),
    ],
)
def test_colours_become_rgb(tmp_path, mode, colour, suffix, expected):
    Image.new(mode, (8, 8), colour).save(tmp_path / f"photo.{suffix}")
    assert classify.read_photo(tmp_path / f"photo.{suffix}").getpixel((4, 4)) == expected


def test_a_photo_taken_sideways_is_turned_upright(tmp_path):
    pixels = np.arange(18, dtype=np.uint8).reshape(2, 3, 3)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # Turn clockwise to view.
    Image.fromarray(pixels).save(tmp_path / "photo.png", exif=exif)
    np.testing.assert_array_equal(classify.read_photo(tmp_path / "photo.png"), np.rot90(pixels, -1))


def test_preprocessing_crops_the_middle_and_normalises():
    settings = {
        "input_size": [3, 4, 4],
        "crop_pct": 0.5,
        "interpolation": "bicubic",
        "mean": [0, 1, 0],
        "std": [1, 1, 2],
    }
    pixels = np.zeros((8, 12, 3), np.uint8)
    pixels[2:6, 4:8] = 255
    batch = classify.preprocess(Image.fromarray(pixels), {"pretrained_cfg": settings})
    expected = np.broadcast_to(np.float32([1, 0, 0.5])[:, None, None], (1, 3, 4, 4))
    np.testing.assert_array_equal(batch, expected, strict=True)


def test_a_file_that_is_no_photo_is_refused_in_one_line(tmp_path, monkeypatch):
    (tmp_path / "notes.jpg").write_text("not a photo")
    monkeypatch.setattr(sys, "argv", ["classify.py", str(tmp_path / "notes.jpg")])
    with pytest.raises(SystemExit, match=r"^error: cannot read .*notes.jpg: .*$"):
        classify.main()
