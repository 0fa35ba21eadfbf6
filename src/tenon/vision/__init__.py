"""Data sets, transforms and detection operators under torchvision's names, and image files as tensors."""

import sys

from tenon.core.lazy import lazy_submodules
from tenon.vision.boxes import (
    batched_nms,
    box_area,
    box_convert,
    box_iou,
    clip_boxes_to_image,
    generalized_box_iou,
    nms,
    remove_small_boxes,
)
from tenon.vision.deformable import deform_conv2d
from tenon.vision.images import decode_image, encode_image, normalize_image, read_image, resize_image, write_image
from tenon.vision.regions import ps_roi_align, ps_roi_pool, roi_align, roi_pool

__all__ = [
    "batched_nms",
    "box_area",
    "box_convert",
    "box_iou",
    "clip_boxes_to_image",
    "datasets",
    "decode_image",
    "deform_conv2d",
    "encode_image",
    "generalized_box_iou",
    "io",
    "nms",
    "normalize_image",
    "ps_roi_align",
    "ps_roi_pool",
    "read_image",
    "remove_small_boxes",
    "resize_image",
    "roi_align",
    "roi_pool",
    "transforms",
    "utils",
    "write_image",
]

ops = sys.modules[f"{__name__}.ops"] = sys.modules[__name__]
"""Where torchvision keeps the detection operators."""

__getattr__ = lazy_submodules(__name__, "datasets", "io", "transforms", "utils")
