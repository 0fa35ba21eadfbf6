"""The generated mathematical functions, against the references in float64."""

import numpy as np
import pytest

from tenon.prims import pointwise, representation, special, transcendental
from tests.kernels.harness import run_kernel

HOMES = {**vars(pointwise), **vars(transcendental), **vars(special), **vars(representation)}
EDGES = np.array([np.nan, np.inf, 0, 1, 2, 3, 0.5, 1e-45, 1e-38, 3e38, 2.0**24, 0.1], np.float32)
EDGES = np.concatenate([EDGES, -EDGES])
EVERYWHERE = np.arange(0, 2**32, 30011, dtype=np.uint64).astype(np.uint32).view(np.float32)
NEAR = np.linspace(-12, 12, 50_001, dtype=np.float32)
ULPS = {
    **{"exp2": 1, "log2": 1, "log10": 1, "tan": 4, "asin": 4, "acos": 4, "atan": 3, "erfc": 6},
    **{"sinh": 4, "cosh": 4, "asinh": 4, "acosh": 4, "atanh": 4, "erfinv": 5, "lgamma": 5},
}


def assert_within(ulps, step, inputs, target):
    (got,) = run_kernel(step, inputs, target, False)
    with np.errstate(all="ignore"):
        exact = step.reference(*(x.astype(np.float64) for x in inputs))
        rounded = exact.astype(np.float32)
        is_finite = np.isfinite(rounded)
        errors = np.abs(got - exact)[is_finite] / np.spacing(np.abs(rounded[is_finite]))
    np.testing.assert_array_equal(got[~is_finite], rounded[~is_finite])
    np.testing.assert_array_equal(np.signbit(got[is_finite]), np.signbit(rounded[is_finite]))
    assert errors.max() <= ulps


def pairs():
    shuffled = np.random.default_rng(0).permutation
    x = [np.repeat(EDGES, EDGES.size), EVERYWHERE, NEAR, NEAR, 1 + NEAR / 100]
    y = [np.tile(EDGES, EDGES.size), shuffled(EVERYWHERE), shuffled(NEAR), shuffled(NEAR).round(), shuffled(NEAR) * 60]
    with np.errstate(all="ignore"):
        return [np.concatenate(x) * 1, np.concatenate(y) * 1]  # The product quietens signalling NaNs.


@pytest.mark.parametrize("name", ULPS)
def test_functions_of_one_float32(name, target):
    assert_within(ULPS[name], HOMES[name], [np.concatenate([EDGES, EVERYWHERE, NEAR, NEAR / 12, NEAR * 8])], target)


@pytest.mark.parametrize("order", [0, 1])
def test_derivatives_of_lgamma(order, target):
    x, step = np.concatenate([EDGES, EVERYWHERE, NEAR]), special.polygamma(order)
    x = x[~(x < -1e4) | np.isinf(x)]  # SciPy's zeta takes a step for each whole number below 0.
    (got,) = run_kernel(step, [x], target, False)
    with np.errstate(all="ignore"):
        wanted = step.reference(x.astype(np.float64)).astype(np.float32)
    np.testing.assert_allclose(got[x > 0], wanted[x > 0], rtol=2e-7, atol=1e-10 * (order == 0))
    np.testing.assert_allclose(got, wanted, rtol=1e-6, atol=2e-6)  # The two terms of a reflection can cancel.


@pytest.mark.parametrize(("name", "ulps"), [("power", 1), ("atan2", 3), ("hypot", 1)])
def test_functions_of_two_float32(name, ulps, target):
    assert_within(ulps, HOMES[name], pairs(), target)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["fmod", "remainder", "floor_divide", "copysign"])
def test_exact_functions_match_their_references(name, dtype, target):
    inputs = [x.astype(dtype) for x in pairs()]
    (got,) = run_kernel(HOMES[name], inputs, target, False)
    with np.errstate(all="ignore"):
        wanted = HOMES[name].reference(*inputs)
    np.testing.assert_array_equal(got, wanted)
    np.testing.assert_array_equal(np.signbit(got[wanted == 0]), np.signbit(wanted[wanted == 0]))


@pytest.mark.parametrize("name", [*(name for name in ULPS if name != "erfinv"), "signbit", "square"])
def test_functions_of_one_float64(name, target):
    x = np.concatenate([EDGES, NEAR[::499]]).astype(np.float64)
    x = x[(np.abs(x) > 1e-30) | (x == 0)]
    (got,) = run_kernel(HOMES[name], [x], target, False)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(got, HOMES[name].reference(x), rtol=1e-12)


@pytest.mark.parametrize(("name", "base"), [("log2", 2.0), ("log10", 10.0)])
def test_logarithms_of_whole_powers_are_exact(name, base, target):
    exponents = np.arange(11, dtype=np.float32)
    (got,) = run_kernel(HOMES[name], [(base ** exponents.astype(float)).astype(np.float32)], target, False)
    np.testing.assert_array_equal(got, exponents)
