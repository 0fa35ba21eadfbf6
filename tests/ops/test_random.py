"""The distributions, against their mathematics, and the generator's state. Seeds are fixed, so no test is flaky."""

import itertools
import pickle

import numpy as np
import pytest
from scipy import stats

import tenon

COUNT = 20_000
UNLIKELY = 1e-4


@pytest.fixture(autouse=True)
def seeded():
    tenon.manual_seed(0)


@pytest.mark.parametrize(
    ("draw", "distribution"),
    [
        (lambda: tenon.rand(COUNT), stats.uniform()),
        (lambda: tenon.rand(COUNT, dtype=tenon.float64), stats.uniform()),
        (lambda: tenon.rand(COUNT, dtype=tenon.complex64).imag, stats.uniform()),
        (lambda: tenon.empty(COUNT).uniform_(-3, 1), stats.uniform(-3, 4)),
        (lambda: tenon.randn(COUNT), stats.norm()),
        (lambda: tenon.randn(COUNT, dtype=tenon.float16), stats.norm()),
        (lambda: tenon.randn(COUNT, dtype=tenon.complex128).real, stats.norm(0, 0.5**0.5)),
        (lambda: tenon.empty(COUNT).normal_(2, 3), stats.norm(2, 3)),
        (lambda: tenon.normal(-1.0, tenon.full((COUNT,), 0.1)), stats.norm(-1, 0.1)),
        (lambda: tenon.empty(COUNT).exponential_(4), stats.expon(0, 0.25)),
        (lambda: tenon.empty(COUNT).cauchy_(1, 2), stats.cauchy(1, 2)),
        (lambda: tenon.empty(COUNT).log_normal_(0, 0.5), stats.lognorm(0.5)),
        (lambda: tenon._standard_gamma(tenon.full((COUNT,), 0.3)), stats.gamma(0.3)),
        (lambda: tenon.empty(COUNT).random_(), stats.uniform(0, 2**24)),
        (lambda: tenon.randint(-(2**62), 2**62, (COUNT,)), stats.uniform(-(2.0**62), 2.0**63)),
    ],
)
def test_continuous_distributions(draw, distribution):
    assert stats.kstest(draw().double().numpy(), distribution.cdf).pvalue > UNLIKELY


WEIGHTS = tenon.tensor([1.0, 0.0, 3.0, 4.0])


@pytest.mark.parametrize(
    ("draw", "chances"),
    [
        (lambda: tenon.randint(-1, 2, (COUNT,)) + 1, [1 / 3] * 3),
        (lambda: tenon.bernoulli(tenon.full((COUNT,), 0.2)), [0.8, 0.2]),
        (lambda: tenon.empty(COUNT).bernoulli_(0.7), [0.3, 0.7]),
        (lambda: tenon.empty(COUNT).geometric_(0.5).clamp(max=3), [0, 0.5, 0.25, 0.25]),
        (lambda: tenon.poisson(tenon.ones(COUNT)).clamp(max=2), [1 / np.e, 1 / np.e, 1 - 2 / np.e]),
        (lambda: tenon.binomial(tenon.full((COUNT,), 2.0), tenon.tensor(0.25)), [9 / 16, 6 / 16, 1 / 16]),
        (lambda: tenon.multinomial(WEIGHTS, COUNT, replacement=True), [1 / 8, 0, 3 / 8, 4 / 8]),
        (lambda: tenon.multinomial(WEIGHTS.expand(COUNT, 4), 1), [1 / 8, 0, 3 / 8, 4 / 8]),
        # The second of two draws: the sum, over each first draw, of its chance times the share of what is left.
        (lambda: tenon.multinomial(WEIGHTS.expand(COUNT, 4), 2)[:, 1], [1 / 5, 0, 3 / 7, 13 / 35]),
    ],
)
def test_discrete_distributions(draw, chances):
    counts, wanted = np.bincount(draw().long().flatten().numpy()), np.array(chances) * COUNT
    assert not counts[wanted == 0].any()
    assert stats.chisquare(counts[wanted > 0], wanted[wanted > 0]).pvalue > UNLIKELY


@pytest.mark.parametrize("shape", [0.05, 1.0, 7.0, 3000.0])
def test_a_gamma_draw_moves_with_its_quantile(shape):
    shapes = tenon.full((50,), shape, dtype=tenon.float64, requires_grad=True)
    (drawn := tenon._standard_gamma(shapes)).sum().backward()
    quantiles, step = stats.gamma(shape).cdf(drawn.detach().numpy()), shape * 1e-6
    wanted = (stats.gamma(shape + step).ppf(quantiles) - stats.gamma(shape - step).ppf(quantiles)) / (2 * step)
    np.testing.assert_allclose(shapes.grad.numpy(), wanted, rtol=1e-5)


def test_every_permutation_is_as_likely():
    drawn = [tuple(tenon.randperm(3).tolist()) for _ in range(600)]
    counts = [drawn.count(order) for order in itertools.permutations(range(3))]
    assert sum(counts) == 600
    assert stats.chisquare(counts).pvalue > UNLIKELY


@pytest.mark.parametrize("dtype", [tenon.float16, tenon.bfloat16])
def test_rounding_never_reaches_the_open_end(dtype):
    assert tenon.rand(COUNT, dtype=dtype).max() < 1
    assert tenon.empty(COUNT, dtype=dtype).uniform_(2, 3).max() < 3


def test_successive_draws_and_other_seeds_are_unrelated():
    draws = [tenon.rand(COUNT), tenon.rand(COUNT), tenon.rand(COUNT, generator=tenon.Generator().manual_seed(1))]
    assert np.abs(np.corrcoef(tenon.stack(draws).numpy()) - np.eye(3)).max() < 4 / COUNT**0.5


def test_a_seed_or_a_state_repeats_the_stream():
    first, state, second = tenon.randn(5), tenon.get_rng_state(), tenon.randn(5)
    tenon.set_rng_state(state)
    assert tenon.randn(5).equal(second)
    tenon.manual_seed(0)
    assert tenon.randn(5).equal(first) and not first.equal(second)


def test_a_generator_is_independent_and_can_be_pickled():
    generator, state = tenon.Generator().manual_seed(-1), tenon.get_rng_state()
    twin = pickle.loads(pickle.dumps(generator))
    assert tenon.rand(3, generator=generator).equal(tenon.rand(3, generator=twin))
    assert tenon.get_rng_state().equal(state)
    assert generator.initial_seed() == 2**64 - 1


def test_bad_seeds_and_states_are_refused():
    with pytest.raises(ValueError, match="64 bits"):
        tenon.manual_seed(2**64)
    with pytest.raises(TypeError, match="get_state"):
        tenon.set_rng_state(tenon.zeros(2))
