"""Optimizer updates. Each writes its states in place and returns the new weight, for `out=weight` to store.

The gradient is multiplied by `rescale_grad`, and kept within `clip_gradient` unless that is negative. An `mp_` form
does its arithmetic on `weight32`, a float32 copy of the weight. `lazy_update` concerns sparse gradients: see `mx.lazy`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tenon.autograd.modes import no_grad
from tenon.core import dtypes
from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_same_shape, expect_shape, ops, overwrite
from tenon.mx.base import MXNetError, numeric_types
from tenon.mx.registry import front_end, mxnet_operator
from tenon.prims import clipped_updates as rules
from tenon.prims.arithmetic import where
from tenon.prims.pointwise import cast
from tenon.prims.views import reshape


def run_update(
    update: rules.ClippedUpdate, weight: Tensor, grad: Tensor, numbers: Sequence[Any], **state: Tensor
) -> Tensor:
    """Return the new weight and write the new `state`. `numbers` start with the scale, the limit and the decay."""
    weight, grad, *states = expect_same_shape(weight=weight, grad=grad, **state)
    if not weight.dtype.is_floating_point:
        raise MXNetError(f"weight must be of a floating type, but is {weight.dtype._numpy}")
    dtype, (scale, limit, *rest) = dtypes.widened(weight.dtype), numbers
    with no_grad():
        moved, *results = update(weight, grad, *[cast(x, dtype) for x in (scale, _bound(limit), *rest)], *states)
    for target, result in zip(states, results, strict=True):
        overwrite(target, result)
    return moved


def _bound(limit: float) -> float:
    return math.inf if limit < 0 else limit


def _through_master(weight: Tensor, weight32: Tensor, moved: Tensor) -> Tensor:
    expect_shape("weight", weight, moved.shape)
    overwrite(weight32, moved)
    return cast(moved, weight.dtype)


def adam_numbers(beta1: float, beta2: float, epsilon: float) -> tuple[float, ...]:
    """Return the settings with which the rules of Adam's family end."""
    return 1 - beta1, beta2, 1 - beta2, epsilon


@mxnet_operator("sgd_update")
def sgd_update(
    weight: Tensor,
    grad: Tensor,
    *,
    lr: float,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    lazy_update: bool = True,
) -> Tensor:
    """Return `weight - lr * (grad + wd * weight)`."""
    return run_update(rules.DESCENT, weight, grad, (rescale_grad, clip_gradient, wd, lr))


@mxnet_operator("sgd_mom_update", auxiliary=["mom"])
def sgd_mom_update(
    weight: Tensor,
    grad: Tensor,
    mom: Tensor,
    *,
    lr: float,
    momentum: float = 0,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    lazy_update: bool = True,
) -> Tensor:
    """Set `mom` to `momentum * mom - lr * (grad + wd * weight)`, and return `weight + mom`."""
    return run_update(rules.MOMENTUM, weight, grad, (rescale_grad, clip_gradient, wd, lr, momentum), mom=mom)


@mxnet_operator("nag_mom_update", auxiliary=["mom"])
def nag_mom_update(
    weight: Tensor,
    grad: Tensor,
    mom: Tensor,
    *,
    lr: float,
    momentum: float = 0,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
) -> Tensor:
    """Do `sgd_mom_update`, but move by the velocity that the same gradient would give a step later."""
    return run_update(rules.NESTEROV, weight, grad, (rescale_grad, clip_gradient, wd, lr, momentum), mom=mom)


@mxnet_operator("mp_sgd_update", auxiliary=["weight32"], own_dtype=["weight32"])
def mp_sgd_update(
    weight: Tensor,
    grad: Tensor,
    weight32: Tensor,
    *,
    lr: float,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    lazy_update: bool = True,
) -> Tensor:
    """Do `sgd_update` in float32."""
    moved = run_update(rules.DESCENT, weight32, grad, (rescale_grad, clip_gradient, wd, lr))
    return _through_master(weight, weight32, moved)


@mxnet_operator("mp_sgd_mom_update", auxiliary=["mom", "weight32"], own_dtype=["mom", "weight32"])
def mp_sgd_mom_update(
    weight: Tensor,
    grad: Tensor,
    mom: Tensor,
    weight32: Tensor,
    *,
    lr: float,
    momentum: float = 0,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    lazy_update: bool = True,
) -> Tensor:
    """Do `sgd_mom_update` in float32."""
    moved = run_update(rules.MOMENTUM, weight32, grad, (rescale_grad, clip_gradient, wd, lr, momentum), mom=mom)
    return _through_master(weight, weight32, moved)


@mxnet_operator("mp_nag_mom_update", auxiliary=["mom", "weight32"], own_dtype=["mom", "weight32"])
def mp_nag_mom_update(
    weight: Tensor,
    grad: Tensor,
    mom: Tensor,
    weight32: Tensor,
    *,
    lr: float,
    momentum: float = 0,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
) -> Tensor:
    """Do `nag_mom_update` in float32."""
    moved = run_update(rules.NESTEROV, weight32, grad, (rescale_grad, clip_gradient, wd, lr, momentum), mom=mom)
    return _through_master(weight, weight32, moved)


@mxnet_operator("signsgd_update")
def signsgd_update(
    weight: Tensor, grad: Tensor, *, lr: float, wd: float = 0, rescale_grad: float = 1, clip_gradient: float = -1
) -> Tensor:
    """Return `(1 - lr * wd) * weight - lr * sign(grad)`."""
    return run_update(rules.SIGN_DESCENT, weight, grad, (1, -1, lr * wd, lr))


@mxnet_operator("signum_update", auxiliary=["mom"])
def signum_update(
    weight: Tensor,
    grad: Tensor,
    mom: Tensor,
    *,
    lr: float,
    momentum: float = 0,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    wd_lh: float = 0,
) -> Tensor:
    """Move by `lr` times the sign of `mom`, the running mean of `-grad`. `wd_lh` is a decay that bypasses it."""
    numbers = rescale_grad, clip_gradient, wd, lr, 1 - lr * wd_lh, 1 - momentum
    return run_update(rules.SIGNUM, weight, grad, numbers, mom=mom)


@mxnet_operator("adam_update", auxiliary=["mean", "var"])
def adam_update(
    weight: Tensor,
    grad: Tensor,
    mean: Tensor,
    var: Tensor,
    *,
    lr: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    lazy_update: bool = True,
) -> Tensor:
    """Return `weight - lr * mean / (sqrt(var) + epsilon)`. Any correction of bias belongs in `lr`."""
    numbers = rescale_grad, clip_gradient, wd, lr, 1, *adam_numbers(beta1, beta2, epsilon)
    return run_update(rules.ADAM, weight, grad, numbers, mean=mean, var=var)


@mxnet_operator("_sparse_adagrad_update", auxiliary=["history"])
def adagrad_update(
    weight: Tensor,
    grad: Tensor,
    history: Tensor,
    *,
    lr: float,
    epsilon: float = 1e-7,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
) -> Tensor:
    """Add `grad ** 2` to `history`, and return `weight - lr * (grad / sqrt(history + epsilon) + wd * weight)`."""
    return run_update(rules.ADAGRAD, weight, grad, (rescale_grad, clip_gradient, lr * wd, lr, epsilon), history=history)


@mxnet_operator("rmsprop_update", auxiliary=["n"])
def rmsprop_update(
    weight: Tensor,
    grad: Tensor,
    n: Tensor,
    *,
    lr: float,
    gamma1: float = 0.95,
    epsilon: float = 1e-8,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    clip_weights: float = -1,
) -> Tensor:
    """Return `weight - lr * grad / sqrt(n + epsilon)`, where `n` is the running mean of `grad ** 2`."""
    numbers = rescale_grad, clip_gradient, wd, lr, gamma1, 1 - gamma1, epsilon, _bound(clip_weights)
    return run_update(rules.RMSPROP, weight, grad, numbers, n=n)


@mxnet_operator("rmspropalex_update", auxiliary=["n", "g", "delta"])
def rmspropalex_update(
    weight: Tensor,
    grad: Tensor,
    n: Tensor,
    g: Tensor,
    delta: Tensor,
    *,
    lr: float,
    gamma1: float = 0.95,
    gamma2: float = 0.9,
    epsilon: float = 1e-8,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    clip_weights: float = -1,
) -> Tensor:
    """Do `rmsprop_update` with the variance about the running mean `g`, and a momentum of `gamma2`."""
    numbers = rescale_grad, clip_gradient, wd, lr, gamma1, 1 - gamma1, epsilon, _bound(clip_weights), gamma2
    return run_update(rules.CENTERED_RMSPROP, weight, grad, numbers, n=n, g=g, delta=delta)


@mxnet_operator("ftrl_update", auxiliary=["z", "n"])
def ftrl_update(
    weight: Tensor,
    grad: Tensor,
    z: Tensor,
    n: Tensor,
    *,
    lr: float,
    lamda1: float = 0.01,
    beta: float = 1,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
) -> Tensor:
    """Follow the regularised leader: the weight is 0 wherever `z` is within `lamda1`."""
    return run_update(rules.FTRL, weight, grad, (rescale_grad, clip_gradient, wd, lr, lamda1, beta), z=z, n=n)


@mxnet_operator("ftml_update", auxiliary=["d", "v", "z"])
def ftml_update(
    weight: Tensor,
    grad: Tensor,
    d: Tensor,
    v: Tensor,
    z: Tensor,
    *,
    lr: float,
    beta1: float = 0.6,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    t: int,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_grad: float = -1,
) -> Tensor:
    """Follow the moving leader, at update number `t`."""
    corrected = lr / _correction(beta1, t), _correction(beta2, t)
    numbers = rescale_grad, clip_grad, wd, *corrected, beta1, 1 - beta1, 1 - beta2, epsilon
    return run_update(rules.FTML, weight, grad, numbers, d=d, v=v, z=z)


def _correction(beta: float, t: int) -> float:
    if t < 1 or beta**t >= 1:
        raise MXNetError(f"t must be at least 1 and each beta below 1, but t is {t} and a beta is {beta}")
    return 1 - beta**t


@mxnet_operator("lamb_update_phase1", auxiliary=["mean", "var"])
def lamb_update_phase1(
    weight: Tensor,
    grad: Tensor,
    mean: Tensor,
    var: Tensor,
    *,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-6,
    t: int,
    bias_correction: bool = True,
    wd: float,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
) -> Tensor:
    """Return LAMB's direction at update number `t`: `mean / (sqrt(var) + epsilon) + wd * weight`."""
    corrections = (1 / _correction(beta1, t), math.sqrt(_correction(beta2, t))) if bias_correction else (1, 1)
    numbers = rescale_grad, clip_gradient, wd, *corrections, *adam_numbers(beta1, beta2, epsilon)
    return run_update(rules.LAMB_DIRECTION, weight, grad, numbers, mean=mean, var=var)


@mxnet_operator("lamb_update_phase2")
def lamb_update_phase2(
    weight: Tensor, g: Tensor, r1: Tensor, r2: Tensor, *, lr: float, lower_bound: float = -1, upper_bound: float = -1
) -> Tensor:
    """Return `weight - lr * r1 / r2 * g`, with `r1` kept within the bounds. If a norm is 0, their ratio counts as 1."""
    r1, r2 = (reshape(expect_shape(name, norm, (1,)), ()) for name, norm in (("r1", r1), ("r2", r2)))
    r1 = ops.clamp(r1, max(lower_bound, 0), _bound(upper_bound))
    return run_update(rules.DESCENT, weight, g, (1, -1, 0, lr * where((r1 == 0) | (r2 == 0), 1, r1 / r2)))


@mxnet_operator("_adamw_update", auxiliary=["mean", "var"], own_dtype=["rescale_grad"], runs_python=True)
def adamw_update(
    weight: Tensor,
    grad: Tensor,
    mean: Tensor,
    var: Tensor,
    rescale_grad: Tensor,
    *,
    lr: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0,
    eta: float,
    clip_gradient: float = -1,
) -> Tensor:
    """Return `weight - eta * (lr * mean / (sqrt(var) + epsilon) + wd * weight)`.

    Nothing changes if `rescale_grad` is 0 or not finite, which is how a loss scaler skips a step.
    """
    scale = expect_shape("rescale_grad", rescale_grad, (1,)).item()
    if scale == 0 or not math.isfinite(scale):
        return weight
    numbers = scale, clip_gradient, eta * wd, eta * lr, 1, *adam_numbers(beta1, beta2, epsilon)
    return run_update(rules.ADAMW, weight, grad, numbers, mean=mean, var=var)


@front_end("contrib.adamw_update")
def contrib_adamw_update(
    nd: Any,
    weight: Any,
    grad: Any,
    mean: Any,
    var: Any,
    rescale_grad: Any,
    lr: float,
    eta: float,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """Do Adam's update with a decay that bypasses the means. `rescale_grad` is a number or an array of one."""
    scale = nd.full((1,), rescale_grad) if isinstance(rescale_grad, numeric_types) else rescale_grad
    settings = dict(zip(("beta1", "beta2", "epsilon", "wd", "clip_gradient", "out", "name"), args, strict=False))
    return nd._internal._adamw_update(weight, grad, mean, var, scale, lr=lr, eta=eta, **settings, **kwargs)
