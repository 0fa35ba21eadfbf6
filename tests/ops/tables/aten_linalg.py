import copy

from tests.ops.cases import Case, Refusal, normal, values
from tests.ops.matrices import definite, dominant, pivots, regular, singular_triples
from tests.ops.old_torch import old
from tests.ops.tables import linalg, products

# These take the same arguments as their public forms, so the first such row of each serves here too.
SAME = """addbmm addmm addmv addr baddbmm bilinear bmm cholesky cholesky_inverse cholesky_solve cross frobenius_norm
geqrf inverse lu_solve lu_unpack matrix_power mm nuclear_norm orgqr ormqr pinverse qr triangular_solve"""
OWN_ROWS = ("linalg.eig", "linalg.eigh", "linalg.svd")


def borrowed():
    rows = {}
    for case in (*linalg.CASES, *products.CASES):
        is_shared = case.name in SAME.split() or (case.name.startswith("linalg.") and case.name not in OWN_ROWS)
        if is_shared and not case.is_refused and case.custom is None and case.name not in rows:
            rows[case.name] = row = copy.copy(case)
            row.name = f"aten.{case.name.replace('.', '_')}"
    return rows.values()


def fixed(make, *shape):
    return make(*shape, dtype="float64").constant()


def retired(name, note, *args, version="1.8.1", **kwargs):
    path = f"ops.aten.{name}" if version == "1.8.1" else name
    return Case(f"aten.{name}", note, *args, **kwargs).like(old(version, path))


def inverting(torch, a, first, second):
    inverse, info = torch.linalg.inv_ex(a)
    first.copy_(info), second.copy_(info)
    return a.copy_(inverse)


def solving(torch, b, a, infos):
    factors, exchanges, info = torch.linalg.lu_factor_ex(a)
    a.copy_(factors), infos.copy_(info)
    return b.copy_(torch.linalg.lu_solve(factors, exchanges, b))


def linear_gradients(torch, grad, x, weight, has_bias):
    found = torch.mkldnn_linear_backward_weights(grad.to_mkldnn(), x.to_mkldnn(), weight, has_bias)
    return tuple(each.to_dense() for each in found)


def without_sign(eigenvalues, vectors):
    return eigenvalues, vectors * vectors[0, 0]


DIAGONAL = values([3.0, 0.0], [0.0, 5.0]).constant()
STATUS = values(7, dtype="int32")

CASES = [
    *borrowed(),
    Case("aten.linalg_eig", "diagonal", DIAGONAL),
    Case("aten.linalg_eigh", "diagonal", DIAGONAL, "U"),
    Case("aten.linalg_svd", "one element", values([2.0]).constant()),
    Case("aten.linalg_svd", "wide", regular(2, 3), False).through(singular_triples("aten.linalg_svd")),
    Case("aten.svd", "without vectors", fixed(regular, 3, 2), True, False),
    Case("aten.chain_matmul", "a list", [normal(2, 1), normal(1, 2)]),
    Case("aten.ger", "ordinary", normal(2), normal(3)),
    Case("aten.linear", "with a bias", normal(2, 3), normal(1, 3), normal(1)),
    Case("aten.tensordot", "ordinary", normal(2, 3), normal(2, 1), [0], [0]),
    Case("aten._cholesky_solve_helper", "upper", fixed(normal, 2, 1), fixed(dominant, 2, 2), True),
    Case("aten._compute_linear_combination", "ordinary", fixed(normal, 2, 3), fixed(normal, 1, 2)),
    Case("aten._lu_with_info", "singular", values([1.0, 1.0], [1.0, 1.0]).constant()),
    Case("aten.mkldnn_linear", "ordinary", normal(2, 3), normal(2, 3), normal(2)).like(
        lambda torch, *args: torch.nn.functional.linear(*args)
    ),
    Case(
        "aten.mkldnn_linear_backward_weights",
        "with a bias",
        *(normal(*shape).constant() for shape in [(2, 1), (2, 3), (1, 3)]),
        True,
    ).like(linear_gradients),
    Case("aten.eig", "a conjugate pair", values([0.0, 1.0], [-2.0, 1.0]).constant(), True)
    .through(lambda library, *args: without_sign(*library.aten.eig(*args)))
    .like(lambda torch, *args: without_sign(*old("1.8.1", "eig")(torch, *args))),
    retired("eig", "values alone", DIAGONAL),
    retired("symeig", "reads the upper triangle", fixed(dominant, 2, 2, 2)),
    retired("symeig", "with vectors", DIAGONAL, True, False),
    retired("solve", "broadcasts", fixed(normal, 2, 2, 1), fixed(regular, 2, 2)),
    Refusal("aten.solve", "singular", fixed(normal, 1, 1), values([0.0], dtype="float64")).like(old("1.8.1", "solve")),
    retired("lstsq", "tall", fixed(normal, 3, 2), fixed(regular, 3, 2)),
    retired("lstsq", "wide", fixed(normal, 2), fixed(regular, 2, 3)),
    retired("matrix_rank", "a tolerance", DIAGONAL, 4.0),
    retired("matrix_rank", "symmetric", DIAGONAL, True),
    retired("pstrf", "upper", fixed(definite, 3, 3), version="1.1.0"),
    retired("pstrf", "lower", fixed(definite, 2, 2), False, version="1.1.0"),
    retired("gels", "tall", fixed(normal, 3, 1), fixed(regular, 3, 2), version="1.1.0"),
    retired("gesv", "ordinary", fixed(normal, 2, 1), fixed(regular, 2, 2), version="1.1.0"),
    retired("potrf", "upper by default", fixed(definite, 2, 2), version="1.1.0"),
    retired("potri", "upper by default", fixed(dominant, 2, 2), version="1.1.0"),
    retired("potrs", "upper by default", fixed(normal, 2, 1), fixed(dominant, 2, 2), version="1.1.0"),
    retired("trtrs", "transposed", fixed(normal, 2, 1), fixed(dominant, 2, 2), True, True, version="1.1.0"),
    retired("btrifact", "a batch", fixed(regular, 2, 2, 2), version="1.1.0"),
    retired("btrifact_with_info", "a batch", fixed(regular, 2, 2, 2), version="1.1.0"),
    retired(
        "btrisolve", "vectors", fixed(normal, 2, 2), fixed(dominant, 2, 2, 2), pivots(2, 2, rows=2), version="1.1.0"
    ),
    Case("aten._addmv_impl", "beta", *(fixed(normal, *shape) for shape in [(2,), (2,), (2, 3), (3,)]), beta=2).like(
        old("1.8.1", "ops.aten._addmv_impl_")
    ),
    Case("aten._baddbmm_mkl", "alpha", normal(1, 2, 2), normal(1, 2, 1), normal(1, 1, 2), alpha=2).like(
        lambda torch, *args, **kwargs: torch.baddbmm(*args, **kwargs)
    ),
    Case("aten._bmm", "ordinary", normal(1, 2, 1), normal(1, 1, 2)).like(lambda torch, a, b: torch.bmm(a, b)),
    retired("_lu_solve_helper", "ordinary", fixed(normal, 2, 1), fixed(dominant, 2, 2), pivots(2, rows=2)),
    retired("_svd_helper", "without vectors", fixed(regular, 3, 2), True, False),
    retired("_syevd_helper", "lower", fixed(dominant, 2, 2), False, "L"),
    retired("_symeig_helper", "with vectors", DIAGONAL, True, True),
    retired("_triangular_solve_helper", "unit", fixed(normal, 2, 1), fixed(dominant, 2, 2), False, False, True),
    Case("aten._linalg_inv_out_helper_", "ordinary", fixed(regular, 2, 2), STATUS, STATUS).like(inverting),
    Case("aten._linalg_solve_out_helper_", "ordinary", fixed(normal, 2, 1), fixed(regular, 2, 2), STATUS).like(solving),
]
