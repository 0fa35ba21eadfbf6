"""Linear algebra on matrices and batches of them, real or complex, under the names of `torch.linalg`."""

# Lists of names read better as paragraphs than as columns.
# ruff: noqa: I001, RUF022
# fmt: off

from tenon.ops.contractions import linalg_cross as cross, vecdot
from tenon.ops.linalg.factorizations import (
    cholesky_ex, ldl_factor, ldl_factor_ex, ldl_solve, linalg_cholesky as cholesky, linalg_lu as lu,
    linalg_lu_solve as lu_solve, lu_factor, lu_factor_ex,
)
from tenon.ops.linalg.least_squares import lstsq, matrix_rank, pinv
from tenon.ops.linalg.norms import cond, linalg_norm as norm, matrix_norm, vector_norm
from tenon.ops.linalg.orthogonal import householder_product, linalg_qr as qr
from tenon.ops.linalg.patterns import linalg_diagonal as diagonal, linalg_vander as vander
from tenon.ops.linalg.powers import linalg_matrix_exp as matrix_exp, linalg_matrix_power as matrix_power, multi_dot
from tenon.ops.linalg.solvers import (
    inv, inv_ex, linalg_det as det, linalg_slogdet as slogdet, solve, solve_ex, solve_triangular, tensorinv,
    tensorsolve,
)
from tenon.ops.linalg.spectra import eig, eigh, eigvals, eigvalsh, linalg_svd as svd, svdvals
from tenon.ops.products import linalg_matmul as matmul
from tenon.prims.linalg.lapack import LinAlgError

__all__ = [
    "cholesky", "cholesky_ex", "cond", "cross", "det", "diagonal", "eig", "eigh", "eigvals", "eigvalsh",
    "householder_product", "inv", "inv_ex", "ldl_factor", "ldl_factor_ex", "ldl_solve", "LinAlgError", "lstsq", "lu",
    "lu_factor", "lu_factor_ex", "lu_solve", "matmul", "matrix_exp", "matrix_norm", "matrix_power", "matrix_rank",
    "multi_dot", "norm", "pinv", "qr", "slogdet", "solve", "solve_ex", "solve_triangular", "svd", "svdvals",
    "tensorinv", "tensorsolve", "vander", "vecdot", "vector_norm",
]
