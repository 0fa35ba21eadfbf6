"""Random and quasi-random numbers."""

from __future__ import annotations

from typing import Any

from tenon.aten.vocabulary import aten, same
from tenon.core.errors import ShapeError
from tenon.core.tensor import Tensor
from tenon.ops import random, sampling, sobol
from tenon.prims.creation import copy
from tenon.prims.sampling import GammaSlope

same("bernoulli", "binomial", "multinomial", "normal", "poisson", "randperm")
same("rand", "rand_like", "randint", "randint_like", "randn", "randn_like")
same("bernoulli_", "cauchy_", "exponential_", "geometric_", "log_normal_", "normal_", "random_", "uniform_")
aten(name="_standard_gamma", exposed=True)(sampling.standard_gamma)


def _declare_plain_form(name: str, overwrite: Any) -> None:
    def draw(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return overwrite(copy(self.detach()), *args, **kwargs)

    draw.__doc__ = f"Return what `{name}_` would write."
    aten(name=name)(draw)


for _name in ("cauchy", "exponential", "geometric", "log_normal"):
    _declare_plain_form(_name, getattr(sampling, f"{_name}_"))
_declare_plain_form("random", random.random_)
_declare_plain_form("uniform", random.uniform_)


@aten(exposed=True)
def _standard_gamma_grad(self: Tensor, output: Tensor) -> Tensor:
    """Return the slope of a draw of `_standard_gamma` against its shape."""
    return GammaSlope()(self, output)


@aten(in_place=True, exposed=True)
def _sobol_engine_initialize_state(self: Tensor, dimension: int) -> Tensor:
    """Return the direction numbers of Sobol's sequence."""
    return sobol.directions(_rows(self, dimension))


@aten(in_place=True, exposed=True)
def _sobol_engine_scramble(self: Tensor, ltm: Tensor, dimension: int) -> Tensor:
    """Return the direction numbers, scrambled by the lower triangular matrices `ltm`."""
    _rows(self, dimension)
    return sobol.scrambled(self, ltm)


@aten(in_place=True, exposed=True)
def _sobol_engine_ff(self: Tensor, n: int, sobolstate: Tensor, dimension: int, num_generated: int) -> Tensor:
    """Return the point `n` steps on from this one."""
    _rows(sobolstate, _rows(self, dimension))
    return sobol.advanced(self, sobolstate, num_generated, n)


def _rows(x: Tensor, dimension: int) -> int:
    if x._spec.shape[:1] != (dimension,):
        raise ShapeError(f"dimension is {dimension}, but the state is {x._spec.shape}")
    return dimension
