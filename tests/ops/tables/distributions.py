"""Each row builds a distribution from its tensors, and returns everything about it that is not random."""

from tests.ops.cases import INF, Case, integers, normal, uniform, values


def positive(*shape):
    return uniform(*shape, dtype="float64")


def real(*shape):
    return normal(*shape, dtype="float64")


def chance(*shape):
    return uniform(*shape, low=0.1, high=0.9, dtype="float64")


def counts(*shape, high=4):
    return integers(*shape, high=high, dtype="float64").constant()


def squashed(D, loc, scale):
    return D.TransformedDistribution(
        D.Normal(loc, 0.5), [D.TanhTransform(cache_size=1), D.AffineTransform(0.5, -scale)]
    )


def chained(D, loc, power):
    parts = [D.SoftplusTransform(), D.PowerTransform(power), D.ExpTransform().inv, D.SigmoidTransform()]
    return D.TransformedDistribution(D.Normal(loc, 1.0), [D.ComposeTransform(parts)])


def mixture(D, logits, loc):
    return D.MixtureSameFamily(D.Categorical(logits=logits), D.Independent(D.Normal(loc, 1.0), 1))


def gaussian(form):
    return lambda D, loc, x: D.MultivariateNormal(loc, **{form: x.tril() if form == "scale_tril" else x @ x.mT})


def plain(name, *keywords, **fixed):
    if keywords:
        return lambda D, *tensors: getattr(D, name)(**dict(zip(keywords, tensors, strict=True)), **fixed)
    return lambda D, *tensors: getattr(D, name)(*tensors)


MOMENTS = "mean variance mode entropy"
CONTINUOUS = f"{MOMENTS} cdf icdf kl"
SHARES = values([0.25, 0.25, 0.5], [0.125, 0.75, 0.125], dtype="float64").constant()
# For each: how to build it, its parameters, a value, and what it has formulas for.
FAMILIES = {
    **{name: (plain(name), [real(2), positive(1)], real(2), CONTINUOUS) for name in ("Normal", "Laplace", "Gumbel")},
    "Cauchy": (plain("Cauchy"), [real(2), positive(2)], real(2), "mode entropy cdf icdf kl"),
    "LogNormal": (plain("LogNormal"), [real(2), positive(2)], positive(2), CONTINUOUS),
    "HalfNormal": (plain("HalfNormal"), [positive(2)], positive(2), CONTINUOUS),
    "HalfCauchy": (plain("HalfCauchy"), [positive(2)], positive(2), "entropy cdf icdf"),
    "StudentT": (plain("StudentT"), [values(0.5, 1.5, 3.0, dtype="float64"), real(1), positive(1)], real(3), MOMENTS),
    "Uniform": (lambda D, x: D.Uniform(-x, 1.0), [positive(2)], chance(2), "mean variance entropy cdf icdf"),
    "Exponential": (plain("Exponential"), [positive(2)], positive(2), CONTINUOUS),
    "Gamma": (plain("Gamma"), [positive(2), positive(1)], positive(2), f"{MOMENTS} kl"),
    "Gamma's cdf": (lambda D, rate: D.Gamma(2.5, rate), [positive(2)], positive(2), "cdf"),
    "Chi2": (plain("Chi2"), [positive(2)], positive(2), f"{MOMENTS} kl"),
    "Beta": (plain("Beta"), [positive(2), positive(2)], chance(2), "mean variance entropy kl"),
    "Dirichlet": (lambda D, x: D.Dirichlet(x + 1), [positive(3)], SHARES, f"{MOMENTS} kl"),
    "Poisson": (plain("Poisson"), [positive(2)], counts(2), "mean variance mode kl"),
    "squashed": (squashed, [real(1), positive(2)], chance(2), "cdf icdf"),
    "chained": (chained, [real(2), positive(2)], chance(2), "cdf icdf"),
    "Independent": (lambda D, x: D.Independent(D.Normal(x, 2.0), 1), [real(2, 2)], real(2), f"{MOMENTS} kl"),
    "mixture": (mixture, [real(2, 3), real(2, 3, 1)], real(2, 1), "mean variance"),
}
for form in ("covariance_matrix", "precision_matrix", "scale_tril"):
    matrix = values([1.5, 0.25], [-0.5, 1.0], dtype="float64")
    FAMILIES[form] = gaussian(form), [real(2, 2), matrix], real(2), f"{MOMENTS} kl"
for key, data in (("probs", chance), ("logits", real)):
    two = uniform(1, dtype="float64").constant()
    FAMILIES |= {
        f"Bernoulli, {key}": (plain("Bernoulli", key), [data(3)], counts(3, high=2), f"{MOMENTS} kl support"),
        f"ContinuousBernoulli, {key}": (
            plain("ContinuousBernoulli", key),
            [data(3)],
            chance(3),
            "mean variance entropy cdf icdf kl",
        ),
        f"Geometric, {key}": (plain("Geometric", key), [data(2)], counts(2), f"{MOMENTS} kl"),
        f"Binomial, {key}": (plain("Binomial", key, total_count=3), [data(2)], counts(2), "mean variance mode kl"),
        f"NegativeBinomial, {key}": (
            plain("NegativeBinomial", key, total_count=2.5),
            [data(2)],
            counts(2),
            "mean variance",
        ),
        f"Categorical, {key}": (
            plain("Categorical", key),
            [data(2, 3)],
            integers(2, 1, high=3),
            "mode entropy kl support",
        ),
        f"OneHotCategorical, {key}": (
            plain("OneHotCategorical", key),
            [data(2, 2)],
            values(0.0, 1.0).constant(),
            "mean variance entropy kl support",
        ),
        f"Multinomial, {key}": (plain("Multinomial", key, total_count=9), [data(3)], counts(2, 3), "mean variance"),
        f"RelaxedBernoulli, {key}": (plain("RelaxedBernoulli", "temperature", key), [two, data(2)], chance(2), ""),
        f"RelaxedOneHotCategorical, {key}": (
            plain("RelaxedOneHotCategorical", "temperature", key),
            [two, data(3)],
            SHARES,
            "",
        ),
    }


def describing(build, wanted):
    def describe(library, value, *parameters):
        D = library.distributions
        p, q = build(D, *parameters), build(D, *(x * 0.75 for x in parameters))
        formulas = {
            "entropy": p.entropy,
            "cdf": lambda: p.cdf(value),
            "icdf": lambda: p.icdf(value.sigmoid()),
            "kl": lambda: D.kl_divergence(p, q),
            "support": p.enumerate_support,
        }
        found = [formulas[name]() if name in formulas else getattr(p, name) for name in wanted.split()]
        larger = p.expand((1, *p.batch_shape))
        return [x.clone() for x in (p.log_prob(value), larger.log_prob(value), p.sample((2,)) * 0 != 0, *found)]

    return describe


def row(note, call, *tensors):
    return Case("distributions", note, *tensors).through(call).loosely(1e3, "PyTorch's trigamma has eight digits")


def masked(library, logits):
    D = library.distributions
    p, q = D.Categorical(logits=logits), D.Categorical(logits=logits.flip(0))
    return p.entropy(), p.probs, D.kl_divergence(p, p), D.kl_divergence(p, q)


def certain(library, probs):
    p = library.distributions.Bernoulli(probs)
    return p.entropy(), p.log_prob(probs), p.log_prob(1 - probs), p.sample()


def to_normal(library, a, b):
    D = library.distributions
    sources = D.Laplace(a, b), D.Uniform(-a, b), D.Gumbel(a, b), D.Exponential(a), D.Gamma(a, b), D.Beta(a, b)
    return [*(D.kl_divergence(p, D.Normal(b, a)) for p in sources), D.kl_divergence(D.Gamma(a, b), D.Exponential(a))]


def summed(library, probs):
    D = library.distributions
    return D.Binomial(4, probs).entropy(), D.Multinomial(3, probs).entropy()


def helped(library, x):
    utils = library.distributions.utils
    chances = [utils.logits_to_probs(x, is_binary) for is_binary in (False, True)]
    logits = utils.probs_to_logits(chances[0]), utils.probs_to_logits(chances[1], is_binary=True)
    return *chances, *logits, utils.broadcast_all(2, x)[0].clone()


def constrained(library, x):
    D, sets = library.distributions, library.distributions.constraints
    maps = map(D.biject_to, (sets.real, sets.positive, sets.less_than(2.0), sets.interval(-1.0, 3.0)))
    return [y.clone() for f in maps for y in (f(x), f.inv(f(x)), f.log_abs_det_jacobian(x, f(x)))]


CASES = [
    row("the helpers", helped, real(2, 3)),
    row("transforms onto constraints", constrained, real(3)),
    *(row(note, describing(build, wanted), value, *rest) for note, (build, rest, value, wanted) in FAMILIES.items()),
    row("a masked category", masked, values(0.5, -INF, 1.0, 2.0).constant()),
    row("a certain coin", certain, values(0.0, 1.0).constant()),
    row("divergences between families", to_normal, positive(2), positive(2)),
    row("entropies that are sums", summed, uniform(3, low=0.1, high=0.9)).reading_values(),
]
