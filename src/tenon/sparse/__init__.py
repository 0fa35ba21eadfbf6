"""Sparse tensors in COO, CSR and CSC layouts, under the names of `torch.sparse`, and their exchange with SciPy."""

from tenon.core import dtypes
from tenon.sparse import attributes, writes  # noqa: F401  They attach methods and declare rules.
from tenon.sparse.creation import TypedConstructor, check_sparse_tensor_invariants
from tenon.sparse.interchange import from_scipy, to_scipy
from tenon.sparse.products import addmm, mm, sampled_addmm
from tenon.sparse.reduction import log_softmax, softmax, sum

FloatTensor, DoubleTensor = TypedConstructor(dtypes.float32), TypedConstructor(dtypes.float64)
IntTensor, LongTensor = TypedConstructor(dtypes.int32), TypedConstructor(dtypes.int64)

__all__ = [
    "DoubleTensor",
    "FloatTensor",
    "IntTensor",
    "LongTensor",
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
