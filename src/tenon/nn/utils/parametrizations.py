"""Ready-made parametrizations. Each function returns the module that it was given."""

from __future__ import annotations

import functools
from typing import Any

from tenon.core.errors import ArgumentError, UnsupportedError
from tenon.core.tensor import Tensor
from tenon.nn.module import Module
from tenon.nn.utils.norms import PowerIteration, slice_norms
from tenon.nn.utils.parametrize import register_parametrization
from tenon.ops.creation import eye
from tenon.ops.linalg.orthogonal import householder_product, linalg_qr
from tenon.ops.linalg.solvers import solve
from tenon.ops.random import randn
from tenon.ops.rearranging import cat

__all__ = ["orthogonal", "spectral_norm", "weight_norm"]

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


def orthogonal(
    module: Module, name: str = "weight", orthogonal_map: str | None = None, *, use_trivialization: bool = True
) -> Any:
    """Keep the rows or the columns of a matrix, whichever are fewer, orthonormal.

    `orthogonal_map` is `"matrix_exp"`, the default if it is square or complex, `"cayley"` or `"householder"`. With
    `use_trivialization`, the map's result is applied to a stored base, which starts as the weight made orthogonal.
    """
    weight = getattr(module, name, None)
    if not isinstance(weight, Tensor) or weight.ndim < 2:
        raise ArgumentError(f"orthogonal: this {type(module).__name__} has no matrix called {name!r}")
    is_complex = weight.dtype.is_complex
    kind = orthogonal_map or ("matrix_exp" if is_complex or weight.shape[-2] == weight.shape[-1] else "householder")
    if kind not in (kinds := ("matrix_exp", "cayley", "householder")[: 3 - is_complex]):
        raise ArgumentError(f"orthogonal: for {weight.dtype}, orthogonal_map must be one of {kinds}, not {kind!r}")
    return register_parametrization(module, name, _Orthogonal(kind, use_trivialization), unsafe=True)


class _Orthogonal(Module):
    def __init__(self, kind: str, has_base: bool) -> None:
        super().__init__()
        self.kind, self.has_base = kind, has_base
        self.register_buffer("base", None)

    def forward(self, x: Tensor) -> Tensor:
        rows, columns = x.shape[-2:]
        if rows < columns:
            return self.forward(x.mT).mT
        if self.kind == "householder":
            below = x.tril(-1)
            q = householder_product(below, 2 / (1 + (below * below).sum(-2)))
            q = q * x.diagonal(0, -2, -1).detach().sign().unsqueeze(-2)  # The diagonal holds only the columns' signs.
        else:
            lower = cat([x.tril(), x.new_zeros(*x.shape[:-1], rows - columns)], -1)
            skew, one = lower - lower.mT.conj(), eye(rows, dtype=x.dtype)
            q = solve(one - skew / 2, one + skew / 2) if self.kind == "cayley" else skew.matrix_exp()
        return self.base @ q[..., :columns] if self.has_base else q[..., :columns]

    def right_inverse(self, q: Tensor) -> Tensor:
        rows, columns = q.shape[-2:]
        if rows < columns:
            return self.right_inverse(q.mT).mT
        if self.has_base:
            base, r = linalg_qr(cat([q, randn(*q.shape[:-1], rows - columns, dtype=q.dtype)], -1))
            self.base = base * _signs(r).unsqueeze(-2)
            return q.new_zeros(q.shape) - eye(rows, columns, dtype=q.dtype)  # Every map takes this to the identity.
        if self.kind != "householder":
            raise UnsupportedError(f"the {self.kind} map cannot be inverted without use_trivialization")
        packed, scales = q.geqrf()
        signs = _signs(packed) * (1 - 2 * (scales == 0))  # LAPACK skips a reflection that `forward` makes.
        return packed.tril(-1) + eye(rows, columns, dtype=q.dtype) * signs.unsqueeze(-2)


def _signs(triangle: Tensor) -> Tensor:
    return 1 - 2 * (triangle.diagonal(0, -2, -1).real < 0)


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
