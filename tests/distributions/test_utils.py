"""What a user's own distributions rely on."""

import pickle

import pytest

import tenon
import tenon.distributions as D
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


def test_a_policy_can_be_masked_after_it_is_made():
    policy = D.Categorical(tenon.tensor([0.25, 0.25, 0.5]))
    policy.__init__(logits=policy.logits.masked_fill(tenon.tensor([False, False, True]), -1e8))
    assert policy.probs.tolist() == pytest.approx([0.5, 0.5, 0])
    policy.probs = tenon.tensor([1.0, 0.0, 0.0])
    assert policy.expand((2,)).sample().tolist() == [0, 0]
    assert policy.param_shape == (3,)


def test_a_subclass_expands_as_in_pytorch():
    class Shifted(D.TransformedDistribution):
        def __init__(self, loc):
            self.loc = loc
            super().__init__(D.Normal(loc, 1.0), D.ExpTransform().with_cache())

        def expand(self, batch_shape, _instance=None):
            new = self._get_checked_instance(Shifted, _instance)
            new.loc = self.loc.expand(batch_shape)
            return super().expand(batch_shape, _instance=new)

    larger = Shifted(tenon.zeros(2)).expand((3, 2))
    assert larger.loc.shape == larger.batch_shape == larger.sample().shape == (3, 2)


def test_distributions_can_be_pickled_with_their_constraints():
    scaled = D.TransformedDistribution(D.Normal(0.0, 1.0), D.AffineTransform(1.0, 2.0))
    for p in (D.Categorical(tenon.ones(3)), scaled):
        assert pickle.loads(pickle.dumps(p)).log_prob(tenon.ones(())) == p.log_prob(tenon.ones(()))
    assert pickle.loads(pickle.dumps(constraints.real)) is constraints.real
    assert not pickle.loads(pickle.dumps(constraints.less_than(upper_bound=1))).check(tenon.ones(()))
