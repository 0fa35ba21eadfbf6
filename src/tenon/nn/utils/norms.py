"""Weight and spectral normalisation under their older keys, such as `weight_g` and `weight_orig`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from tenon.autograd.modes import no_grad
from tenon.core.errors import ArgumentError, OperationError
from tenon.core.hooks import RemovableHandle
from tenon.core.tensor import Tensor
from tenon.nn.convolution import _TransposedConvolution
from tenon.nn.module import Module
from tenon.nn.parameter import Parameter
from tenon.nn.utils.computed import rule_for, set_rule, stored_tensor
from tenon.ops.normalization import normalize
from tenon.ops.norms import norm_except_dim
from tenon.ops.random import randn


def weight_norm(module: Module, name: str = "weight", dim: int | None = 0) -> Any:
    """Split a parameter into a length `<name>_g` for each slice along `dim`, and a direction `<name>_v`.

    With a `dim` of None or -1, the whole tensor has one length. This returns `module`.
    """
    weight = stored_tensor(module, name).detach()
    lengths = slice_norms(weight, dim)
    delattr(module, name)
    module.register_parameter(f"{name}_g", Parameter(lengths))
    module.register_parameter(f"{name}_v", Parameter(weight))
    set_rule(module, name, _WeightNorm(name, dim))
    return module


def spectral_norm(
    module: Module, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> Any:
    """Divide a parameter, kept as `<name>_orig`, by its largest singular value, and return `module`.

    The matrix has a row for each slice along `dim`: by default the axis of the outputs. The singular vectors
    `<name>_u` and `<name>_v` are refined by `n_power_iterations` before each call in training mode.
    """
    weight = stored_tensor(module, name)
    rule = _SpectralNorm(name, PowerIteration.checked(module, n_power_iterations, eps, dim))
    u, v = rule.iteration.start(weight)
    delattr(module, name)
    setattr(module, f"{name}_orig", weight)
    module.register_buffer(f"{name}_u", u)
    module.register_buffer(f"{name}_v", v)
    rule.handle = module.register_forward_pre_hook(rule)
    set_rule(module, name, rule)
    return module


def remove_weight_norm(module: Module, name: str = "weight") -> Any:
    """Undo `weight_norm`, keeping the weight's present value, and return `module`."""
    return _remove(module, name, _WeightNorm)


def remove_spectral_norm(module: Module, name: str = "weight") -> Any:
    """Undo `spectral_norm`, keeping the weight's present value, and return `module`."""
    return _remove(module, name, _SpectralNorm)


def slice_norms(weight: Tensor, dim: int | None) -> Tensor:
    """Return the norm of each slice along `dim`, shaped to broadcast; of the whole if `dim` is None or -1."""
    return norm_except_dim(weight, 2, -1 if dim is None else dim)


@dataclass
class PowerIteration:
    """Estimates a weight's largest singular value, from a pair of vectors that it refines in place."""

    count: int
    eps: float
    dim: int

    @staticmethod
    def checked(module: Module, count: int, eps: float, dim: int | None) -> PowerIteration:
        """Return the iteration for the arguments of `spectral_norm`."""
        if count <= 0:
            raise ArgumentError(f"spectral_norm: n_power_iterations must be positive, but got {count}")
        return PowerIteration(count, eps, int(isinstance(module, _TransposedConvolution)) if dim is None else dim)

    def start(self, weight: Tensor) -> list[Tensor]:
        """Return a random pair of vectors."""
        return [self.unit(randn(size, dtype=weight.dtype)) for size in self._matrix(weight).shape]

    def refine(self, weight: Tensor, left: Tensor, right: Tensor, *, is_left_first: bool = False) -> None:
        """Bring the vectors nearer to the first singular ones."""
        with no_grad():
            matrix = self._matrix(weight)
            halves = [(right, matrix.T, left), (left, matrix, right)]
            for target, factor, source in (halves[::-1] if is_left_first else halves) * self.count:
                target.copy_(self.unit(factor @ source))

    def normalized(self, weight: Tensor, left: Tensor, right: Tensor) -> Tensor:
        """Return `weight` over the estimate. Copies of the vectors let a second call come before `backward`."""
        return weight / (left.clone() @ (self._matrix(weight) @ right.clone()))

    def unit(self, vector: Tensor) -> Tensor:
        """Return `vector` at length 1."""
        return normalize(vector, dim=0, eps=self.eps)

    def _matrix(self, weight: Tensor) -> Tensor:
        return weight.movedim(self.dim, 0).reshape(weight.shape[self.dim], -1)


class _Rule:
    name: str
    suffixes: tuple[str, ...]
    handle: RemovableHandle | None = None

    def parts(self, module: Module) -> list[Tensor]:
        return [getattr(module, self.name + suffix) for suffix in self.suffixes]

    def write(self, module: Module, value: Tensor) -> None:
        raise OperationError(f"{self.name!r} is computed; write to {self.name + self.suffixes[0]!r} and its kin")


@dataclass
class _WeightNorm(_Rule):
    name: str
    dim: int | None
    suffixes = ("_g", "_v")

    def read(self, module: Module) -> Tensor:
        lengths, direction = self.parts(module)
        return direction * (lengths / slice_norms(direction, self.dim))


@dataclass
class _SpectralNorm(_Rule):
    name: str
    iteration: PowerIteration
    suffixes = ("_orig", "_u", "_v")

    def __call__(self, module: Module, args: Any) -> None:
        if module.training:
            self.iteration.refine(*self.parts(module))

    def read(self, module: Module) -> Tensor:
        return self.iteration.normalized(*self.parts(module))


def _remove(module: Module, name: str, kind: type[_WeightNorm | _SpectralNorm]) -> Module:
    if not isinstance(rule := rule_for(module, name), kind):
        raise ArgumentError(f"{name!r} of this {type(module).__name__} has no {kind.__name__[1:]}")
    weight = Parameter(rule.read(module).detach())
    set_rule(module, name, None)
    for suffix in rule.suffixes:
        delattr(module, name + suffix)
    if rule.handle is not None:
        rule.handle.remove()
    module.register_parameter(name, weight)
    return module
