from tests.ops.cases import INF, NAN, Case, Named, Refusal, find, integers, normal, values
from tests.ops.matrices import definite, dominant, eigenpairs, pivots, regular, singular_triples, squared

C64, C128, F64 = {"dtype": "complex64"}, {"dtype": "complex128"}, {"dtype": "float64"}
SINGULAR = values([1.0, 2.0], [2.0, 4.0])
INDEFINITE = values([1.0, 2.0], [2.0, 1.0])
WITH_NAN = values([NAN, 1.0], [1.0, 2.0]).constant()
OBLONG = {"tall": (3, 2), "wide": (2, 3), "batch": (2, 2, 2), "no rows": (0, 2), "no columns": (2, 0)}


def on_squares(name, make=regular, *args, **kwargs):
    """The rows that every function of one square matrix has."""
    yield Case(name, "ordinary", make(3, 3), *args, **kwargs).loosely(5, "rounding grows with the condition number")
    yield Case(name, "a complex batch", make(2, 2, 2, **C128), *args, **kwargs)
    yield Case(name, "empty matrices", make(2, 0, 0), *args, **kwargs)
    yield Case(name, "an empty batch", make(0, 2, 2), *args, **kwargs)
    yield Refusal(name, "not square", normal(2, 3), *args, **kwargs)
    yield Refusal(name, "a vector", normal(2), *args, **kwargs)
    yield Refusal(name, "integers", integers(2, 2), *args, **kwargs)


def on_oblongs(name, **kwargs):
    yield from (Case(name, note, regular(*shape, **F64), **kwargs) for note, shape in OBLONG.items())
    yield from (Case(name, f"complex {shape}", regular(*shape, **C128), **kwargs) for shape in [(3, 2), (2, 3)])
    yield Refusal(name, "a vector", normal(2), **kwargs)
    yield Refusal(name, "integers", integers(2, 2), **kwargs)


def invariant(cases, through):
    return [case if case.is_refused else case.through(through(case.name)) for case in cases]


def solving_ldl(library, a, b, **kwargs):
    return library.linalg.ldl_solve(*library.linalg.ldl_factor(a, **kwargs), b, **kwargs)


def sketching(name):
    def call(library, *args, **kwargs):
        u, sizes, v = find(library, name)(*args, **kwargs)
        return sizes, (u * sizes[..., None, :]) @ v.mH

    return call


def extreme_pairs(library, *args, **kwargs):
    sizes, vectors = library.lobpcg(*args, **kwargs)
    return sizes, squared(vectors)


FACTORIZATIONS = [
    *on_squares("linalg.cholesky", definite),
    Case("linalg.cholesky", "reads one triangle", dominant(2, 2, **C128), upper=True),
    Refusal("linalg.cholesky", "indefinite", INDEFINITE),
    Refusal("linalg.cholesky", "NaN", WITH_NAN),
    Case("linalg.cholesky_ex", "ordinary", definite(2, 2)),
    Case("linalg.cholesky_ex", "says where", values([[1.0, 0], [0, 1]], [[1, 2], [2, 1]]).constant()),
    Refusal("linalg.cholesky_ex", "checked", INDEFINITE, check_errors=True),
    Case("cholesky", "upper", definite(2, 2), True),
    Case("cholesky_solve", "broadcasts", normal(2, 2, 1, **F64), dominant(2, 2, **F64)).up_to_order(
        0, "PyTorch's gradient reads the unused triangle"
    ),
    Refusal("cholesky_solve", "a vector", normal(2), dominant(2, 2)),
    Case("cholesky_inverse", "upper", values([1.0, 0.5], [0.0, 2.0]).constant(), True),
    Refusal("cholesky_inverse", "singular", values([1.0, 0.0], [1.0, 0.0])),
    *on_oblongs("linalg.lu"),
    Case("linalg.lu", "singular", SINGULAR.constant()),
    Refusal("linalg.lu", "without pivoting", normal(2, 2), pivot=False),
    Case("linalg.lu_factor", "ordinary", regular(3, 3, **F64)),
    Refusal("linalg.lu_factor", "singular", SINGULAR),
    Case("linalg.lu_factor_ex", "singular", SINGULAR.constant()),
    Case("lu", "ordinary", regular(2, 2)),
    Case("lu", "with info", SINGULAR.constant(), get_infos=True),
    Case("lu_unpack", "tall", normal(3, 2), pivots(2, rows=3)),
    Case("lu_unpack", "pivots alone", normal(2, 2, 3).constant(), pivots(2, 2, rows=2), unpack_data=False),
    Refusal("lu_unpack", "a pivot out of range", normal(2, 2), values(1, 3, dtype="int32")),
    *(
        Case("linalg.lu_solve", str(flags), dominant(3, 3, **C128), pivots(3, rows=3), normal(3, 3, **C128), **flags)
        for flags in ({}, {"left": False}, {"adjoint": True}, {"left": False, "adjoint": True})
    ),
    Refusal("linalg.lu_solve", "int64 pivots", normal(2, 2), values(1, 2), normal(2, 1)),
    Refusal("linalg.lu_solve", "pivot 0", normal(2, 2), values(0, 2, dtype="int32"), normal(2, 1)),
    Case("lu_solve", "broadcasts", normal(2, 1), dominant(2, 2, 2), pivots(2, 2, rows=2)),
    Case("linalg.ldl_factor", "a block of two", values([0.1, 0.0], [5.0, 0.2]).constant()),
    Case("linalg.ldl_factor", "hermitian", definite(2, 2, 2, **C64).constant(), hermitian=True),
    Case("linalg.ldl_factor_ex", "singular", values([0.0, 0.0], [0.0, 1.0]).constant()),
    Case("linalg.ldl_solve", "symmetric", regular(3, 3, **C128).constant(), normal(2, 3, 1, **C128).constant()).through(
        solving_ldl
    ),
    Case("linalg.ldl_solve", "a block", INDEFINITE.constant(), values(-2, -2), normal(2, 1).constant()),
    Refusal("linalg.ldl_solve", "a pivot out of range", normal(2, 2), values(1, 5), normal(2, 1)),
    *on_oblongs("linalg.qr"),
    Case("linalg.qr", "complete", regular(3, 2).constant(), "complete"),
    Case("linalg.qr", "r", regular(3, 2).constant(), "r"),
    Refusal("linalg.qr", "an unknown mode", normal(2, 2), "raw"),
    Case("qr", "complete", regular(2, 3), False),
    Case("geqrf", "a complex batch", regular(2, 3, 2, **C64).constant()),
    Case("linalg.householder_product", "fewer reflections", normal(3, 2, **C128), normal(1, **C128)),
    Case("linalg.householder_product", "a scale of 0", normal(3, 2, **F64), values(0.0, 1.2, **F64)),
    Refusal("linalg.householder_product", "wide", normal(2, 3), normal(2)),
    Case("orgqr", "a batch", normal(2, 2, 2, **F64), normal(2, 2, **F64)),
    *(
        Case("ormqr", str(flags), normal(2, 2, **C128), normal(2, **C128), normal(2, 2, **C128), *flags)
        for flags in [(True, False), (True, True), (False, False), (False, True)]
    ),
    Refusal("ormqr", "sizes differ", normal(3, 2), normal(2), normal(2, 2)),
]

SOLVERS = [
    *on_squares("linalg.inv"),
    Case("linalg.inv", "NaN", WITH_NAN),
    Refusal("linalg.inv", "singular", SINGULAR),
    Refusal("linalg.inv", "float16", normal(2, 2, dtype="float16")),
    Case("linalg.inv_ex", "singular", SINGULAR.constant()).through(lambda lib, a: lib.linalg.inv_ex(a).info),
    Case("linalg.inv_ex", "ordinary", regular(2, 2)),
    Case("inverse", "ordinary", regular(2, 2)),
    *on_squares("linalg.det"),
    Case("linalg.det", "singular", SINGULAR.constant()),
    Case("det", "an odd permutation", values([0.0, 1.0], [1.0, 0.0])),
    *on_squares("linalg.slogdet"),
    Case("linalg.slogdet", "singular", SINGULAR.constant()),
    Case("slogdet", "the determinant would overflow", values([1e30, 0.0], [0.0, -1e30]).constant()),
    Case("logdet", "positive", definite(2, 2)),
    Case("logdet", "complex", regular(2, 2, **C64)),
    Case("logdet", "negative and zero", values([[-1.0]], [[0.0]]).constant()),
    Case("linalg.solve", "matrices broadcast", regular(2, 1, 2, 2, **C128), normal(2, 2, 1, **C128)),
    Case("linalg.solve", "one vector", regular(2, 2, 2), normal(2)),
    Case("linalg.solve", "a vector each", regular(2, 2, 2), normal(2, 2)),
    Case("linalg.solve", "from the right", regular(2, 2, **C128), normal(3, 2, **C128), left=False),
    Case("linalg.solve", "no right-hand sides", regular(2, 2), normal(2, 0)),
    Refusal("linalg.solve", "singular", SINGULAR, normal(2)),
    Refusal("linalg.solve", "sizes differ", regular(2, 2), normal(3)),
    Refusal("linalg.solve", "mixed dtypes", regular(2, 2), normal(2, **F64)),
    Refusal("linalg.solve", "a vector from the right", regular(2, 2), normal(2), left=False),
    Case("linalg.solve_ex", "one status for each matrix", regular(2, 2), normal(3, 2, 1)),
    Case("linalg.solve_triangular", "upper", dominant(3, 3, **C128), normal(2, 3, 1, **C128), upper=True),
    Case("linalg.solve_triangular", "unit", normal(2, 2), normal(1, 2), upper=False, left=False, unitriangular=True),
    Case("linalg.solve_triangular", "singular", values([0.0]).constant(), values([1.0]).constant(), upper=True),
    Case("triangular_solve", "transposed", normal(2, 2, 1, **C128), dominant(2, 2, **C128), False, True),
    Case("linalg.tensorinv", "ordinary", regular(2, 2), 1),
    Case("linalg.tensorinv", "reshapes", values([[1.0, 2.0]], [[3.0, -1.0]]), 2),
    Refusal("linalg.tensorinv", "not square", normal(2, 3), 1),
    Case("linalg.tensorsolve", "moves dimensions", values([[1.0, 2.0]], [[3.0, -1.0]]), normal(1, 2), (0,)),
    Refusal("linalg.tensorsolve", "not square", normal(2, 3), normal(2)),
]

SPECTRA = [
    *invariant(on_squares("linalg.eigh", definite), eigenpairs),
    Case("linalg.eigh", "upper", dominant(2, 2, **C128), "U").through(eigenpairs("linalg.eigh")),
    Case("linalg.eigh", "NaN", values([NAN, NAN], [NAN, NAN]).constant()),
    Refusal("linalg.eigh", "an unknown triangle", normal(2, 2), "X"),
    *on_squares("linalg.eigvalsh", definite),
    Case("linalg.eigvalsh", "repeated", values([2.0, 0.0], [0.0, 2.0]).constant()),
    *invariant(on_squares("linalg.eig", dominant), eigenpairs),
    Case("linalg.eig", "a conjugate pair", values([0.0, 1.0], [-2.0, 1.0], **F64)).through(eigenpairs("linalg.eig")),
    Refusal("linalg.eig", "NaN", WITH_NAN),
    Case("linalg.eigvals", "triangular", values([1.0, 2.0], [0.0, 3.0])),
    *invariant(on_oblongs("linalg.svd"), singular_triples),
    Case("linalg.svd", "reduced", regular(3, 2), False).through(singular_triples("linalg.svd")),
    Case("linalg.svd", "infinity", values([INF, INF], [INF, INF]).constant()),
    Refusal("linalg.svd", "NaN", WITH_NAN),
    Refusal("linalg.svd", "a driver", normal(2, 2), driver="gesvd"),
    *on_oblongs("linalg.svdvals"),
    Case("svd", "complex", regular(2, 3, **C128)).through(singular_triples("svd")),
    Case("svd", "without vectors", regular(3, 2).constant(), compute_uv=False),
    Case("svd_lowrank", "exact", regular(3, 4, rank=2, **F64).constant(), 2).through(sketching("svd_lowrank")),
    Case("pca_lowrank", "centred", regular(4, 2, **F64)).through(sketching("pca_lowrank")),
    Refusal("pca_lowrank", "too many components", normal(4, 2), 3),
    Case("lobpcg", "largest", definite(6, 6, **F64).constant(), 2, tol=1e-14)
    .through(extreme_pairs)
    .loosely(1e4, "PyTorch iterates"),
    Case("lobpcg", "generalized", definite(4, 4, **F64).constant(), 1, definite(4, 4, **F64).constant(), largest=False)
    .through(extreme_pairs)
    .loosely(1e6, "PyTorch iterates"),
]

LEAST_SQUARES = [
    *on_oblongs("linalg.pinv"),
    Case("linalg.pinv", "rank one", regular(3, 2, rank=1, **F64), rtol=1e-6),
    Case("linalg.pinv", "hermitian", INDEFINITE, hermitian=True),
    Case("linalg.pinv", "a tolerance each", regular(2, 2).constant(), atol=values(0.1, 1.0).constant()),
    Case("pinverse", "rcond", regular(2, 2).constant(), 0.6),
    *on_oblongs("linalg.matrix_rank"),
    Case("linalg.matrix_rank", "deficient", regular(3, 3, rank=2)),
    Case("linalg.matrix_rank", "hermitian", INDEFINITE, atol=2.0, hermitian=True),
    Case("linalg.matrix_rank", "rtol", INDEFINITE, rtol=0.5),
    Case("linalg.lstsq", "tall", regular(3, 2, **C128), normal(3, 1, **C128)),
    Case("linalg.lstsq", "wide, with vectors", regular(2, 2, 3, **F64), normal(2, 2, **F64), driver="gelss"),
    Case("linalg.lstsq", "gels", regular(3, 2, **F64), normal(3, **F64), driver="gels"),
    Case("linalg.lstsq", "gelsd", regular(1, 3, 2, **F64), normal(2, 3, 1, **F64), driver="gelsd").reading_values(),
    Case("linalg.lstsq", "deficient", regular(3, 2, rank=1, **F64), normal(3, **F64), driver="gelsd").reading_values(),
    Case("linalg.lstsq", "no equations", normal(0, 2), normal(0, 1)),
    Refusal("linalg.lstsq", "an unknown driver", normal(2, 2), normal(2), driver="qr"),
    Refusal("linalg.lstsq", "sizes differ", normal(2, 2), normal(3, 1)),
]

MATRIX_ORDERS = ("fro", "nuc", 1, -1, 2, -2, INF, -INF)
NORMS = [
    *(Case("linalg.vector_norm", f"order {p}", normal(2, 2), p, 1) for p in (0, 1, 2, 3, -1.5, INF, -INF)),
    Case("linalg.vector_norm", "complex, widened", normal(2, **C64), dtype=Named("complex128"), keepdim=True),
    Case("linalg.vector_norm", "0-dim", normal()),
    Case("linalg.vector_norm", "empty", normal(0)),
    Refusal("linalg.vector_norm", "the largest of nothing", normal(0), INF),
    Refusal("linalg.vector_norm", "integers", integers(2)),
    Refusal("linalg.vector_norm", "a name", normal(2), "fro"),
    *(Case("linalg.matrix_norm", f"order {p}", regular(2, 3, **F64), p) for p in MATRIX_ORDERS),
    Case("linalg.matrix_norm", "other dimensions", normal(2, 1, 3), 1, (2, 0), True),
    Case("linalg.matrix_norm", "empty", normal(2, 0).constant(), 2),
    Refusal("linalg.matrix_norm", "order 3", normal(2, 2), 3),
    Refusal("linalg.matrix_norm", "one dimension twice", normal(2, 2), 1, (0, 0)),
    Case("linalg.norm", "everything", normal(2, 1, 2)),
    Case("linalg.norm", "a vector", normal(3), 1),
    Case("linalg.norm", "order 2 of a matrix is spectral", regular(2, 2), 2),
    Refusal("linalg.norm", "an order for three dimensions", normal(1, 1, 1), 2),
    Case("nuclear_norm", "keepdim", regular(2, 2), True),
    Case("frobenius_norm", "two dimensions", normal(2, 2, 2), [0, 2]),
    Refusal("frobenius_norm", "three dimensions", normal(1, 1, 1), [0, 1, 2]),
    *(Case("linalg.cond", f"order {p}", regular(2, 2, **F64), p) for p in (None, *MATRIX_ORDERS)),
    Case("linalg.cond", "singular", SINGULAR.constant(), 1),
    Case("linalg.cond", "empty", normal(0, 0).constant()),
    Refusal("linalg.cond", "not square", normal(2, 3), 1),
]

POWERS = [
    *on_squares("linalg.matrix_exp", normal),
    Case("linalg.matrix_exp", "a large norm", values([-20.0, 30.0], [-10.0, 5.0], **F64)),
    Case("linalg.matrix_exp", "NaN", WITH_NAN),
    Case("matrix_exp", "one element", normal(2, 1, 1)),
    *(Case("linalg.matrix_power", f"power {n}", regular(2, 2, **F64), n) for n in (0, 1, 6, -3)),
    Refusal("linalg.matrix_power", "not square", normal(2, 3), 2),
    Case("matrix_power", "integers", integers(2, 2), 3),
    Case("linalg.multi_dot", "between vectors", [normal(2), normal(2, 3), normal(3, 1), normal(1)]),
    Refusal("linalg.multi_dot", "one factor", [normal(2, 2)]),
    Refusal("linalg.multi_dot", "sizes differ", [normal(2, 2), normal(3, 1)]),
    Case("chain_matmul", "three", normal(3, 1), normal(1, 2), normal(2, 1)),
    Case("chain_matmul", "one", normal(1, 2)),
    Case("linalg.vander", "with a zero", values(0.0, 2.0, -1.0)),
    Case("linalg.vander", "integers widen", integers(2, dtype="int32"), N=3),
    Refusal("linalg.vander", "one column", normal(2), N=1),
    Case("linalg.diagonal", "of the last two dimensions", normal(2, 2, 3), offset=1),
]

CASES = [*FACTORIZATIONS, *SOLVERS, *SPECTRA, *LEAST_SQUARES, *NORMS, *POWERS]
