"""The checks of `test_sums.py` on 10^8 values. `make edges` runs these."""

import pytest

from tests.numerics.test_sums import LAYOUTS, check_moments


@pytest.mark.parametrize("offset", [0, 1e4])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_moments(run, layout, offset):
    check_moments(run, 10**8, layout, offset)
