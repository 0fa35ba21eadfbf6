"""Probability densities. Each element of the parameters has a row of samples, along the last axis of `sample`."""

from __future__ import annotations

import math
from collections.abc import Callable

from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_same_shape, expect_shape, ops
from tenon.mx.operators.sampling import declare
from tenon.mx.registry import mxnet_operator


def _uniform(x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    return ops.expand(-ops.log(high - low), x.shape)  # As in MXNet, even for a sample outside the range.


def _normal(x: Tensor, mu: Tensor, sigma: Tensor) -> Tensor:
    return -0.5 * ops.square((x - mu) / sigma) - ops.log(sigma * math.sqrt(math.tau))


def _gamma(x: Tensor, alpha: Tensor, beta: Tensor) -> Tensor:
    """Here `beta` is a rate, though the sampler's is a scale."""
    return alpha * ops.log(beta) - ops.lgamma(alpha) + (alpha - 1) * ops.log(x) - beta * x


def _exponential(x: Tensor, lam: Tensor) -> Tensor:
    return ops.log(lam) - lam * x


def _poisson(x: Tensor, lam: Tensor) -> Tensor:
    count = x.detach()
    return count * ops.log(lam) - lam - ops.lgamma(count + 1)


def _negative_binomial(x: Tensor, k: Tensor, p: Tensor) -> Tensor:
    count = x.detach()
    orders = ops.lgamma(count + k) - ops.lgamma(count + 1) - ops.lgamma(k)
    return orders + k * ops.log(p) + count * ops.log1p(-p)


def _generalized_negative_binomial(x: Tensor, mu: Tensor, alpha: Tensor) -> Tensor:
    return _negative_binomial(x, 1 / alpha, 1 / (1 + mu * alpha))


def _register(name: str, log_density: Callable[..., Tensor], *parameters: str) -> None:
    def body(sample: Tensor, *inputs: Tensor, is_log: bool) -> Tensor:
        given = expect_same_shape(**dict(zip(parameters, inputs, strict=True)))
        if sample.shape != given[0].shape:
            sample = expect_shape("sample", sample, (*given[0].shape, sample.shape[-1]))
            given = [ops.unsqueeze(x, -1) for x in given]
        logs = log_density(sample, *given)
        return logs if is_log else ops.exp(logs)

    doc = f"Return the {name.replace('_', ' ')} density of each sample, or with `is_log` its logarithm."
    declare(body, doc, ["sample", *parameters], {"is_log": (bool, False)})
    mxnet_operator(f"_random_pdf_{name}", f"random_pdf_{name}", keeps_shape=True)(body)


_register("uniform", _uniform, "low", "high")
_register("normal", _normal, "mu", "sigma")
_register("gamma", _gamma, "alpha", "beta")
_register("exponential", _exponential, "lam")
_register("poisson", _poisson, "lam")
_register("negative_binomial", _negative_binomial, "k", "p")
_register("generalized_negative_binomial", _generalized_negative_binomial, "mu", "alpha")


@mxnet_operator("_random_pdf_dirichlet", "random_pdf_dirichlet")
def dirichlet(sample: Tensor, alpha: Tensor, *, is_log: bool = False) -> Tensor:
    """Return the Dirichlet density of each vector in the last axis, or with `is_log` its logarithm."""
    if sample.shape != alpha.shape:
        sample = expect_shape("sample", sample, (*alpha.shape[:-1], *sample.shape[-2:-1], alpha.shape[-1]))
        alpha = ops.unsqueeze(alpha, -2)
    logs = ops.sum((alpha - 1) * ops.log(sample) - ops.lgamma(alpha), -1) + ops.lgamma(ops.sum(alpha, -1))
    return logs if is_log else ops.exp(logs)
