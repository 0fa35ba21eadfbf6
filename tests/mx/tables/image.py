from pathlib import Path

import numpy as np

from tests.mx.cases import Case, integers, normal, uniform

PNG = Path(__file__).parent / "noise.png"
ENCODED = np.frombuffer(PNG.read_bytes(), np.uint8)
PIXELS = integers(0, 256, 4, 6, 3, dtype="uint8")
FLOATS = uniform(0, 255, 3, 4, 3)
BATCH = integers(0, 256, 2, 3, 4, 3, dtype="uint8")
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
WINDOW = {"index": 0, "x0": 1, "y0": 0, "x1": 3, "y1": 1, "c": 3}
TWO_BY_THREE = "P3 3 2 255 " + " ".join(map(str, range(18))) + "\n"


def near(expected):
    return lambda result: np.allclose(result, expected, atol=0.01)


def fixed(name, factor, expected):
    """A random change whose two bounds are equal."""
    case = Case(f"image.random_{name}", "fixed factor", FLOATS, min_factor=factor, max_factor=factor)
    return case.defined_by(lambda x: expected).forward_only()


CASES = [
    Case("_internal._cvimdecode", "red first", ENCODED).only("nd"),
    Case("_internal._cvimdecode", "blue first", ENCODED, to_rgb=False).only("nd"),
    Case("_internal._cvimread", "colour", filename=str(PNG)).only("nd"),
    Case("_internal._cvimread", "grey", filename=str(PNG), flag=0).only("nd"),
    Case("_internal._cvimread", "no such file", filename="absent.png").only("nd").refused(),
    Case("_internal._imdecode", "window", normal(3, 1, 2), **WINDOW, size=len(TWO_BY_THREE), str_img=TWO_BY_THREE)
    .defined_by(lambda mean: np.array([[[[5, 8]], [[4, 7]], [[3, 6]]]], np.float32) - mean)
    .only("nd")
    .forward_only(),
    *(
        Case("_internal._cvimresize", f"interp {n}", FLOATS, w=5, h=2, interp=n).forward_only().only("nd")
        for n in range(5)
    ),
    Case("_internal._cvimresize", "one channel of bytes", PIXELS[..., :1], w=3, h=2).only("nd"),
    Case("_internal._cvcopyMakeBorder", "colour", PIXELS, top=1, bot=0, left=0, right=2, values=(1, 2, 3)).only("nd"),
    Case("_internal._cvcopyMakeBorder", "one value", PIXELS, top=1, bot=0, left=0, right=0, value=7).only("nd"),
    Case("_internal._cvcopyMakeBorder", "reflected", PIXELS, top=0, bot=2, left=1, right=0, type=4).only("nd"),
    Case("image.to_tensor", "one", PIXELS),
    Case("image.to_tensor", "batch", BATCH),
    Case("image.to_tensor", "two axes", PIXELS[0]).refused(),
    Case("image.normalize", "by channel", normal(2, 3, 2, 2), mean=(0.1, 0.2, 0.3), std=(2, 3, 4)),
    Case("image.normalize", "one number", normal(1, 2, 2), mean=0.5, std=0.25),
    Case("image.normalize", "too few means", normal(3, 2, 2), mean=(0.1, 0.2), std=1).refused(),
    Case("image.resize", "ratio kept", PIXELS, size=2, keep_ratio=True),
    Case("image.resize", "batch", BATCH, size=(2, 5), interp=0),
    Case("image.crop", "one", FLOATS, x=1, y=1, width=3, height=2),
    Case("image.crop", "batch", BATCH, x=2, y=0, width=1, height=2),
    Case("image.crop", "past the edge", FLOATS, x=2, y=1, width=3, height=2).refused(),
    Case("image.flip_left_right", "bytes", PIXELS),
    Case("image.flip_top_bottom", "bytes", PIXELS),
    Case("image.random_flip_left_right", "either", PIXELS).satisfying(
        lambda x: near(PIXELS)(x) or near(PIXELS[:, ::-1])(x)
    ),
    Case("image.random_flip_top_bottom", "either", PIXELS).satisfying(
        lambda x: near(PIXELS)(x) or near(PIXELS[::-1])(x)
    ),
    Case("image.adjust_lighting", "bytes saturate", PIXELS, alpha=(2, -1, 0.5)),
    Case("image.random_lighting", "one shift", FLOATS, alpha_std=0.3).satisfying(
        lambda x: abs(x - FLOATS).max() > 0.01 and near((x - FLOATS)[0, 0])(x - FLOATS)
    ),
    Case("image.random_brightness", "bytes saturate", PIXELS, min_factor=1.5, max_factor=1.5),
    Case("image.random_contrast", "fixed factor", FLOATS, min_factor=0.6, max_factor=0.6).forward_only(),
    Case("image.random_hue", "fixed turn", FLOATS, min_factor=0.2, max_factor=0.2).forward_only(),
    # MXNet takes its grey from the blue channel alone.
    fixed("saturation", 0.25, FLOATS / 4 + 0.75 * (FLOATS @ LUMA)[..., None]),
    Case("image.random_color_jitter", "brightness", FLOATS, brightness=0.5, contrast=0, saturation=0, hue=0).satisfying(
        lambda x: near(FLOATS * x.sum() / FLOATS.sum())(x) and not near(FLOATS)(x)
    ),
]
