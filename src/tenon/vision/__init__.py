"""Detection operators under torchvision's names, and images as `(height, width, channels)` tensors."""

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
from tenon.vision.regions import ps_roi_align, ps_roi_pool, roi_align, roi_pool

__all__ = [
    "batched_nms",
    "box_area",
    "box_convert",
    "box_iou",
    "clip_boxes_to_image",
    "deform_conv2d",
    "generalized_box_iou",
    "nms",
    "ps_roi_align",
    "ps_roi_pool",
    "remove_small_boxes",
    "roi_align",
    "roi_pool",
]
