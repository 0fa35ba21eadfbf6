"""Sparse tensors in COO, CSR and CSC layouts, under the names of `torch.sparse`, and their exchange with SciPy."""

from tenon.sparse import attributes, writes  # noqa: F401  They attach methods and declare rules.
from tenon.sparse.creation import check_sparse_tensor_invariants
from tenon.sparse.interchange import from_scipy, to_scipy
from tenon.sparse.products import addmm, mm, sampled_addmm
from tenon.sparse.reduction import log_softmax, softmax, sum

__all__ = [
    "addmm",
    "check_sparse_tensor_invariants",
    "from_scipy",
    "log_softmax",
    "mm",
    "sampled_addmm",
    "softmax",
    "sum",
    "to_scipy",
]
