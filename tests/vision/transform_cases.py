"""Calls that run on `tenon.vision` and on torchvision. `scripts/record_vision.py` records its results."""

import numpy as np
from PIL import Image

_PIXELS = np.random.default_rng(0).integers(20, 230, (7, 10, 3), np.uint8)
_ALL, _TENSORS = ("rgb", "grey", "bytes", "floats"), ("bytes", "floats")

# The function, its arguments after the image, and the kinds of image.
_ROWS = [
    *[("resize", [size], _ALL) for size in (5, [12], (4, 13))],
    ("resize", [6, 3, 7], _ALL),
    ("resize", [(4, 4), 0], _ALL),
    ("resize", [(4, 4), 2, None, False], _TENSORS),
    *[("crop", box, _ALL) for box in ([1, 2, 3, 4], [-2, 8, 5, 4])],
    *[("center_crop", [size], _ALL) for size in (4, (6, 5), (10, 13))],
    ("resized_crop", [1, 2, 5, 6, (4, 4)], _ALL),
    ("ten_crop", [(2, 3)], ("rgb", "bytes")),
    ("hflip", [], _ALL),
    ("vflip", [], _ALL),
    *[("pad", [[1, 2, 3, 0], 0, mode], _ALL) for mode in ("constant", "edge", "reflect", "symmetric")],
    ("pad", [[1, -2], 1], _ALL),
    ("pad", [[2, -2], 0, "reflect"], _ALL),
    ("pad", [1, (1, 2, 3)], ("rgb",)),
    ("rotate", [33.0], _ALL),
    ("rotate", [-70.0, 2, True, None, [1]], _ALL),
    ("rotate", [90.0, 0, True], ("rgb",)),
    ("rotate", [21.0, 2, False, [2, 3]], _ALL),
    ("affine", [17.0, [1, -2], 1.3, [10.0, -7.0], 2], _ALL),
    ("affine", [-41.0, [0, 1], 0.8, 12.0, 0, [1], [1, 2]], _ALL),
    *[
        (f"adjust_{quality}", [factor], _ALL)
        for quality in ("brightness", "contrast", "saturation", "sharpness", "gamma")
        for factor in (0.4, 1.7)
    ],
    *[("adjust_hue", [turns], _ALL) for turns in (-0.3, 0.1)],
    *[("rgb_to_grayscale", [channels], _ALL) for channels in (1, 3)],
    ("invert", [], _ALL),
    ("solarize", [100], _ALL[:3]),
    ("posterize", [3], _ALL[:3]),
    ("autocontrast", [], _ALL),
    ("equalize", [], _ALL[:3]),
    ("gaussian_blur", [[3, 5], [0.7, 1.5]], _ALL),
    ("gaussian_blur", [3], _ALL),
    ("to_tensor", [], ("rgb", "grey")),
    ("pil_to_tensor", [], ("rgb", "grey")),
    ("to_pil_image", [], _TENSORS),
    ("normalize", [(0.1, 0.2, 0.3), (0.5, 0.6, 0.7)], ("floats", "batch")),
    ("normalize", [(0.1,), (0.5,), True], ("floats",)),
    *[("convert_image_dtype", [dtype], _TENSORS) for dtype in ("uint8", "int16", "float64")],
    *[(name, arguments, ("batch",)) for name, arguments in [("resize", [4]), ("adjust_contrast", [0.5])]],
    ("make_grid", [1, 1, True], ("batch",)),
    ("make_grid", [8, 2, True, (0.2, 0.6), False, 1.0], ("batch", "floats")),
]
CASES = {f"{name}{arguments} {kind}": (name, arguments, kind) for name, arguments, kinds in _ROWS for kind in kinds}


def run(torch, vision, name, arguments, kind):
    """Return the result as an array."""
    planes = torch.tensor(_PIXELS).permute(2, 0, 1)
    images = {"rgb": Image.fromarray(_PIXELS), "grey": Image.fromarray(_PIXELS[..., 0]), "bytes": planes}
    images |= {"floats": planes / 255, "batch": torch.stack([planes / 255, planes.flip(0) / 300])}
    if name == "convert_image_dtype":
        arguments = [getattr(torch, *arguments)]
    result = getattr(vision.utils if name == "make_grid" else vision.transforms.functional, name)(
        images[kind], *arguments
    )
    return np.stack([np.asarray(each) for each in result]) if isinstance(result, tuple) else np.asarray(result)
