"""Sparse tensors. A row's dense arguments become sparse on the way in, and sparse results dense on the way out."""

import json
import os
import subprocess

from tests.ops.cases import Case, Named, find, integers, normal, values

# Out of order, with two entries in one place and an empty row.
_ROWS, _COLUMNS = [2, 0, 2, 3, 0, 2], [1, 3, 0, 2, 1, 1]


def made(torch, kind, x):
    """Return entries of the `(4, 4, ...)` tensor `x`: uncoalesced (U), coalesced (C), CSR (R) or CSC (K)."""
    if kind == "D":
        return x
    if kind == "T":  # Another pattern.
        return torch.sparse_coo_tensor([_COLUMNS, _ROWS], x[_COLUMNS, _ROWS], x.shape).coalesce()
    x = torch.sparse_coo_tensor([_ROWS, _COLUMNS], x[_ROWS, _COLUMNS], x.shape)
    return (
        x if kind == "U" else x.coalesce() if kind == "C" else x.to_sparse_csr() if kind == "R" else x.to_sparse_csc()
    )


def shown(torch, result):
    """Return a result's values, and if it is sparse its layout and which entries it has."""
    if not isinstance(result, torch.Tensor) or result.layout is torch.strided:
        return result
    entries = result.detach().to_sparse().coalesce()
    return result.to_dense(), str(result.layout).partition(".")[2], entries.indices().clone()


def on(kinds, name, note, *args, call=None, **kwargs):
    """Return the row that calls `name`, or else `call`, with its first tensors made sparse as `kinds` says."""

    def run(torch, *given, **options):
        sparse = [made(torch, kind, x) for kind, x in zip(kinds, given, strict=False)]
        function = find(torch, name) if call is None else lambda *args, **kwargs: call(torch, *args, **kwargs)
        return shown(torch, function(*sparse, *given[len(kinds) :], **options))

    return Case(name, f"{kinds} {note}".strip(), *args, **kwargs).through(run).reading_values().up_to_order(1, _ONCE)


def constant(*args, **kwargs):
    return on(*args, **kwargs).up_to_order(0, "PyTorch has no gradient for it")


def _old_addmm(torch, x, sparse, dense, **scales):
    """Ask PyTorch 1.1.0, the last to have `s_native_addmm`."""
    sparse = made(torch, "U", sparse)
    program = f"""if True:
        import torch
        sparse = torch.sparse_coo_tensor({sparse._indices().tolist()}, {sparse._values().tolist()}, (4, 4))
        x, dense = torch.tensor({x.tolist()}), torch.tensor({dense.tolist()})
        print(torch.s_native_addmm(x, sparse, dense, **{scales}).tolist())"""
    python = os.path.join(os.environ["TENON_OLD_TORCH"], "1.1.0", "bin", "python")
    return torch.tensor(json.loads(subprocess.check_output([python, "-I", "-c", program])))


def _through_scipy(torch, x):
    return torch.sparse.from_scipy(torch.sparse.to_scipy(x)) if torch.__name__ == "tenon" else x


def _looked_up(torch, weight, indices, **options):
    """Return the sparse gradient of an embedding, or with `mode` of bags."""
    weight = weight.detach().requires_grad_()
    read = torch.nn.functional.embedding_bag if "mode" in options else torch.nn.functional.embedding
    with torch.enable_grad():
        return torch.autograd.grad(read(indices, weight, sparse=True, **options).square().sum(), weight)[0]


def _into(name, *shape):
    """Return a call of ATen's `name` that writes to a sparse `out`."""

    def call(torch, *args):
        return find(torch, name)(*args, out=torch.zeros(shape, layout=torch.sparse_coo))

    return call


def _sum_backward(torch, grad, x, dim):
    return find(torch, "aten._sparse_sum_backward")(grad, x, dim)


def _backward_of(name):
    """Return a call of the gradient of a softmax along the columns."""

    def call(torch, grad, x):
        return getattr(torch, f"_sparse_{name}_backward_data")(grad, getattr(torch.sparse, name)(x, 1), 1, x)

    return call


_SOFTMAXES = ("softmax", "log_softmax")
_ONCE = "PyTorch seldom differentiates a sparse operator twice"
M, H, WIDE, VECTOR = normal(4, 4), normal(4, 4, 3), normal(4, 3), normal(4)
FIXED, FIXED_H, FIXED_WIDE = M.constant(), H.constant(), WIDE.constant()
HOLES = values([0.0, 1.5, 0.0], [0.0, 0.0, 0.0], [2.0, 0.0, -1.0])
INDICES, EDGES, MINOR = values([1, 0, 1], [2, 1, 2]), values(0, 1, 1, 3), values(2, 0, 1)

CASES = [
    on("", "sparse_coo_tensor", "repeats add up", INDICES, normal(3), (2, 4)),
    on("", "sparse_coo_tensor", "hybrid, with the least size", INDICES, normal(3, 2)),
    on("", "sparse_coo_tensor", "size alone", size=(2, 3), dtype=Named("int32")),
    on("", "aten.sparse_coo_tensor", "with a size", INDICES, normal(3), [2, 4]),
    constant("", "sparse_csr_tensor", "an empty row", EDGES, MINOR, normal(3), (3, 5)),
    constant("", "sparse_csc_tensor", "the least size", EDGES, MINOR, normal(3)),
    constant("", "sparse_compressed_tensor", "hybrid", EDGES, MINOR, normal(3, 2), layout=Named("sparse_csr")),
    on("", "zeros", "sparse", 2, 3, layout=Named("sparse_csr")),
    *(on("", name, "dense", HOLES) for name in ("to_sparse", "aten.to_sparse", "to_sparse_coo", "to_sparse_csr")),
    on("", "to_sparse_csc", "dense", HOLES),
    on("", "to_sparse", "hybrid", HOLES, 1),
    on("K", "to_sparse_csr", "", M),
    on("R", "to_sparse", "", M),
    *(on(kind, name, "", H if kind == "U" else M) for kind in "UR" for name in ("to_dense", "aten.to_dense")),
    on("U", "coalesce", "", H),
    on("U", "aten.coalesce", "", M),
    on("C", "indices", "", M),
    on("C", "values", "", H),
    on("R", "values", "", M),
    *(on("R", name, "", M) for name in ("crow_indices", "col_indices")),
    *(on("K", name, "", M) for name in ("ccol_indices", "row_indices")),
    on("DC", "sparse_mask", "", H, FIXED_H),
    constant("TC", "aten.sparse_mask", "", M, M),
    constant("DU", "aten.to_dense_backward", "", M, M),
    constant("R", "sparse.from_scipy", "there and back", FIXED, call=_through_scipy),
    constant("U", "sparse.to_scipy", "there and back", FIXED, call=_through_scipy),
    *(constant("U", f"{at}sparse_resize_", "grows", FIXED_H, [5, 6, 3], 2, 1) for at in ("", "aten.")),
    *(constant("U", f"{at}sparse_resize_and_clear_", "", FIXED, [5, 6, 2], 1, 2) for at in ("", "aten.")),
    constant("TU", "aten.copy_sparse_to_sparse_", "", FIXED, FIXED),
    *(on(kinds, "add", "", M, M, alpha=2) for kinds in ("UT", "CT", "DU", "DR")),
    constant("RR", "add", "", M, M),
    on("UT", "sub", "hybrid", H, H),
    constant("DU", "Tensor.add_", "", FIXED, FIXED, alpha=-2),
    constant("UT", "Tensor.add_", "", FIXED, FIXED),
    constant("U", "Tensor.mul_", "", FIXED, 3),
    constant("R", "Tensor.zero_", "", FIXED),
    *(on(kinds, "mul", "", M, M) for kinds in ("CT", "CD", "DU")),
    constant("UD", "mul", "by a row", M, VECTOR),
    on("U", "mul", "by a number", H, 2.5),
    on("U", "div", "by a number", M, 4),
    constant("U", "floor_divide", "of the sum of repeats", integers(4, 4), 3),
    constant("U", "pow", "of the sum of repeats", M, 2),
    *(constant(kind, name, "", M) for kind in "UR" for name in ("neg", "abs", "relu", "tanh", "isnan")),
    on("U", "double", "", M),
    *(on(kind + "D", name, "", M, WIDE) for kind in "UR" for name in ("mm", "matmul", "sparse.mm")),
    on("UD", "spmm", "", M, WIDE),
    constant("", "sparse.FloatTensor", "", INDICES, normal(3), (2, 4)),
    constant("U", "tensor", "copies", FIXED, dtype=Named("float64")),
    constant("KD", "mm", "", M, WIDE),
    constant("UD", "mm", "integers", integers(4, 4), integers(4, 2)),
    on("UD", "mm", "complex", normal(4, 4, dtype="complex64"), normal(4, 2, dtype="complex64")),
    on("DU", "matmul", "dense on the left", normal(3, 4), M),
    on("UD", "mv", "", M, VECTOR),
    on("UD", "linear", "", M, normal(3, 4), normal(3)),
    on("UT", "sparse.mm", "both sparse", M, M),
    constant("RR", "matmul", "both sparse", M, M),
    *(on("RD", "sparse.mm", reduce, M, WIDE, reduce) for reduce in ("mean", "amax")),
    *(
        on("DUD", name, "", WIDE, M, WIDE, beta=0.5, alpha=2)
        for name in ("addmm", "sparse.addmm", "aten._sparse_addmm")
    ),
    on("DUD", "aten.s_native_addmm", "", FIXED_WIDE, FIXED, FIXED_WIDE, beta=0.5, alpha=2).like(_old_addmm),
    on("RDD", "sparse.sampled_addmm", "", FIXED, WIDE, normal(3, 4), beta=0.5, alpha=2),
    *(constant("UD", name, "", FIXED, FIXED_WIDE) for name in ("hspmm", "aten.hspmm", "smm")),
    constant("UD", "hspmm", "out", FIXED, FIXED_WIDE, call=_into("hspmm", 1, 1)),
    *(constant("TUD", name, "", FIXED, FIXED, FIXED, beta=2, alpha=3) for name in ("sspaddmm", "aten.sspaddmm")),
    constant("TUD", "sspaddmm", "out", FIXED, FIXED, FIXED, call=_into("sspaddmm", 1, 1)),
    *(on("U", "sparse.sum", f"along {dim}", H, dim) for dim in (None, 0, 2, (1, 2), (0, 1))),
    on("U", "aten._sparse_sum", "", M, [1]),
    on("U", "sum", "", M),
    constant("U", "sum", "along a dimension", M, 0),
    constant("R", "sum", "keepdim", M, 1, True),
    constant(
        "UD", "aten._sparse_sum_backward", "dense", H, normal(3), call=lambda t, x, g: _sum_backward(t, g, x, [0, 1])
    ),
    constant("U", "aten._sparse_sum_backward", "", H, call=lambda t, x: _sum_backward(t, t.sparse.sum(x, 1), x, [1])),
    *(constant("U", name, "", H, 3) for name in ("norm", "aten.native_norm")),
    *(on("U", f"sparse.{name}", f"along {dim}", H, dim) for name in _SOFTMAXES for dim in (0, 1, 2)),
    *(on("U", f"aten._sparse_{name}", "", M, 1) for name in _SOFTMAXES),
    *(constant("CC", f"aten._sparse_{name}_backward_data", "", H, H, call=_backward_of(name)) for name in _SOFTMAXES),
    on("U", "t", "", M),
    constant("R", "t", "", M),
    on("U", "permute", "", H, (1, 0, 2)),
    *(constant("U", "select", f"along {dim}", H, dim, 2) for dim in (0, 1, 2)),
    constant("R", "select", "", M, 0, -2),
    *(constant("U", "index_select", f"along {dim}", H, dim, values(2, 0, 2)) for dim in (1, 2)),
    constant("U", "narrow_copy", "", M, 0, 1, 2),
    constant("U", "unsqueeze", "", H, 1),
    *(constant("UT", "cat", f"along {dim}", H, H, dim, call=lambda t, x, y, dim: t.cat([x, y], dim)) for dim in (1, 2)),
    constant("UD", "bmm", "", M, normal(2, 4, 3), call=lambda t, x, y: t.bmm(t.stack([x, x * 2]), y)),
    constant("", "embedding", "sparse gradient", WIDE, values([3, 1], [1, 0]), padding_idx=0, call=_looked_up),
    constant("", "embedding_bag", "sparse gradient", WIDE, values([3, 1], [1, 1]), mode="mean", call=_looked_up),
    constant("", "aten.embedding_sparse_backward", "", normal(2, 2, 3), values([3, 1], [1, 0]), 5, 0, False),
    constant("", "aten._gather_sparse_backward", "", WIDE, 1, values([2, 2], [0, 1]), normal(2, 2)),
]
