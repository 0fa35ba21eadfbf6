"""What the tables cannot say of images and signals: symbolic sizes, memory order, and large inputs."""

import numpy as np
import pytest

import tenon
from tenon.core.abstract import infer
from tenon.core.dims import symbol
from tenon.core.spec import Spec
from tenon.nn import functional as F

B, H, W = symbol("B"), symbol("H"), symbol("W")

SHAPES = {
    "doubled": (lambda x: F.interpolate(x, scale_factor=2), (B, 4, 2 * H, 2 * W)),
    "scaled": (lambda x: F.interpolate(x, scale_factor=(0.5, 1.5), mode="bicubic"), (B, 4, H // 2, 3 * W // 2)),
    "sized": (lambda x: F.interpolate(x[:, :, :1], x.shape[2:], mode="bilinear"), (B, 4, H, W)),
    "area": (lambda x: F.interpolate(x, 7, mode="area"), (B, 4, 7, 7)),
    "max": (lambda x: F.max_pool3d(x[:, None], 2), (B, 1, 2, H // 2, W // 2)),
    "mean": (lambda x: F.avg_pool2d(x, 3, 2, 1, count_include_pad=False), (B, 4, (H + 1) // 2, (W + 1) // 2)),
    "adaptive": (lambda x: F.adaptive_max_pool2d(x, (3, None)), (B, 4, 3, W)),
    "fractional": (lambda x: F.fractional_max_pool2d(x, 2, output_ratio=0.5), (B, 4, H // 2, W // 2)),
    "unpooled": (lambda x: F.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), 2, 2, 0, x.shape), (B, 4, H, W)),
    "padded": (lambda x: F.pad(x, (1, 2, -1, 3), "reflect"), (B, 4, H + 2, W + 3)),
    "shuffled": (lambda x: F.pixel_shuffle(x, 2), (B, 1, 2 * H, 2 * W)),
    "warped": (lambda x: F.grid_sample(x, F.affine_grid(tenon.ones(B, 2, 3), x.shape)), (B, 4, H, W)),
    "spectrum": (lambda x: tenon.fft.fftshift(tenon.fft.rfft2(x)), (B, 4, H, W // 2 + 1)),
    "round trip": (lambda x: tenon.fft.irfft(tenon.fft.rfft(x), W), (B, 4, H, W)),
    "spectrogram": (lambda x: tenon.stft(x[:, 0, 0], 16, return_complex=True), (B, 9, W // 4 + 1)),
    "signal": (lambda x: tenon.istft(x[:, :, 0] + 0j, 6, 2), (B, 2 * W - 2)),
    "signal of a length": (lambda x: tenon.istft(x[:, :, 0] + 0j, 6, 2, length=H), (B, H)),
}


@pytest.mark.parametrize("name", SHAPES)
def test_symbolic_shapes(name):
    function, shape = SHAPES[name]
    assert infer(function, Spec((B, 4, H, W), tenon.float32)).shape == shape


@pytest.mark.parametrize("side", [4, 64])
@pytest.mark.parametrize("name", ["doubled", "scaled", "mean"])
def test_channels_last_stays(name, side):
    function, x = SHAPES[name][0], tenon.randn(2, side, side, 16).permute(0, 3, 1, 2)
    result = function(x)
    assert result.permute(0, 2, 3, 1).is_contiguous()
    np.testing.assert_allclose(result.numpy(), function(x.contiguous()).numpy(), atol=1e-5)


def test_transforms_keep_their_bits_on_any_number_of_threads():
    x, before, results = tenon.randn(131, 1000), tenon.get_num_threads(), set()
    try:
        for count in (1, 2, 3):
            tenon.set_num_threads(count)
            results.add(tenon.fft.irfft2(tenon.fft.fft2(x)).numpy().tobytes())
    finally:
        tenon.set_num_threads(before)
    assert len(results) == 1
