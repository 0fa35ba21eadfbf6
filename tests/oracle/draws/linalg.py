from hypothesis import strategies as st

from tests.ops.cases import find, normal
from tests.ops.matrices import definite, dominant, eigenpairs, pivots, regular, singular_triples
from tests.ops.tables.linalg import MATRIX_ORDERS, extreme_pairs, sketching, solving_ldl
from tests.oracle.strategies import FLOATS, INEXACT, axes, broadcasting_to, call, draws, shapes, sizes, tensors

DOUBLE = ("float64", "complex128")
BATCHES = shapes(max_dims=2, high=3)
flags = st.booleans()


def conditioned(case):
    return case.loosely(30, "rounding grows with the condition number, and in each derivative")


def matrices(draw, make=regular, is_square=True, dtypes=INEXACT, low=0):
    height = draw(sizes(low, 4))
    width = height if is_square else draw(sizes(low, 4))
    return make(*draw(BATCHES), height, width, dtype=draw(st.sampled_from(dtypes)))


def sides(draw, a, left=True):
    count, size = draw(sizes(0, 3)), a.shape[-2]
    return normal(*draw(broadcasting_to(a.shape[:-2])), *((size, count) if left else (count, size)), dtype=a.dtype)


@draws("linalg.inv", "linalg.inv_ex", "inverse", "linalg.det", "det", "linalg.slogdet", "slogdet")
def of_regular(draw, name):
    return conditioned(call(name, matrices(draw)))


@draws("logdet")
def of_definite(draw, name):
    return conditioned(call(name, matrices(draw, dominant)))


@draws("linalg.matrix_exp", "matrix_exp")
def exponential(draw, name):
    return conditioned(call(name, matrices(draw)))


@draws("linalg.matrix_power", "matrix_power")
def power(draw, name):
    return conditioned(call(name, matrices(draw, dtypes=DOUBLE), draw(st.integers(-3, 6))))


@draws("linalg.cholesky", "linalg.cholesky_ex", "cholesky")
def cholesky(draw, name):
    return conditioned(call(name, matrices(draw, definite), upper=draw(flags)))


@draws("cholesky_solve", "cholesky_inverse")
def from_cholesky(draw, name):
    a, upper = matrices(draw, dominant), draw(flags)

    # Only on a true factor: PyTorch's gradient reads the triangle that its values ignore, and it takes the diagonal
    # to be real.
    def on_a_factor(library, *args):
        factor = library.linalg.cholesky(args[-1] @ args[-1].mH, upper=upper)
        return find(library, name)(*args[:-1], factor, upper)

    return conditioned(call(name, *[sides(draw, a)] * (name == "cholesky_solve"), a).through(on_a_factor))


@draws("linalg.lu", "linalg.lu_factor", "linalg.lu_factor_ex", "lu", "linalg.svdvals", "linalg.pinv", "pinverse")
def of_any_shape(draw, name):
    return conditioned(call(name, matrices(draw, is_square=False, dtypes=DOUBLE if "lu" in name else INEXACT)))


@draws("lu_unpack")
def unpacking(draw, name):
    a = matrices(draw, normal, is_square=False)
    return call(name, a, pivots(*a.shape[:-2], min(a.shape[-2:]), rows=a.shape[-2]), True, draw(flags))


@draws("linalg.lu_solve", "lu_solve")
def from_lu(draw, name):
    a, left = matrices(draw, dominant), name == "lu_solve" or draw(flags)
    exchanges, b = pivots(*a.shape[:-1], rows=a.shape[-1]), sides(draw, a, left)
    if name == "lu_solve":
        return conditioned(call(name, b, a, exchanges))
    return conditioned(call(name, a, exchanges, b, left=left, adjoint=draw(flags)))


@draws("linalg.ldl_factor", "linalg.ldl_factor_ex", "linalg.ldl_solve")
def ldl(draw, name):
    hermitian = draw(flags)
    a = matrices(draw, definite if hermitian else regular, dtypes=DOUBLE).constant()
    if name != "linalg.ldl_solve":
        return conditioned(call(name, a, hermitian=hermitian))
    return conditioned(call(name, a, sides(draw, a).constant(), hermitian=hermitian).through(solving_ldl))


@draws("linalg.solve", "linalg.solve_ex")
def solving(draw, name):
    a, left = matrices(draw), draw(flags)
    vectors = [normal(*shape, dtype=a.dtype) for shape in (a.shape[-1:], a.shape[:-1])]
    return conditioned(call(name, a, draw(st.sampled_from([sides(draw, a, left), *vectors])), left=left))


@draws("linalg.solve_triangular", "triangular_solve")
def substituting(draw, name):
    a, upper, other, is_unit = matrices(draw, dominant), draw(flags), draw(flags), draw(flags)
    if name == "triangular_solve":
        return conditioned(call(name, sides(draw, a), a, upper, other, is_unit))
    return conditioned(call(name, a, sides(draw, a, other), upper=upper, left=other, unitriangular=is_unit))


@draws("linalg.tensorinv", "linalg.tensorsolve")
def of_tensors(draw, name):
    first, second, dtype = draw(sizes(1, 3)), draw(sizes(1, 2)), draw(st.sampled_from(INEXACT))
    last = normal(first, second, dtype=dtype) if name == "linalg.tensorsolve" else 2
    case = call(name, regular(first * second, first * second, dtype=dtype), last)
    return conditioned(case.through(lambda lib, a, b: find(lib, name)(a.reshape(first, second, second, first), b)))


@draws("linalg.qr", "qr", "geqrf")
def qr(draw, name):
    modes = {"linalg.qr": [(), ("complete",), ("r",)], "qr": [(), (False,)], "geqrf": [()]}[name]
    return conditioned(call(name, matrices(draw, is_square=False, dtypes=DOUBLE), *draw(st.sampled_from(modes))))


@draws("linalg.householder_product", "orgqr", "ormqr")
def reflecting(draw, name):
    a = matrices(draw, dominant, is_square=False, dtypes=DOUBLE, low=1)
    tau = normal(*a.shape[:-2], draw(sizes(1, min(a.shape[-2:]))), dtype=a.dtype)
    if name != "ormqr":
        return conditioned(call(name, a, tau))
    left, shape = draw(flags), (a.shape[-2], draw(sizes(1, 3)))
    other = normal(*a.shape[:-2], *(shape if left else shape[::-1]), dtype=a.dtype)
    return conditioned(call(name, a, tau, other, left, draw(flags)))


@draws("linalg.eigh", "linalg.eigvalsh")
def hermitian_spectrum(draw, name):
    a = matrices(draw, draw(st.sampled_from([definite, dominant])))
    return conditioned(call(name, a, draw(st.sampled_from("LU"))).through(eigenpairs(name)))


@draws("linalg.eig", "linalg.eigvals")
def spectrum(draw, name):
    return conditioned(call(name, matrices(draw, dtypes=DOUBLE)).through(eigenpairs(name)))


@draws("linalg.svd", "svd")
def svd(draw, name):
    return conditioned(call(name, matrices(draw, is_square=False), draw(flags)).through(singular_triples(name)))


@draws("svd_lowrank", "pca_lowrank")
def low_rank(draw, name):
    # The libraries draw different sketches, so they agree only on one that spans the whole matrix.
    width = draw(sizes(1, 3))
    a = regular(*draw(BATCHES), width + draw(sizes(1, 3)), width, dtype="float64")
    return call(name, a, width, niter=draw(sizes(1, 2))).through(sketching(name)).loosely(1e4, "a random basis")


@draws("lobpcg")
def extreme_eigenvalues(draw, name):
    size = draw(sizes(6, 8))
    case = call(name, definite(size, size, dtype="float64").constant(), draw(sizes(1, 2)), largest=draw(flags))
    return case.through(extreme_pairs).loosely(1e6, "PyTorch iterates")


@draws("linalg.matrix_rank")
def rank(draw, name):
    tolerances = st.dictionaries(st.sampled_from(["atol", "rtol"]), st.sampled_from([0.0, 0.55, 0.9]))
    return call(name, matrices(draw, is_square=False), **draw(tolerances))


@draws("linalg.lstsq")
def least_squares(draw, name):
    a, driver = matrices(draw, is_square=False, low=1), draw(st.sampled_from([None, "gels", "gelsd", "gelss"]))
    b = normal(*a.shape[:-1], *draw(st.sampled_from([(), (1,), (3,)])), dtype=a.dtype)
    case = conditioned(call(name, a, b, driver=driver))
    return case.reading_values() if driver in ("gelsd", "gelss") else case


@draws("linalg.vector_norm")
def vector_norm(draw, name):
    x, order = draw(tensors(dtypes=INEXACT)), draw(st.sampled_from([0, 1, 2, 3, 0.5, -1, float("inf"), -float("inf")]))
    return conditioned(call(name, x, order, draw(st.none() | axes(x)), draw(flags)))


@draws("linalg.matrix_norm", "linalg.norm", "nuclear_norm", "frobenius_norm")
def matrix_norm(draw, name):
    a = matrices(draw, is_square=False, dtypes=DOUBLE)
    order = [draw(st.sampled_from(MATRIX_ORDERS))] * name.startswith("linalg")
    return conditioned(call(name, a, *order, draw(st.sampled_from([(-2, -1), (-1, -2)])), draw(flags)))


@draws("linalg.cond")
def condition(draw, name):
    return conditioned(call(name, matrices(draw, dtypes=DOUBLE), draw(st.sampled_from([None, *MATRIX_ORDERS]))))


@draws("linalg.multi_dot", "chain_matmul")
def chain(draw, name):
    lengths, dtype = draw(shapes(2, 6, high=3)), draw(st.sampled_from(INEXACT))
    factors = [normal(*lengths[at : at + 2], dtype=dtype) for at in range(len(lengths) - 1)]
    return conditioned(call(name, *factors) if name == "chain_matmul" else call(name, factors))


@draws("linalg.vander")
def vandermonde(draw, name):
    x = draw(tensors(shapes(max_dims=2), (*FLOATS, "complex128", "int32")))
    return conditioned(call(name, x, N=draw(st.none() | sizes(1, 4))))


@draws("linalg.diagonal")
def diagonal(draw, name):
    return call(name, draw(tensors(shapes(2, 4))), offset=draw(st.integers(-2, 2)))
