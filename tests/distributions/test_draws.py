"""Draws follow their own formulas, which the operator tables hold to PyTorch's. Seeds are fixed."""

import numpy as np
import pytest
from scipy import stats

import tenon
import tenon.distributions as D
from tenon.distributions.normal import Normal
from tests.ops.cases import Case
from tests.ops.tables.distributions import FAMILIES

COUNT = 20_000


@pytest.fixture(autouse=True)
def seeded():
    tenon.manual_seed(0)


def parameters_of(name):
    return Case("draws", name, *FAMILIES[name][1]).inputs(tenon)


@pytest.mark.parametrize("name", [name for name, (*_, has) in FAMILIES.items() if "cdf" in has])
def test_the_cdf_of_draws_is_uniform(name):
    p = FAMILIES[name][0](D, *parameters_of(name))
    assert stats.kstest(p.cdf(p.sample((COUNT,))).flatten().numpy(), "uniform").pvalue > 1e-4


@pytest.mark.parametrize("name", [name for name in FAMILIES if name not in ("Uniform", "squashed")])
def test_the_score_of_draws_averages_zero(name):
    """That holds only if the draws have the density that `log_prob` gives, whatever the family."""
    build, parameters = FAMILIES[name][0], parameters_of(name)
    drawn = build(D, *parameters).sample((COUNT,))
    assert drawn.shape == build(D, *parameters)._extended_shape((COUNT,))
    for position in range(len(parameters)):
        nudged = [x * 1.0001 if at == position else x for at, x in enumerate(parameters)]
        scores = (build(D, *nudged).log_prob(drawn) - build(D, *parameters).log_prob(drawn)).numpy()
        assert np.all(np.abs(scores.mean(0)) <= 4.5 * scores.std(0) / COUNT**0.5 + 1e-7)


@pytest.mark.parametrize("name", ["Normal", "Laplace", "Uniform", "Gamma", "Beta", "Dirichlet", "scale_tril"])
def test_gradients_flow_through_rsample(name):
    first, *rest = parameters_of(name)
    p = FAMILIES[name][0](D, first.requires_grad_(), *rest)
    (found,) = tenon.autograd.grad((p.rsample((COUNT,)) ** 2).mean(0).sum(), first, retain_graph=True)
    (wanted,) = tenon.autograd.grad((p.variance + p.mean**2).sum(), first)
    np.testing.assert_allclose(found.numpy(), wanted.numpy(), rtol=0.05, atol=0.05)
    assert not p.sample().requires_grad


def policy_loss(logits, scale):
    choice, spread = D.Categorical(logits=logits), Normal(logits, scale)
    return choice.log_prob(choice.sample()).sum() + spread.rsample().sum() + D.Beta(scale, 2.0).rsample()


def test_compiled_draws_are_the_eager_ones():
    arguments = tenon.randn(4, 3), tenon.tensor(0.5)
    tenon.manual_seed(1)
    eager = [policy_loss(*arguments).item() for _ in range(2)]
    tenon.manual_seed(1)
    compiled = tenon.compile(policy_loss, fullgraph=True)
    assert [compiled(*arguments).item() for _ in range(2)] == pytest.approx(eager, rel=1e-5)
    with pytest.raises(ValueError, match="Normal: scale must be above 0"):
        compiled(arguments[0], tenon.tensor(-0.5))


def test_a_compiled_function_sees_a_changed_prior():
    prior = Normal(0.0, 1.0)
    mean = tenon.compile(lambda: prior.mean + 0, fullgraph=True)
    assert mean().item() == 0
    prior.loc = tenon.tensor(2.0)
    assert mean().item() == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Normal(tenon.tensor(float("nan")), 1.0), "Normal: loc must be a number"),
        (lambda: D.Uniform(1.0, 0.0), "Uniform: low must be below"),
        (lambda: D.Bernoulli(0.5, 0.0), "either probs or logits"),
        (lambda: D.Bernoulli(0.5).log_prob(tenon.tensor(0.5)), "Bernoulli: the value must be 0 or 1"),
        (lambda: D.Categorical(tenon.tensor([-1.0, 2.0])), "Categorical: probs must be shares"),
        (lambda: D.Categorical(tenon.ones(2)).log_prob(tenon.tensor(2)), "the value must be whole, from 0 to 1"),
        (lambda: Normal(tenon.zeros(2), 1.0).log_prob(tenon.zeros(3)), "does not fit the batch"),
        (lambda: D.MultivariateNormal(tenon.zeros(2), -tenon.eye(2)), "positive definite"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_validation_can_be_turned_off():
    assert D.Bernoulli(0.5, validate_args=False).log_prob(tenon.tensor(0.25)).item() == pytest.approx(np.log(0.5))
