"""Each sampler's mean and variance must lie within five standard errors of its distribution's."""

import numpy as np

from tests.mx.cases import Case, values

COUNT = 4000
BLANK = np.zeros(COUNT, "float64")


def has_moments(mean, variance):
    def check(draws):
        deviations = draws.astype("float64") - np.array(mean)[..., None]
        errors = [deviations, deviations**2 - np.array(variance)[..., None]]
        return all((abs(error.mean(-1)) <= 5 * error.std(-1) / COUNT**0.5).all() for error in errors)

    return check


def forms(name, moments, **parameters):
    """Rows for one distribution, whose `moments` follow from two sets of `parameters`, under the operator's names."""
    first = {key: pair[0] for key, pair in parameters.items()}
    arrays = [values(*pair) for pair in parameters.values()]
    one, both = has_moments(*moments(*first.values())), has_moments(*moments(*arrays))
    return [
        Case(f"random_{name}", "numbers", shape=COUNT, **first).satisfying(one),
        Case(f"random.{name}_like", "float64", BLANK, **first).satisfying(one),
        Case(f"sample_{name}", "arrays", *arrays, shape=COUNT).satisfying(both),
    ]


def is_likelihood(drawn, logs):
    return np.allclose(np.exp(logs), np.take_along_axis(CHANCES, drawn, 1), rtol=1e-5)


def is_permutation(rows):
    return (np.sort(rows, 0) == ROWS).all() and (rows[:, 1] - rows[:, 0] == 1).all() and (rows != ROWS).any()


CHANCES = values([0.2, 0, 0.8], [0.5, 0.25, 0.25])
ROWS = np.arange(40, dtype="float32").reshape(20, 2)

CASES = [
    *forms("uniform", lambda a, b: ((a + b) / 2, (b - a) ** 2 / 12), low=(-1, 2), high=(3, 2.5)),
    *forms("normal", lambda mean, spread: (mean, spread**2), loc=(1, -4), scale=(2, 0.5)),
    *forms("gamma", lambda a, b: (a * b, a * b * b), alpha=(3, 0.5), beta=(2, 4)),
    *forms("exponential", lambda rate: (1 / rate, rate**-2), lam=(4, 0.5)),
    *forms("poisson", lambda rate: (rate, rate), lam=(3, 50)),
    *forms("negative_binomial", lambda k, p: (k * (1 - p) / p, k * (1 - p) / p**2), k=(3, 1), p=(0.4, 0.8)),
    *forms("generalized_negative_binomial", lambda mu, a: (mu, mu + a * mu * mu), mu=(3, 2), alpha=(0.5, 0)),
    Case("random.uniform", "one by default").satisfying(lambda x: 0 <= x < 1),
    Case("random.uniform", "arrays", values(0, 5), values(1, 6)).satisfying(lambda x: (x // 1 == [0, 5]).all()),
    Case("random.normal", "float16", loc=2, shape=COUNT, dtype="float16").satisfying(has_moments(2, 1)),
    Case("random.normal", "a negative scale", scale=-1).refused(),
    Case("random.gamma", "numbers", alpha=2, shape=COUNT).satisfying(has_moments(2, 2)),
    Case("random.exponential", "by its scale", scale=3, shape=COUNT).satisfying(has_moments(3, 9)),
    Case("random.poisson", "arrays", values(2), shape=COUNT, dtype="float64").satisfying(has_moments([2], [2])),
    Case("random.negative_binomial", "numbers", k=2, p=0.5, shape=COUNT).satisfying(has_moments(2, 4)),
    Case("random.generalized_negative_binomial", "defaults", shape=COUNT).satisfying(has_moments(1, 2)),
    Case("random.randint", "a die", low=1, high=7, shape=COUNT).satisfying(has_moments(3.5, 35 / 12)),
    Case("random.randint", "int64", low=2**40, high=2**40 + 1, dtype="int64").satisfying(lambda x: x == 2**40),
    Case("sample_multinomial", "rows", CHANCES, shape=COUNT).satisfying(has_moments([1.6, 0.75], [0.64, 0.6875])),
    Case("sample_multinomial", "one", values(0, 1), dtype="float32").satisfying(lambda x: x == 1),
    Case("random.multinomial", "likelihoods", CHANCES, shape=5, get_prob=True).satisfying(is_likelihood),
    Case("random.shuffle", "rows", ROWS).satisfying(is_permutation),
    Case("random.uniform", "bounds reversed", low=2, high=1).refused(),
    Case("sample_normal", "a negative sigma", values(1), values(-2), shape=COUNT).satisfying(has_moments([1], [4])),
]
