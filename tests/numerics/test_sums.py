"""Long sums, and sums of values far from 0, stay within a few roundings of float32.

The values repeat with a short period, so the exact answers follow from one period. That is also the hard case, since
the roundings of a running total then all fall the same way.
"""

import math

import numpy as np
import pytest

import tenon
import tenon.nn.functional as F

PERIOD = np.array([0.1, 0.7, 1.3, 2.9, 0.3], np.float32)
LAYOUTS = {
    "one run": lambda x: (x, 0),
    "down columns": lambda x: (x.view(-1, 2), 0),
    "many short runs": lambda x: (x.view(-1, 2, 2), (0, 2)),
}
TOLERANCE = 4e-6


def periodic(size, offset):
    """Return `size` values, and one period of them in float64."""
    period = PERIOD + np.float32(offset)
    return tenon.from_numpy(np.tile(np.tile(period, 20), size // 100)), period.astype(np.float64)


def check_moments(run, size, layout, offset):
    values, period = periodic(size, offset)
    x, dim = LAYOUTS[layout](values)
    total, mean, variance, length = run(lambda x: (x.sum(dim), x.mean(dim), x.var(dim), x.norm(2, dim)), x)
    count = size // total.numel()
    np.testing.assert_allclose(total.numpy(), count * period.mean(), rtol=TOLERANCE)
    np.testing.assert_allclose(mean.numpy(), period.mean(), rtol=TOLERANCE)
    np.testing.assert_allclose(length.numpy(), math.sqrt(count * (period**2).mean()), rtol=TOLERANCE)
    np.testing.assert_allclose(variance.numpy(), period.var() * count / (count - 1), rtol=TOLERANCE)


@pytest.mark.parametrize("offset", [0, 1e4, 1e6])
@pytest.mark.parametrize("size", [2000, 4 * 10**6])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_moments(run, layout, size, offset):
    check_moments(run, size, layout, offset)


@pytest.mark.parametrize("size", [1000, 10**5])
def test_the_variance_of_equal_values_is_zero_and_of_huge_ones_infinite(run, size):
    assert run(tenon.var, tenon.full((size,), 1000.1)).item() == pytest.approx(0, abs=1e-12)
    assert run(tenon.var, periodic(size, 0)[0] * 1e30).item() == math.inf


NORMALIZATIONS = {
    "layer": lambda x: F.layer_norm(x, x.shape),
    "batch": lambda x: F.batch_norm(x.view(-1, 2), None, None, training=True),
    "batch of small images": lambda x: F.batch_norm(x.view(-1, 2, 2), None, None, training=True),
}


@pytest.mark.parametrize("size", [2000, 4 * 10**6])
@pytest.mark.parametrize("name", NORMALIZATIONS)
def test_normalizing_values_with_an_offset(run, name, size):
    x, period = periodic(size, 1e3)
    wanted = (period - period.mean()) / math.sqrt(period.var() + 1e-5)
    # The mean's error, relative to the offset, carries over.
    np.testing.assert_allclose(run(NORMALIZATIONS[name], x).flatten()[-5:].numpy(), wanted, atol=3e-3)


@pytest.mark.parametrize("layout", ["one run", "down columns"])
def test_softmax_of_a_long_row(run, layout):
    values, period = periodic(4 * 10**6, 0)
    x, dim = LAYOUTS[layout](values)
    wanted = np.log(np.exp(period).mean() * len(x))
    total, shares = run(lambda x: (x.logsumexp(dim), x.softmax(dim)), x)
    np.testing.assert_allclose(total.numpy(), wanted, rtol=TOLERANCE)
    np.testing.assert_allclose(shares.flatten()[:5].numpy(), np.exp(period - wanted), rtol=TOLERANCE)


def test_a_running_sum_and_a_dot_product(run):
    x, period = periodic(4 * 10**6, 0)
    last, dot = run(lambda x: (x.cumsum(0)[-1], x @ x), x)
    assert last.item() == pytest.approx(len(x) * period.mean(), rel=TOLERANCE)
    assert dot.item() == pytest.approx(len(x) * (period**2).mean(), rel=1e-5)


@pytest.mark.parametrize("dtype", [tenon.float16, tenon.bfloat16], ids=str)
def test_the_mean_of_halves_whose_sum_overflows(run, dtype):
    assert run(tenon.mean, tenon.full((10**6,), 96.0, dtype=dtype)).item() == 96
