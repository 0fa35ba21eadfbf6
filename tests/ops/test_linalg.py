"""What the tables' tiny matrices do not reach: the routes for large and for many matrices, and PyTorch's gaps."""

import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.linalg

import tenon
from tenon import linalg
from tenon.core.abstract import infer
from tenon.core.dims import symbol
from tenon.core.spec import Spec
from tests.ops.matrices import definite, regular

ROUTES = {"large": ((), 40), "a few large": ((2,), 35), "a swarm": ((5, 8), 4), "many": ((2, 9), 19)}


@pytest.fixture(params=[(route, dtype) for route in ROUTES for dtype in ("float32", "complex128")], ids=str)
def draw(request):
    """Return a function that draws matrices, with `taller` more rows than columns."""
    (batch, side), random = ROUTES[request.param[0]], np.random.RandomState(0)

    def matrices(make=regular, taller=0):
        data = make(*batch, side + taller, side, dtype=request.param[1])
        return tenon.tensor(data.draw(random).astype(data.dtype))

    return matrices


def assert_close(found, wanted):
    tolerance = 1e-3 if found.dtype is tenon.float32 or found.dtype is tenon.complex64 else 1e-9
    np.testing.assert_allclose(np.asarray(found.detach()), np.asarray(wanted), rtol=tolerance, atol=tolerance)


def test_solutions_and_determinants(draw):
    a, b = draw(), draw()
    for matrix in (a, a.mT, a.flatten(0, -2)[: a.shape[-1]]):
        assert_close(matrix @ linalg.solve(matrix, b), b)
        assert_close(linalg.solve(matrix, b, left=False) @ matrix, b)
        assert_close(linalg.inv(matrix), np.linalg.inv(matrix.numpy()))
        assert_close(linalg.det(matrix), np.linalg.det(matrix.numpy()))


@pytest.mark.parametrize("taller", [-1, 0, 2])
def test_decompositions_multiply_back(draw, taller):
    a = draw(taller=taller)
    p, low, high = linalg.lu(a)
    assert_close(p @ low @ high, a)
    assert_close(high, scipy.linalg.lu(a.numpy())[2])
    for mode in ("reduced", "complete"):
        q, r = linalg.qr(a, mode)
        assert_close(q @ r, a)
    assert_close(tenon.ormqr(*tenon.geqrf(a), r), a)
    assert_close(linalg.qr(a, "r").R, linalg.qr(a).R)
    u, sizes, vh = linalg.svd(a, full_matrices=False)
    assert_close(u * sizes[..., None, :] @ vh, a)
    assert_close(linalg.svdvals(a), sizes)


@pytest.mark.parametrize("driver", ["gels", "gelsy", "gelsd", "gelss"])
def test_least_squares(draw, driver):
    a, b = draw(taller=2), draw(taller=2)
    assert_close(linalg.lstsq(a, b, driver=driver).solution, np.linalg.pinv(a.numpy()) @ b.numpy())


def test_hermitian_matrices_are_read_from_one_triangle(draw):
    a = draw(definite)
    for upper, half in ((False, a.tril()), (True, a.triu())):
        assert_close(linalg.cholesky(half, upper=upper), np.linalg.cholesky(a.numpy(), upper=upper))
        values, vectors = linalg.eigh(half, "LU"[upper])
        assert_close(vectors * values[..., None, :] @ vectors.mH, a)
        assert_close(linalg.eigvalsh(half, "LU"[upper]), values)


def test_eigenvectors_and_exponentials(draw):
    a = draw()
    values, vectors = linalg.eig(a)
    assert_close(a.to(vectors.dtype) @ vectors, vectors * values[..., None, :])
    assert_close(linalg.eigvals(a).prod(-1), np.linalg.det(a.numpy()))
    assert_close(linalg.matrix_exp(a * 2), scipy.linalg.expm(a.numpy() * 2))


@pytest.mark.parametrize(("upper", "unit"), [(False, True), (True, False)])
def test_a_large_triangular_system_is_solved_by_halves(upper, unit):
    random = np.random.default_rng(0)
    a, b = random.standard_normal((401, 401)) / 40 + 2 * np.eye(401), random.standard_normal((70, 401)).T
    found = linalg.solve_triangular(tenon.from_numpy(a), tenon.from_numpy(b), upper=upper, unitriangular=unit)
    assert_close(found, scipy.linalg.solve_triangular(a, b, lower=not upper, unit_diagonal=unit))


def test_a_singular_matrix_in_a_swarm_is_named():
    a = tenon.eye(2).repeat(50, 1, 1)
    a[7] = 1
    assert linalg.inv_ex(a).info.tolist() == [2 * (position == 7) for position in range(50)]
    for inverse in (linalg.inv, tenon.compile(lambda a: linalg.inv(a), fullgraph=True)):
        with pytest.raises(linalg.LinAlgError, match=r"^linalg.inv: .*singular.*batch element 7"):
            inverse(a)


def test_the_determinant_of_a_singular_matrix_has_its_cofactors_as_gradient():
    a = tenon.tensor([[1.0, 2.0], [3.0, 6.0]], requires_grad=True)
    linalg.det(a).backward()
    assert_close(a.grad, [[6, -3], [-2, 1]])


@pytest.mark.parametrize("vectors", [lambda a: linalg.eigh(a)[1], lambda a: linalg.eig(a)[1], lambda a: a.svd().U])
def test_a_loss_that_depends_on_a_phase_has_no_gradient(vectors):
    a = tenon.tensor([[2, 1j], [-1j, 5]], requires_grad=True)
    with pytest.raises(RuntimeError, match="phase"):
        (vectors(a).sum() * (1 + 1j)).real.backward()


@pytest.mark.parametrize("pivots", [(1, -2), (-1, 2), (0, 1), (-3, -3)])
def test_broken_pivots_never_reach_lapack(pivots):
    with pytest.raises(RuntimeError, match="pivots must"):
        linalg.ldl_solve(tenon.eye(2), tenon.tensor(pivots), tenon.eye(2))


def test_shapes_follow_from_symbolic_sizes():
    batch, n = symbol("B"), symbol("N")

    def run(a):
        square, tall = linalg.matrix_exp(a), tenon.cat([a, a], 1)
        solved = linalg.solve(linalg.cholesky(square), linalg.pinv(tall))
        return [solved, linalg.svd(tall).U, linalg.qr(tall).R, linalg.det(a), linalg.lstsq(tall, tall).solution]

    found = [spec.shape for spec in infer(run, Spec((batch, n, n), tenon.float32))]
    assert found == [(batch, n, 2 * n), (batch, 2 * n, 2 * n), (batch, n, n), (batch,), (batch, n, n)]


def test_the_bits_do_not_depend_on_the_number_of_blas_threads():
    program = """
import zlib, tenon
tenon.manual_seed(0)
a = tenon.randn(300, 300)
a[:20, :20] @ a[:20, :20]  # Before SciPy's BLAS is loaded.
print([zlib.crc32(x.numpy()) for x in (a.inverse(), *a.qr(), *a.svd()[:2])])
"""
    settings = ({**os.environ, "OPENBLAS_NUM_THREADS": count} for count in "12")
    assert len({subprocess.check_output([sys.executable, "-c", program], env=env) for env in settings}) == 1


def test_the_bilinear_layer():
    layer, first, second = tenon.nn.Bilinear(4, 3, 2), tenon.randn(5, 4), tenon.randn(5, 3)
    weight, bias = (parameter.detach().numpy() for parameter in layer.parameters())
    assert_close(layer(first, second), np.einsum("bi,kij,bj->bk", first.numpy(), weight, second.numpy()) + bias)
    assert np.abs(weight).max() <= 0.5
    assert repr(layer) == "Bilinear(in1_features=4, in2_features=3, out_features=2, bias=True)"
