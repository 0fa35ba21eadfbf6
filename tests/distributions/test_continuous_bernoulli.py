"""The continuous Bernoulli agrees with quadrature where its formulas cancel or overflow, and PyTorch's lose digits."""

import math

import pytest
from scipy.integrate import quad

import tenon
from tenon.distributions import ContinuousBernoulli


@pytest.mark.parametrize("t", [0.0, 1e-9, -1e-5, 0.049, -0.051, 3.0, -40.0, 800.0])
def test_moments_and_quantiles(t):
    def integral(power, end=1.0):
        return quad(lambda x: x**power * math.exp(t * x - max(t, 0)), 0, end, epsabs=0, epsrel=1e-12)[0]

    logits = tenon.tensor(t, dtype=tenon.float64, requires_grad=True)
    p, mean = ContinuousBernoulli(logits=logits), integral(1) / integral(0)
    variance, share = integral(2) / integral(0) - mean**2, integral(0, mean) / integral(0)
    at_mean, at_share = (tenon.tensor(each, dtype=tenon.float64) for each in (mean, share))
    found = p.mean, p.variance, *tenon.autograd.grad(p.mean, logits), p.cdf(at_mean), p.icdf(at_share)
    assert [each.item() for each in found] == pytest.approx([mean, variance, variance, share, mean], rel=1e-8)
    assert p.log_prob(at_mean).item() == pytest.approx(t * mean - max(t, 0) - math.log(integral(0)))
