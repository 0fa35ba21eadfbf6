"""Ready-made parametrizations. Each function returns the module that it was given."""

from __future__ import annotations

import functools
from typing import Any

from tenon.core.tensor import Tensor
from tenon.nn.module import Module
from tenon.nn.utils.norms import PowerIteration, slice_norms
from tenon.nn.utils.parametrize import register_parametrization

__all__ = ["spectral_norm", "weight_norm"]

_FIRST_ITERATIONS = 15


def weight_norm(module: Module, name: str = "weight", dim: int | None = 0) -> Any:
    """Do `nn.utils.weight_norm` as a parametrization. The keys that the older function saves can still be loaded."""
    register_parametrization(module, name, _WeightNorm(dim), unsafe=True)
    module.register_load_state_dict_pre_hook(functools.partial(_rename_older_keys, name))
    return module


def spectral_norm(
    module: Module, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> Any:
    """Do `nn.utils.spectral_norm` as a parametrization, which iterates whenever it is read in training mode."""
    iteration = PowerIteration.checked(module, n_power_iterations, eps, dim)
    return register_parametrization(module, name, _SpectralNorm(getattr(module, name), iteration))


class _WeightNorm(Module):
    def __init__(self, dim: int | None) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, lengths: Tensor, direction: Tensor) -> Tensor:
        return direction * (lengths / slice_norms(direction, self.dim))

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return slice_norms(weight, self.dim), weight


class _SpectralNorm(Module):
    def __init__(self, weight: Tensor, iteration: PowerIteration) -> None:
        super().__init__()
        self.iteration = iteration
        if weight.ndim > 1:
            for name, vector in zip(("_u", "_v"), iteration.start(weight), strict=True):
                self.register_buffer(name, vector)
            for _ in range(_FIRST_ITERATIONS):
                iteration.refine(weight, self._u, self._v, is_left_first=True)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.ndim == 1:
            return self.iteration.unit(weight)
        if self.training:
            self.iteration.refine(weight, self._u, self._v, is_left_first=True)
        return self.iteration.normalized(weight, self._u, self._v)

    def right_inverse(self, weight: Tensor) -> Tensor:
        return weight


def _rename_older_keys(name: str, module: Module, state_dict: dict[str, Any], prefix: str, *unused: Any) -> None:
    for number, older in enumerate((f"{prefix}{name}_g", f"{prefix}{name}_v")):
        if older in state_dict:
            state_dict[f"{prefix}parametrizations.{name}.original{number}"] = state_dict.pop(older)
