"""The CTC kernels, on samples of uneven lengths, against their references."""

import numpy as np
import pytest

from tenon.core.dispatch import run_quietly
from tenon.prims.ctc import Ctc, CtcGrad, States
from tests.kernels.harness import check_kernel, normal, run_kernel


@pytest.mark.parametrize(("dtype", "zero_infinity"), [(np.float32, False), (np.float64, True)])
def test_losses_and_gradients(target, specialise, dtype, zero_infinity):
    # No labels, no steps, neither, too few steps, a NaN, and more states than fill a vector.
    steps, counts = np.array([9, 0, 0, 3, 7, 50, 41]), np.array([0, 2, 0, 4, 2, 8, 19])
    targets = np.random.default_rng(0).integers(1, 4, counts.sum())
    log_probs = normal(50, 7, 5, dtype=dtype, order=[1, 0, 2]) * 3 - 4
    log_probs[2, 4, 0], log_probs[5, 5, 1] = np.nan, -np.inf
    inputs = [log_probs, *States(0, 50, 5).reference(targets, steps, counts)]
    losses, prefixes = run_quietly(Ctc(zero_infinity).reference, *inputs)
    for at_end in (True, False):
        got, kept = run_kernel(Ctc(zero_infinity), inputs, target, specialise, at_end)
        np.testing.assert_allclose(got, losses, rtol=1e-6 if dtype is np.float32 else 1e-13)
    grad = normal(7, dtype=dtype)
    check_kernel(CtcGrad(zero_infinity), [grad, *inputs, prefixes], target, specialise)
    (gradient,) = run_kernel(CtcGrad(zero_infinity), [grad, *inputs, kept], target, specialise)
    expected = run_quietly(CtcGrad(zero_infinity).reference, grad, *inputs, prefixes)
    np.testing.assert_allclose(gradient, expected, rtol=2e-5, atol=2e-5)
