"""Detection in PyTorch's spelling, against its definitions. The tables of `tests/mx` hold it to MXNet's numbers."""

import numpy as np
import pytest

import tenon
from tenon import vision
from tenon.core.abstract import infer
from tenon.core.dims import symbol
from tenon.core.spec import Spec

BOXES = tenon.tensor([[0.0, 0, 2, 2], [1, 0, 3, 2], [0, 0, 2, 1], [5, 5, 6, 6]])
ROIS = tenon.tensor([[1, 0.3, 0.6, 3.7, 2.9], [0, -1, 1, 9, 2]], dtype=tenon.float64)
POOLS = [vision.roi_align, vision.roi_pool, vision.ps_roi_align, vision.ps_roi_pool]


def normal(*shape):
    return tenon.tensor(np.random.default_rng(shape).normal(size=shape), requires_grad=True)


def test_overlaps():
    np.testing.assert_allclose(vision.box_iou(BOXES[:1], BOXES).numpy(), [[1, 1 / 3, 1 / 2, 0]])
    assert vision.generalized_box_iou(BOXES[:1], BOXES[3:]).item() == pytest.approx(-31 / 36)
    assert vision.box_area(tenon.tensor([[0, 0, 200, 200]], dtype=tenon.uint8)).item() == 40000


def test_formats_and_filters():
    assert vision.box_convert(BOXES[1], "xyxy", "xywh").tolist() == [1, 0, 2, 2]
    assert vision.box_convert(BOXES[1], "xywh", "cxcywh").tolist() == [2.5, 1, 3, 2]
    assert vision.clip_boxes_to_image(BOXES[1], (1, 2)).tolist() == [1, 0, 2, 1]
    assert vision.remove_small_boxes(BOXES, 2).tolist() == [0, 1]


def test_only_a_kept_box_of_the_same_category_suppresses():
    scores = tenon.tensor([0.8, 0.7, 0.9, 0.1])
    assert vision.nms(BOXES, scores, 0.3).tolist() == [2, 1, 3]
    assert vision.nms(BOXES, scores, 0.5).tolist() == [2, 0, 1, 3]
    assert vision.batched_nms(BOXES, scores, tenon.tensor([0, 0, 1, 0]), 0.3).tolist() == [2, 0, 3]
    assert vision.nms(BOXES[:0], scores[:0], 0.3).tolist() == []


def test_aligned_pooling_of_a_ramp_gives_the_centres_of_the_bins():
    ramp = tenon.arange(8.0).expand(2, 1, 8, 8)
    pooled = vision.roi_align(ramp, [BOXES[:0], tenon.tensor([[2.0, 2, 14, 8]])], (1, 3), 0.5, aligned=True)
    np.testing.assert_allclose(pooled.flatten().numpy(), [1.5, 3.5, 5.5])


def test_a_position_sensitive_bin_reads_its_own_channel():
    planes = tenon.arange(8.0).reshape(1, 8, 1, 1).expand(1, 8, 4, 4)
    for pool in POOLS[2:]:
        np.testing.assert_allclose(pool(planes, [BOXES[:1]], 2).flatten().numpy(), range(8), rtol=1e-6)


@pytest.mark.parametrize("pool", POOLS)
def test_pooling_differentiates_twice_compiles_and_infers(pool):
    x = normal(2, 4, 3, 4)
    assert tenon.autograd.gradcheck(lambda x: pool(x, ROIS, 2), (x,))
    assert tenon.autograd.gradgradcheck(lambda x: pool(x, ROIS, 2) ** 2, (x,))
    compiled = tenon.compile(lambda x, rois: pool(x, rois, 2), fullgraph=True)
    tenon.testing.assert_close(compiled(x, ROIS), pool(x, ROIS, 2))
    images, rois = Spec((symbol("n"), 4, symbol("h"), symbol("w")), x.dtype), Spec((symbol("k"), 5), x.dtype)
    assert infer(lambda x, rois: pool(x, rois, 2), images, rois).shape == (symbol("k"), *pool(x, ROIS, 2).shape[1:])


@pytest.mark.parametrize("pool", POOLS)
def test_pooling_survives_any_region(pool):
    x = normal(2, 4, 3, 4)
    wild = tenon.tensor([[0, np.nan, 0, 1, 1], [1, -1e30, -np.inf, 1e30, np.inf], [0, 3, 3, 0, 0], [-1, 0, 0, 2, 2]])
    assert pool(x, wild, 2).isfinite().all()
    assert pool(x, wild[:0], 2).shape[0] == 0
    with pytest.raises(IndexError, match="names image 2, but the batch has 2"):
        pool(x, ROIS + 1, 2)


def test_whole_offsets_shift_a_convolution():
    x, weight, bias = normal(2, 4, 5, 6), normal(6, 2, 2, 3), normal(6)
    one_down = tenon.tensor([1.0, 0.0], dtype=x.dtype).repeat(6)[:, None, None].expand(2, 12, 2, 4)
    expected = tenon.nn.functional.conv2d(x[:, :, 1:], weight, bias, (2, 1), groups=2)
    tenon.testing.assert_close(vision.deform_conv2d(x, one_down, weight, bias, (2, 1)), expected)
    with pytest.raises(RuntimeError, match=r"deform_conv2d: offset is \(2, 12, 2, 4\), but must be \(2, 12, 4, 4\)"):
        vision.deform_conv2d(x, one_down, weight)
