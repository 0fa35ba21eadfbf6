"""Probability distributions, with PyTorch's names: to draw from, to score values with, and to compare."""

import sys

from tenon.distributions import constraints, transforms, utils
from tenon.distributions.categories import Categorical, Multinomial, OneHotCategorical, OneHotCategoricalStraightThrough
from tenon.distributions.compound import Independent, MixtureSameFamily, TransformedDistribution
from tenon.distributions.constraint_registry import biject_to, transform_to
from tenon.distributions.continuous_bernoulli import ContinuousBernoulli
from tenon.distributions.derived import HalfCauchy, HalfNormal, LogNormal, RelaxedBernoulli, RelaxedOneHotCategorical
from tenon.distributions.distribution import Distribution
from tenon.distributions.gamma_family import Beta, Chi2, Dirichlet, Exponential, Gamma
from tenon.distributions.kl import kl_divergence, register_kl
from tenon.distributions.location_scale import Cauchy, Gumbel, Laplace, Normal, StudentT, Uniform
from tenon.distributions.multivariate import MultivariateNormal
from tenon.distributions.transforms import *  # noqa: F403
from tenon.distributions.trials import Bernoulli, Binomial, Geometric, NegativeBinomial, Poisson

__all__ = [
    "Bernoulli", "Beta", "Binomial", "Categorical", "Cauchy", "Chi2", "ContinuousBernoulli", "Dirichlet",
    "Distribution", "Exponential", "Gamma", "Geometric", "Gumbel", "HalfCauchy", "HalfNormal", "Independent", "Laplace",
    "LogNormal", "MixtureSameFamily", "Multinomial", "MultivariateNormal", "NegativeBinomial", "Normal",
    "OneHotCategorical", "OneHotCategoricalStraightThrough", "Poisson", "RelaxedBernoulli", "RelaxedOneHotCategorical",
    "StudentT", "TransformedDistribution", "Uniform", "biject_to", "constraints", "kl_divergence", "register_kl",
    "transform_to", "utils",
]  # fmt: skip
__all__ += transforms.__all__

# PyTorch has a module for each, and scripts say `from torch.distributions.normal import Normal`.
_MODULES = """bernoulli beta binomial categorical cauchy chi2 dirichlet exponential gamma geometric gumbel half_cauchy
    half_normal independent laplace log_normal mixture_same_family multinomial multivariate_normal
    negative_binomial normal one_hot_categorical poisson relaxed_bernoulli relaxed_categorical
    studentT transformed_distribution uniform"""
for _name in _MODULES.split():
    globals()[_name] = sys.modules[f"{__name__}.{_name}"] = sys.modules[__name__]
