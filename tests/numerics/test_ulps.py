"""The measure behind `make ulps`."""

import math

import numpy as np
import pytest

from tenon.codegen.target import current_target
from tests.numerics import ulps


def test_a_sparse_sweep_finds_an_error_within_the_bound():
    error, (place,) = ulps.worst("expm1", 100_003, current_target())
    assert 0.5 < error <= ulps.BOUNDS["expm1"]
    assert np.isfinite(place)


@pytest.mark.parametrize(("x", "got", "error"), [(4, 2 + 2**-21, 2), (0, -0.0, math.inf), (-1, 1, math.inf)])
def test_wrong_results_are_measured(monkeypatch, x, got, error):
    monkeypatch.setattr(ulps, "run_kernel", lambda *arguments: [np.array([got], np.float32)])
    with np.errstate(invalid="ignore"):
        assert ulps.misrounded("sqrt", [np.array([x], np.float32)], current_target())[1].tolist() == [error]


def test_lgamma_below_zero_is_rounded_once():
    assert not ulps.misrounded("lgamma", [np.array([-3.9424355, -3.2237825], np.float32)], current_target())[0].size
