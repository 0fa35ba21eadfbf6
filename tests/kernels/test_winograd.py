"""Winograd's convolution and its gradients at awkward sizes, and the bound on its rounding."""

import numpy as np
import pytest

from tenon.codegen.target import current_target
from tenon.kernels import winograd
from tenon.prims.convolution import Convolution, ConvolutionInputGrad, ConvolutionWeightGrad
from tenon.prims.windows import Window
from tests.kernels.harness import check_kernel, normal, run_kernel


def passes(batch, channels, filters, height, width, padding):
    forward = Convolution(Window((1, 1), padding, (1, 1)), 1)
    x, weight = normal(batch, channels, height, width, order=(0, 2, 3, 1)), normal(filters, channels, 3, 3)
    grad = normal(*forward.reference(x, weight).shape)
    return [
        (forward, [x, weight]),
        (ConvolutionInputGrad(forward, x.shape), [grad, weight]),
        (ConvolutionWeightGrad(forward, weight.shape), [grad, x]),
    ]


@pytest.mark.parametrize(
    ("side", "sizes", "padding"),
    [
        (4, (3, 19, 21, 9, 6), ((1, 1), (1, 1))),
        (4, (1, 3, 2, 3, 2), ((0, 0), (7, 2))),
        (2, (2, 8, 35, 5, 4), ((1, 0), (0, 1))),
    ],
    ids=str,
)
def test_awkward_sizes(target, specialise, monkeypatch, side, sizes, padding):
    monkeypatch.setattr(winograd, "choose", lambda *args, **kwargs: winograd._scheme(side))
    monkeypatch.setattr(winograd, "_ELEMENTS_PER_PASS", 1)
    for primitive, arrays in passes(*sizes, padding):
        check_kernel(primitive, arrays, target, specialise)


@pytest.mark.parametrize(("side", "sizes"), [(4, (3, 19, 21, 17, 14)), (2, (1, 16, 70, 15, 13))])
def test_blocks_of_tiles_that_stay_in_cache(target, monkeypatch, side, sizes):
    monkeypatch.setattr(winograd, "choose", lambda *args, **kwargs: winograd._scheme(side))
    monkeypatch.setattr(winograd, "_cached_block", lambda *args: 12)
    for primitive, arrays in passes(*sizes, ((1, 1), (2, 0)))[:2]:
        check_kernel(primitive, arrays, target, specialise=True)


def test_a_batch_that_takes_several_uneven_passes(monkeypatch):
    monkeypatch.setattr(winograd, "_cached_block", lambda *args: 0)
    monkeypatch.setattr(winograd, "choose", lambda *args, **kwargs: winograd._scheme(4))
    monkeypatch.setattr(winograd, "_ELEMENTS_PER_PASS", 1 << 14)
    for primitive, arrays in passes(7, 8, 8, 12, 12, ((1, 1), (1, 1))):
        check_kernel(primitive, arrays, current_target(), specialise=True)


def test_it_rounds_at_most_three_times_as_much_as_the_direct_sum_which_the_switch_restores(monkeypatch):
    for primitive, arrays in passes(8, 96, 96, 28, 28, ((1, 1), (1, 1))):
        exact, errors = primitive.reference(*(array.astype(np.float64) for array in arrays)), {}
        for switch in ("1", "0"):
            monkeypatch.setenv("TENON_WINOGRAD", switch)
            (result,) = run_kernel(primitive, arrays, current_target(), specialise=False)
            errors[switch] = np.linalg.norm(result - exact) / np.linalg.norm(exact)
        assert errors["0"] != errors["1"] < min(3 * errors["0"], 3e-6)
