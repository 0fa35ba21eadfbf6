"""Checks gradients against finite differences. A complex number counts as two real ones."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tenon.autograd.engine import grad
from tenon.autograd.modes import enable_grad
from tenon.core import dtypes
from tenon.core.errors import ArgumentError, GradientError, UnsupportedError
from tenon.core.tensor import Tensor, from_array


class GradcheckError(GradientError):
    """A gradient differs from the finite difference."""


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_forward_ad: bool = False,
    fast_mode: bool = False,
) -> bool:
    """Return True if the whole Jacobian of `func(*inputs)` matches central differences. Otherwise raise, or give False.

    The inputs that require grad should be of double precision. Two backward passes must agree within `nondet_tol`.
    `fast_mode` gets this same full check. Tenon's tape itself sees to missing gradients, dtypes and batches, so those
    three checks cannot fail.
    """
    if check_forward_ad:
        raise UnsupportedError("gradcheck: Tenon has no forward mode")
    arguments = _as_tuple(inputs)
    xs = [x for x in arguments if isinstance(x, Tensor) and x.requires_grad]
    if not xs:
        raise ArgumentError("gradcheck: at least one input must require grad")
    if any(x.dtype not in (dtypes.float64, dtypes.complex128) for x in xs):
        warnings.warn("gradcheck: an input is not of double precision, so the check will likely fail", stacklevel=2)

    def outputs() -> list[Tensor]:
        with enable_grad():
            return [y for y in _as_tuple(func(*arguments)) if isinstance(y, Tensor) and _is_inexact(y)]

    ys = outputs()
    # Beside differentiable outputs, one without a history was meant to have none. Alone, it is a mistake to find.
    checked = [n for n, y in enumerate(ys) if y.requires_grad] or range(len(ys))
    for position, x in enumerate(xs):
        estimates = _differences(outputs, x, eps)
        for n in checked if x.numel() else ():
            estimate, found, again = estimates[n], _jacobian(ys[n], x), _jacobian(ys[n], x)
            if not np.allclose(found, estimate, rtol, atol):
                fault = f"Jacobian mismatch for output {n} with respect to input {position}"
                fault += f"\nnumerical:\n{estimate}\nanalytical:\n{found}"
            elif not np.allclose(found, again, 0, nondet_tol):
                fault = f"two backward passes from output {n} differ by more than nondet_tol={nondet_tol}"
            else:
                continue
            if raise_exception:
                raise GradcheckError(fault)
            return False
    return True


def gradgradcheck(
    func: Callable[..., Any],
    inputs: Any,
    grad_outputs: Any = None,
    *,
    gen_non_contig_grad_outputs: bool = False,
    check_fwd_over_rev: bool = False,
    **options: Any,
) -> bool:
    """Run `gradcheck`, with its `options`, on the backward pass of `func`. `grad_outputs` are random by default."""
    arguments = _as_tuple(inputs)

    def outputs() -> list[Tensor]:
        with enable_grad():
            return [y for y in _as_tuple(func(*arguments)) if isinstance(y, Tensor) and y.requires_grad]

    def backward(*everything: Any) -> tuple[Any, ...]:
        xs = [x for x in arguments if isinstance(x, Tensor) and x.requires_grad]
        return grad(outputs(), xs, everything[len(arguments) :], create_graph=True, allow_unused=True)

    if grad_outputs is None:
        random = np.random.default_rng(0)
        grad_outputs = [_random_like(y, random, gen_non_contig_grad_outputs) for y in outputs()]
    return gradcheck(backward, (*arguments, *_as_tuple(grad_outputs)), check_forward_ad=check_fwd_over_rev, **options)


def _differences(outputs: Callable[[], list[Tensor]], x: Tensor, eps: float) -> list[np.ndarray]:
    """Return each output's estimated Jacobian. `x` is nudged where it lies, since `func` may reach it another way."""
    values, columns = x.detach().numpy(), []
    if any(stride == 0 and size > 1 for stride, size in zip(values.strides, values.shape, strict=True)):
        raise GradientError("gradcheck: the elements of an expanded input cannot be changed one by one; clone() it")
    for index, unit in _directions(x):
        original, sides = values[index].copy(), []
        try:
            for sign in (1, -1):
                values[index] = original + sign * eps * unit
                sides.append(list(map(_reals, outputs())))
        finally:
            values[index] = original
        with np.errstate(all="ignore"):
            columns.append([(above - below) / (2 * eps) for above, below in zip(*sides, strict=True)])
    return [np.stack(parts, axis=1) for parts in zip(*columns, strict=True)]


def _jacobian(y: Tensor, x: Tensor) -> np.ndarray:
    rows = np.zeros((_reals(y).size, _reals(x).size))
    for row, (index, unit) in zip(rows, _directions(y) if y.requires_grad else (), strict=False):
        seed = np.zeros(y.shape, y.dtype._numpy)
        seed[index] = unit
        (found,) = grad(y, x, from_array(seed), retain_graph=True, materialize_grads=True)
        row[:] = _reals(found)
    return rows


def _directions(x: Tensor) -> Iterator[tuple[tuple[int, ...], complex]]:
    return ((index, unit) for index in np.ndindex(*x.shape) for unit in ((1, 1j) if x.dtype.is_complex else (1,)))


def _reals(x: Tensor) -> np.ndarray:
    wide = np.complex128 if x.dtype.is_complex else np.float64
    return np.array(x._array("gradcheck"), wide).ravel().view(np.float64)


def _random_like(y: Tensor, random: np.random.Generator, has_gaps: bool) -> Tensor:
    real, imag = random.uniform(-1, 1, (2, *y.shape, 1 + has_gaps))
    return from_array(
        (real + 1j * imag if y.dtype.is_complex else real).astype(y.dtype._numpy)[..., 0]
    ).requires_grad_()


def _is_inexact(x: Tensor) -> bool:
    return x.dtype.is_floating_point or x.dtype.is_complex


def _as_tuple(values: Any) -> Sequence[Any]:
    return tuple(values) if isinstance(values, tuple | list) else (values,)
