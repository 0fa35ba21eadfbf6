"""Products, decompositions and solvers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenon.aten.vocabulary import aten, same
from tenon.core.dispatch import Call
from tenon.core.errors import ShapeError
from tenon.core.tensor import Tensor
from tenon.ops import contractions, reduction
from tenon.ops.linalg import factorizations
from tenon.ops.linear import linear
from tenon.ops.registry import OPERATORS
from tenon.prims.creation import full
from tenon.prims.matmul import Linear

_NAMED_OUTPUTS = {
    "geqrf": ["a", "tau"],
    "linalg_cholesky_ex": ["L", "info"],
    "linalg_eig": ["eigenvalues", "eigenvectors"],
    "linalg_eigh": ["eigvals", "eigvecs"],
    "linalg_inv_ex": ["inverse", "info"],
    "linalg_ldl_factor": ["LD", "pivots"],
    "linalg_ldl_factor_ex": ["LD", "pivots", "info"],
    "linalg_lstsq": ["solution", "residuals", "rank", "singular_values"],
    "linalg_lu": ["P", "L", "U"],
    "linalg_lu_factor": ["LU", "pivots"],
    "linalg_lu_factor_ex": ["LU", "pivots", "info"],
    "linalg_qr": ["Q", "R"],
    "linalg_slogdet": ["sign", "logabsdet"],
    "linalg_solve_ex": ["result", "info"],
    "linalg_svd": ["U", "S", "Vh"],
    "lu_unpack": ["P", "L", "U"],
    "qr": ["Q", "R"],
    "svd": ["U", "S", "V"],
    "triangular_solve": ["X", "M"],
}
_LINALG = {name.replace(".", "_") for name in OPERATORS if name.startswith("linalg.")}

for _name, _outputs in _NAMED_OUTPUTS.items():
    same(_name, out=_outputs)
same(*sorted(_LINALG - _NAMED_OUTPUTS.keys()))
same("addbmm", "addmm", "addmv", "addr", "baddbmm", "bilinear", "bmm", "chain_matmul", "cross", "ger", "linear", "mm")
same("cholesky", "cholesky_inverse", "cholesky_solve", "inverse", "lu_solve", "orgqr", "ormqr", "pinverse")
same("frobenius_norm", "matrix_power", "nuclear_norm")


@aten(out=True, exact=True)
def tensordot(input: Tensor, other: Tensor, dims_self: Sequence[int], dims_other: Sequence[int]) -> Tensor:
    """Multiply, and sum over `dims_self` of `input` paired with `dims_other` of `other`."""
    return contractions.tensordot(input, other, (dims_self, dims_other))


@aten(out=True, exact=True)
def _cholesky_solve_helper(input: Tensor, A: Tensor, upper: bool) -> Tensor:
    """Return `cholesky_solve`."""
    return factorizations.cholesky_solve(input, A, upper)


@aten(out=True, exact=True, exposed=True)
def _compute_linear_combination(input: Tensor, coefficients: Tensor) -> Tensor:
    """Return, for each row of `coefficients`, the sum of the slices of `input` that it weights."""
    if coefficients.ndim != 2 or input.shape[:1] != coefficients.shape[1:]:
        raise ShapeError(f"coefficients {coefficients._spec.shape} need a column for each slice of {input._spec.shape}")
    return contractions.tensordot(coefficients.to(input.dtype), input, 1)


@aten(exposed=True)
def _lu_with_info(input: Tensor, pivot: bool = True, check_errors: bool = True) -> Any:
    """Return `linalg.lu_factor_ex`. As in PyTorch, a singular matrix shows in `info` whatever `check_errors` says."""
    return factorizations.lu_factor_ex(input, pivot=pivot)


@aten(out=True, exact=True)
def mkldnn_linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `linear`."""
    return linear(input, weight, bias)


@aten(out=["out0", "out1"], exact=True, exposed=True)
def mkldnn_linear_backward_weights(grad_output: Tensor, input: Tensor, weight: Tensor, bias_defined: bool) -> Any:
    """Return the gradients of the weight and the bias of `linear`. The second is empty unless `bias_defined`."""
    if weight.ndim != 2 or input.ndim == 0 or grad_output._spec != Linear().shape(input._spec, weight._spec):
        raise ShapeError(f"grad_output {grad_output._spec.shape} is not like linear's result for {input._spec.shape}")
    _, weight_grad = Linear().gradient(grad_output, Call((input, weight), None, (False, True)))
    if not bias_defined:
        return weight_grad, full((0,), 0, weight.dtype)
    return weight_grad, reduction.sum(grad_output[None], tuple(range(grad_output.ndim)))
