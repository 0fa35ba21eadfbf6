"""What a user's own distributions rely on."""

import pytest

import tenon
from tenon.distributions import constraints, transform_to
from tenon.distributions.utils import lazy_property


def test_a_lazy_property_is_computed_once_and_keeps_its_history():
    class Doubled:
        twice = lazy_property(lambda self: 2 * tenon.ones(1, requires_grad=True))

    doubled = Doubled()
    with tenon.no_grad():
        first = doubled.twice
    assert first is doubled.twice
    assert first.requires_grad


@pytest.mark.parametrize("constraint", [constraints.simplex, constraints.nonnegative_integer], ids=repr)
def test_a_set_with_no_transform_is_refused(constraint):
    with pytest.raises(NotImplementedError, match="a half-line or an interval"):
        transform_to(constraint)
