"""Kullback and Leibler's divergence, for the pairs of distributions that have a formula."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from tenon.core.errors import ArgumentError, ArgumentTypeError
from tenon.core.tensor import Tensor
from tenon.distributions.categories import Categorical, OneHotCategorical
from tenon.distributions.compound import Independent, TransformedDistribution
from tenon.distributions.derived import HalfNormal, LogNormal
from tenon.distributions.distribution import Distribution
from tenon.distributions.gamma_family import Beta, Dirichlet, Exponential, Gamma
from tenon.distributions.location_scale import EULER, Cauchy, Gumbel, Laplace, Normal, Uniform
from tenon.distributions.multivariate import MultivariateNormal, _inverted
from tenon.distributions.transforms import Transform
from tenon.distributions.trials import Bernoulli, Binomial, Geometric, Poisson
from tenon.distributions.utils import sum_last
from tenon.ops.arithmetic import xlogy
from tenon.prims.arithmetic import where
from tenon.prims.checks import verify

_Rule = Callable[[Any, Any], Tensor]
_RULES: dict[tuple[type, type], _Rule] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[_Rule], _Rule]:
    """Return a decorator that makes a function the `kl_divergence` of these two classes and their subclasses."""
    if not all(isinstance(each, type) and issubclass(each, Distribution) for each in (type_p, type_q)):
        raise ArgumentTypeError(f"register_kl: expected two subclasses of Distribution, but got {type_p} and {type_q}")

    def register(rule: _Rule) -> _Rule:
        _RULES[type_p, type_q] = rule
        return rule

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """Return the expectation, over draws `x` from `p`, of `p.log_prob(x) - q.log_prob(x)`."""
    for first in type(p).__mro__:
        for second in type(q).__mro__:
            if (first, second) in _RULES:
                return _RULES[first, second](p, q)
    raise NotImplementedError(f"no formula is registered for KL({type(p).__name__} || {type(q).__name__})")


@register_kl(Normal, Normal)
def _normals(p: Normal, q: Normal) -> Tensor:
    ratio, distance = p.scale / q.scale, (p.loc - q.loc) / q.scale
    return (ratio * ratio + distance * distance - 1) / 2 - ratio.log()


@register_kl(Laplace, Normal)
@register_kl(Uniform, Normal)
@register_kl(Gumbel, Normal)
@register_kl(Exponential, Normal)
@register_kl(Gamma, Normal)
@register_kl(Beta, Normal)
def _from_moments(p: Distribution, q: Normal) -> Tensor:
    return q.entropy() - p.entropy() + ((p.variance + (p.mean - q.loc) ** 2) / q.variance - 1) / 2


@register_kl(MultivariateNormal, MultivariateNormal)
def _multivariate_normals(p: MultivariateNormal, q: MultivariateNormal) -> Tensor:
    if p.event_shape != q.event_shape:
        raise ArgumentError(f"kl_divergence: the events are {tuple(p.event_shape)} and {tuple(q.event_shape)}")
    spread = ((_inverted(q._factor) @ p._factor) ** 2).sum((-2, -1))
    return (spread + q._squared_distance(p.loc) - p.event_shape[0]) / 2 + q._log_total() - p._log_total()


@register_kl(Laplace, Laplace)
def _laplaces(p: Laplace, q: Laplace) -> Tensor:
    gap = (p.loc - q.loc).abs()
    return (gap + p.scale * (-gap / p.scale).exp()) / q.scale - (p.scale / q.scale).log() - 1


@register_kl(Cauchy, Cauchy)
def _cauchys(p: Cauchy, q: Cauchy) -> Tensor:
    return (((p.scale + q.scale) ** 2 + (p.loc - q.loc) ** 2) / (4 * p.scale * q.scale)).log()


@register_kl(Gumbel, Gumbel)
def _gumbels(p: Gumbel, q: Gumbel) -> Tensor:
    ratio, distance = p.scale / q.scale, (p.loc - q.loc) / q.scale
    return distance + EULER * (ratio - 1) + ((ratio + 1).lgamma() - distance).exp() - ratio.log() - 1


@register_kl(Uniform, Uniform)
def _uniforms(p: Uniform, q: Uniform) -> Tensor:
    return where((q.low <= p.low) & (p.high <= q.high), q.entropy() - p.entropy(), math.inf)


@register_kl(Exponential, Exponential)
@register_kl(Gamma, Exponential)
def _to_exponential(p: Distribution, q: Exponential) -> Tensor:
    return q.rate * p.mean - q.rate.log() - p.entropy()


@register_kl(Gamma, Gamma)
def _gammas(p: Gamma, q: Gamma) -> Tensor:
    shape, mean_log = q.concentration, p.concentration.digamma() - p.rate.log()
    return shape.lgamma() - shape * q.rate.log() - (shape - 1) * mean_log + q.rate * p.mean - p.entropy()


@register_kl(Dirichlet, Dirichlet)
def _dirichlets(p: Dirichlet, q: Dirichlet) -> Tensor:
    return q._log_total() - p._log_total() + ((p.concentration - q.concentration) * p._mean_log()).sum(-1)


@register_kl(Beta, Beta)
def _betas(p: Beta, q: Beta) -> Tensor:
    return _dirichlets(p._dirichlet, q._dirichlet)


@register_kl(Categorical, Categorical)
@register_kl(OneHotCategorical, OneHotCategorical)
def _categoricals(p: Categorical, q: Categorical) -> Tensor:
    is_possible = p.probs != 0
    terms = p.probs * where(is_possible, p.logits - q.logits, 0)
    return where(is_possible & (q.probs == 0), math.inf, terms).sum(-1)


@register_kl(Bernoulli, Bernoulli)
def _coins(p: Any, q: Any) -> Tensor:
    heads, tails = p.probs, 1 - p.probs
    is_impossible = ((heads != 0) & (q.probs == 0)) | ((tails != 0) & (q.probs == 1))
    return where(is_impossible, math.inf, p._log_chance(heads, tails) - q._log_chance(heads, tails))


@register_kl(Binomial, Binomial)
def _binomials(p: Binomial, q: Binomial) -> Tensor:
    verify(p.total_count >= q.total_count, "kl_divergence: there is no formula where q has more trials than p")
    return where(p.total_count > q.total_count, math.inf, p.total_count * _coins(p, q))


@register_kl(Geometric, Geometric)
def _geometrics(p: Geometric, q: Geometric) -> Tensor:
    return _coins(p, q) / p.probs


@register_kl(Poisson, Poisson)
def _poissons(p: Poisson, q: Poisson) -> Tensor:
    return xlogy(p.rate, p.rate) - xlogy(p.rate, q.rate) + q.rate - p.rate


@register_kl(LogNormal, LogNormal)
@register_kl(HalfNormal, HalfNormal)
def _same_function(p: Any, q: Any) -> Tensor:
    return kl_divergence(p.base_dist, q.base_dist)


@register_kl(TransformedDistribution, TransformedDistribution)
def _transformed(p: TransformedDistribution, q: TransformedDistribution) -> Tensor:
    is_alike = len(p.transforms) == len(q.transforms) and all(map(Transform._is_same, p.transforms, q.transforms))
    if not is_alike or p.event_shape != q.event_shape:
        raise NotImplementedError("kl_divergence: there is a formula only where both have the same transforms")
    return _same_function(p, q)


@register_kl(Independent, Independent)
def _independents(p: Independent, q: Independent) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise NotImplementedError("kl_divergence: there is a formula only where both reinterpret as many dimensions")
    return sum_last(_same_function(p, q), p.reinterpreted_batch_ndims)
