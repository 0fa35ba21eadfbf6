"""Derivatives of a function at a point. Inputs and outputs are a tensor or a tuple of them, and results follow suit.

With `strict`, an output that does not depend on an input is an error; otherwise its derivative is zero. With
`create_graph`, the results can be differentiated. Everything is computed by backward passes, so `vectorize` and the
strategies, which in PyTorch choose among ways to the same values, change nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tenon.autograd.engine import grad
from tenon.autograd.modes import enable_grad
from tenon.core.errors import ArgumentError, ArgumentTypeError, GradientError
from tenon.core.tensor import Tensor
from tenon.prims.creation import copy, positions, zeros_like
from tenon.prims.pointwise import cast
from tenon.prims.views import Concat, reshape

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]

Func = Callable[..., Any]


@enable_grad()
def vjp(func: Func, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> tuple[Any, Any]:
    """Return `func(*inputs)`, and `v` times its Jacobian. `v` is like the outputs, and may be left out for a scalar."""
    call = _Call(func, inputs, create_graph, strict)
    products = call.pull_back(call.ys, call.xs, _directions(v, call.ys), create_graph)
    return call.like(call.result, call.ys), call.like(inputs, products)


@enable_grad()
def jvp(func: Func, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> tuple[Any, Any]:
    """Return `func(*inputs)`, and its Jacobian times `v`. `v` is like the inputs, and may be left out for a scalar."""
    call = _Call(func, inputs, create_graph, strict)
    return call.like(call.result, call.ys), call.like(call.result, call.push_forward(call.ys, v))


@enable_grad()
def vhp(func: Func, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> tuple[Any, Any]:
    """Return the scalar `func(*inputs)`, and `v` times its Hessian."""
    call = _Call(func, inputs, create_graph, strict)
    products = call.pull_back(call.gradients(), call.xs, _directions(v, call.xs), create_graph)
    return call.like(call.result, call.ys), call.like(inputs, products)


@enable_grad()
def hvp(func: Func, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> tuple[Any, Any]:
    """Return the scalar `func(*inputs)`, and its Hessian times `v`. Where that is symmetric, `vhp` is quicker."""
    call = _Call(func, inputs, create_graph, strict)
    return call.like(call.result, call.ys), call.like(inputs, call.push_forward(call.gradients(), v))


@enable_grad()
def jacobian(
    func: Func,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """Return the derivative of each output by each input, with the shape of the one and then of the other."""
    _check_strategy(strategy)
    call = _Call(func, inputs, create_graph, strict)
    blocks = tuple(call.like(inputs, call.blocks(y)) for y in call.ys)
    return blocks[0] if isinstance(call.result, Tensor) else blocks


@enable_grad()
def hessian(
    func: Func,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """Return the second derivative of the scalar `func(*inputs)` by each pair of inputs."""
    _check_strategy(outer_jacobian_strategy)
    call = _Call(func, inputs, create_graph, strict)
    blocks = tuple(call.like(inputs, call.blocks(gradient)) for gradient in call.gradients())
    return blocks[0] if isinstance(inputs, Tensor) else blocks


class _Call:
    """One call of a function, on inputs `xs` of its own that require grad, with the outputs `ys`."""

    def __init__(self, func: Func, inputs: Any, create_graph: bool, strict: bool) -> None:
        self._create_graph, self._strict = create_graph, strict
        given = _tensors("the inputs", inputs)
        self.xs = [copy(x) if create_graph and x.requires_grad else x.detach().requires_grad_() for x in given]
        self.result = func(*self.xs)
        self.ys = _tensors("the outputs", self.result)

    def like(self, model: Any, tensors: Sequence[Tensor]) -> Any:
        """Return `tensors` for the caller: one, or a tuple if `model` is."""
        results = tuple(tensor if self._create_graph else tensor.detach() for tensor in tensors)
        return results[0] if isinstance(model, Tensor) else results

    def pull_back(
        self, ys: Sequence[Tensor], xs: Sequence[Tensor], seeds: Sequence[Any], records: bool
    ) -> list[Tensor]:
        live = [(y, seed) for y, seed in zip(ys, seeds, strict=True) if y.requires_grad]
        grads: Sequence[Any] = [None] * len(xs)
        if live:
            grads = grad([y for y, _ in live], xs, [seed for _, seed in live], True, records, allow_unused=True)
        if self._strict and (len(live) < len(ys) or any(each is None for each in grads)):
            raise GradientError("an output or a derivative is independent of an input, which strict=True forbids")
        return [zeros_like(x) if each is None else each for x, each in zip(xs, grads, strict=True)]

    def push_forward(self, ys: Sequence[Tensor], v: Any) -> list[Tensor]:
        """A backward pass is linear in its seeds, so its own gradient by them is the forward derivative."""
        seeds = [zeros_like(y).requires_grad_() for y in ys]
        pulled = self.pull_back(ys, self.xs, seeds, records=True)
        return self.pull_back(pulled, seeds, _directions(v, self.xs), self._create_graph)

    def gradients(self) -> list[Tensor]:
        if not isinstance(self.result, Tensor) or self.result.numel() != 1:
            raise GradientError("a function must return one tensor of one element to have a Hessian")
        return self.pull_back(self.ys, self.xs, [None], records=True)

    def blocks(self, y: Tensor) -> list[Tensor]:
        """Return the Jacobian of `y` by each input."""
        if y.numel() == 0:
            return [zeros_like(y._spec._replace(shape=(*y.shape, *x.shape), dtype=x.dtype)) for x in self.xs]
        index = reshape(positions((y.numel(),), 0), y._spec.shape)
        rows = [self.pull_back([y], self.xs, [cast(index == n, y.dtype)], self._create_graph) for n in range(y.numel())]
        return [
            reshape(Concat(0)(*(reshape(part, (x.numel(),)) for part in parts)), (*y.shape, *x.shape))
            for x, parts in zip(self.xs, zip(*rows, strict=True), strict=True)
        ]


def _tensors(what: str, given: Any) -> Sequence[Tensor]:
    tensors = given if isinstance(given, tuple) else (given,)
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            raise ArgumentTypeError(f"{what} must be a tensor or a tuple of them, but got {type(tensor).__name__}")
    return tensors


def _directions(v: Any, models: Sequence[Tensor]) -> Sequence[Tensor]:
    if v is None:
        if len(models) != 1 or models[0].numel() != 1:
            raise GradientError("v can be left out only where it would be one tensor of one element")
        return [zeros_like(models[0]) + 1]
    shapes, needed = ([tuple(each.shape) for each in tensors] for tensors in (_tensors("v", v), models))
    if shapes != needed:
        raise GradientError(f"v has the shapes {shapes}, but needs {needed}")
    return _tensors("v", v)


def _check_strategy(strategy: str) -> None:
    if strategy not in ("reverse-mode", "forward-mode"):
        raise ArgumentError(f"the strategy must be 'reverse-mode' or 'forward-mode', but got {strategy!r}")
