"""Expressions that run alike on `tenon.array_api` and on array-api-strict, the standard's own implementation."""

import inspect
import pickle

import numpy as np
import pytest

import tenon
import tenon.array_api as xp

strict = pytest.importorskip("array_api_strict")

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
DTYPES = ["bool", *INTEGERS, "float32", "float64", "complex64", "complex128"]
SPECIAL = [0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 2.5, -3.0, np.inf, -np.inf, np.nan]
ELEMENTWISE = {
    name: len(inspect.signature(function).parameters)
    for name in xp.__all__
    if getattr(function := getattr(xp, name), "__module__", "").endswith("elementwise") and name != "clip"
}

# `x` is (2, 3, 4) and `v` a vector of 6, in each dtype in turn. The oracle refuses what the standard leaves open.
ON_EVERY_DTYPE = """
v[::-1]; x[..., ::-2]; x[1, None, 2:0:-1, 1::2]; x[-1, ..., 0:2:-1]; x[x == x[0, 0, 0]]; x[xp.asarray(True)]
x[i, i, 1]; x[1, 2, 3]; v[xp.astype(i, xp.uint8)]; list(v); x.mT; x[0, ...].T; x.size; x.shape; bool(v[0])
x + 1; 2 - x; x * 1.5; x / 2; 2 ** v; x // 2; x % 2; x * 1j; x & True; x << 1; ~x; -x; +x; abs(x); x >= 2; x @ x.mT
xp.sum(x); xp.sum(x, axis=()); xp.sum(x, axis=(0, -1), keepdims=True); xp.sum(x[:0, ...], axis=0); xp.sum(v[0])
xp.prod(x, axis=(0, 1)); xp.prod(v, dtype=x.dtype); xp.max(x, axis=1); xp.min(x, keepdims=True); xp.mean(x, axis=-1)
xp.var(x, axis=0); xp.std(x, correction=1.5); xp.all(x, axis=1); xp.any(x, axis=()); xp.count_nonzero(x, axis=(1, 2))
xp.cumulative_sum(v); xp.cumulative_sum(x, axis=1, include_initial=True); xp.cumulative_prod(v, include_initial=True)
xp.diff(x, axis=1); xp.diff(v, n=2, prepend=v[:1], append=v); xp.argmax(x); xp.argmin(x, axis=1, keepdims=True)
xp.argmax(x, keepdims=True); xp.nonzero(x); xp.where(x == 1, x, x[0, ...]); xp.where(x == 2, 0, x); xp.sort(x, axis=1)
xp.argsort(v, descending=True); xp.searchsorted(xp.sort(v), x, side="right"); xp.unique_all(x); xp.unique_counts(v)
xp.searchsorted(v, v, sorter=xp.argsort(v)); xp.unique_inverse(x); xp.sort(xp.unique_values(x)); xp.clip(x, 1, 3)
xp.clip(x); xp.clip(x, max=x[0, ...]); xp.broadcast_arrays(x, x[:, :1, 0:1]); xp.broadcast_to(v, (2, 6)); xp.flip(x)
xp.concat([x, x], axis=-1); xp.concat((x, v), axis=None); xp.stack([v, v], axis=-1); xp.unstack(x, axis=1)
xp.expand_dims(v, axis=-1); xp.squeeze(x[:1, :, :1], axis=(0, 2)); xp.squeeze(x[:1, ...], axis=()); xp.flip(x, axis=1)
xp.moveaxis(x, (0, 1), (2, 0)); xp.permute_dims(x, (2, 0, 1)); xp.reshape(x.mT, (4, -1)); xp.repeat(x, 2)
xp.repeat(x, i[:2], axis=0); xp.roll(x, 5); xp.roll(x, 1, axis=(0, 2)); xp.roll(x, (1, -1), axis=(1, 2))
xp.tile(v, (2, 2)); xp.tile(x, (2,)); xp.take(v, i - 1); xp.take(x, i, axis=1); xp.tril(x, k=-1); xp.triu(x, k=1)
xp.take_along_axis(x, xp.reshape(i - 1, (1, 1, 3))); xp.meshgrid(v, v[:2], v[:3]); xp.meshgrid(v, v[:2], indexing="ij")
xp.zeros_like(x); xp.ones_like(x, dtype=xp.int8); xp.full_like(v, True); xp.eye(2, 4, k=1, dtype=x.dtype)
xp.astype(x, xp.bool); xp.astype(x, xp.complex64); xp.tensordot(x, x, axes=((0, 2), (0, 2))); xp.vecdot(x, x[0, ...])
xp.tensordot(v, v, axes=0); xp.vecdot(x, x, axis=-2); xp.matmul(v, v); la.outer(v, v); la.trace(x, offset=1)
la.diagonal(x, offset=-1); la.cross(x, x[::-1, ...], axis=-2); la.matrix_power(x[..., :3], 2); xp.finfo(x).eps
xp.finfo(x.dtype).dtype == x.dtype; xp.iinfo(x).max; xp.result_type(x, 1); xp.isdtype(x.dtype, ("integral", "bool"))
"""
# `a` is a stack of positive definite matrices.
ON_FLOATS = """
la.cholesky(a); la.cholesky(a, upper=True); la.det(a); la.slogdet(a); la.inv(a); la.eigvalsh(a); la.svdvals(x)
abs(la.eigh(a).eigenvectors); abs(la.qr(x).R); la.qr(x.mT, mode="complete").Q.shape; la.svd(x).Vh.shape; la.pinv(x)
la.svd(x, full_matrices=False).S; la.solve(a, x); la.solve(a, v[:3])
la.solve(xp.stack([a[0, ...]] * 3), a[1, ...]); la.matrix_rank(x, rtol=0.3); la.pinv(x, rtol=0.3); la.matrix_rank(a)
la.matrix_power(a, -1); la.matrix_norm(x); la.matrix_norm(x, ord="nuc", keepdims=True); la.matrix_norm(x, ord=-xp.inf)
la.vector_norm(x); la.vector_norm(x, axis=(0, 2), ord=1, keepdims=True); la.vector_norm(v, ord=0); fft.fft(x, n=5)
fft.ifft(x, axis=1, norm="ortho"); fft.rfft(x); fft.irfft(x); fft.hfft(x, n=5); fft.ihfft(x); fft.fftn(x); fft.rfftn(x)
fft.ifftn(x, s=(2, 3), axes=(0, 2)); fft.irfftn(x, norm="forward"); fft.fftshift(x); fft.ifftshift(x, axes=1)
"""
ON_NOTHING = """
xp.asarray(1.5); xp.asarray([[True], [False]]); xp.asarray([1, 2.5]); xp.asarray([1j]); xp.asarray([])
xp.asarray(2**64 - 1, dtype=xp.uint64); xp.arange(5); xp.arange(3, 1); xp.arange(1, 2, 0.25); xp.arange(5, 0, -2)
xp.arange(3, dtype=xp.uint16); xp.linspace(0, 1, 4, endpoint=False); xp.linspace(1j, 2, 3); xp.linspace(0, 1, 0)
xp.eye(3, k=-5); xp.full(2, 7); xp.full((), 1j); xp.zeros(3); xp.ones((2, 0)); xp.empty((2, 1)).shape; fft.fftfreq(5)
fft.rfftfreq(4, d=0.1, dtype=xp.float32); xp.unique_counts(xp.asarray([xp.nan, 1, xp.nan])); xp.broadcast_arrays()
xp.sort(xp.asarray([xp.nan, 1, -xp.inf])); xp.max(xp.asarray([1, xp.nan])); xp.clip(xp.asarray([1, xp.nan]), 2.0)
xp.asarray(1, dtype=xp.int64) + xp.ones(2, dtype=xp.int8); xp.asarray(1.0) * xp.ones(2, dtype=xp.float32)
xp.asarray([2**63 + 1], dtype=xp.uint64) + 2**62; xp.asarray([2**63 + 1], dtype=xp.uint64) > 2**63
xp.__array_namespace_info__().default_dtypes(); xp.__array_namespace_info__().dtypes(kind=("bool", "real floating"))
"""
REFUSED = """
x.T; float(x); xp.squeeze(x, axis=0); xp.expand_dims(x, axis=4); x[0, 0, 0, 0]; x[..., 0, ...]; x[2, ...]
xp.asarray([1], copy=False); xp.asarray(x, dtype=xp.int8, copy=False)
xp.add(1, 2); xp.cumulative_sum(x); xp.nonzero(v[0]); xp.zeros(1, device="gpu"); xp.isdtype(x.dtype, "float")
xp.ones(1, dtype=xp.uint64) + i; xp.ones(1, dtype=xp.int8) + 300; x.__array_namespace__(api_version="2019.01")
xp.astype(x * 1j, xp.float64); xp.vecdot(x, v[:1]); v.__iadd__(v * 1j); v.__iadd__(xp.stack([v, v])); xp.take(x, i)
"""


@pytest.fixture(autouse=True)
def _this_version():
    with strict.ArrayAPIStrictFlags(api_version="2024.12"), np.errstate(all="ignore"):
        yield


def rows(text):
    return [each.strip() for line in text.strip().splitlines() for each in line.split(";")]


def names_for(library, dtype):
    random = np.random.RandomState(0)
    x, v = (random.randint(0, 5, shape).astype(dtype) for shape in ((2, 3, 4), 6))
    if "complex" in dtype:
        x = x + 1j * x[::-1]
    a = (x @ x.conj().mT + np.eye(3)).astype(dtype)
    arrays = {"x": x, "v": v, "a": a, "i": np.array([1, 0, 1])}
    modules = {"xp": library, "la": library.linalg, "fft": library.fft}
    return modules | {name: library.asarray(array) for name, array in arrays.items()}


def assert_same(ours, theirs, note):
    if hasattr(theirs, "__array_namespace__"):
        assert isinstance(ours, xp.Array), note
        ours, theirs = np.from_dlpack(ours), np.from_dlpack(theirs)
        tolerance = {"f": 1e-4, "F": 1e-4, "d": 1e-11, "D": 1e-11}.get(theirs.dtype.char)
        if tolerance is None:
            np.testing.assert_array_equal(ours, theirs, err_msg=note, strict=True)
        else:
            np.testing.assert_allclose(ours, theirs, tolerance, tolerance, err_msg=note, strict=True)
    elif isinstance(theirs, tuple | list):
        assert getattr(ours, "_fields", None) == getattr(theirs, "_fields", None), note
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair, note)
    else:
        assert repr(ours).replace("tenon.", "") == repr(theirs).replace("array_api_strict.", ""), note


def compare(run, dtypes):
    """Compare `run(library, dtype)` for each dtype that the oracle takes, of which there must be one."""
    compared = 0
    for dtype in dtypes:
        try:
            theirs = run(strict, dtype)
        except (TypeError, ValueError):
            continue
        assert_same(run(xp, dtype), theirs, str(dtype))
        compared += 1
    assert compared


@pytest.mark.parametrize(
    ("expression", "dtypes"),
    [
        pytest.param(expression, dtypes, id=expression)
        for text, dtypes in ((ON_EVERY_DTYPE, DTYPES), (ON_FLOATS, DTYPES[-4:]), (ON_NOTHING, ["float64"]))
        for expression in rows(text)
    ],
)
def test_an_expression(expression, dtypes):
    compare(lambda library, dtype: eval(expression, names_for(library, dtype)), dtypes)


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_an_elementwise_function(name):
    def run(library, dtype):
        values = SPECIAL if "float" in dtype else [0.5 + 1j, -2.5 + 0.3j] if "complex" in dtype else [0, 1, 2, 5, -3]
        x = np.array(values).astype(dtype)
        operands = x[:, None], x[1:4] if x.dtype.kind in "iu" else x
        return getattr(library, name)(*map(library.asarray, operands[: ELEMENTWISE[name]]))

    compare(run, DTYPES)


def test_promotion():
    pairs = [(first, second) for first in DTYPES for second in DTYPES]
    compare(lambda library, pair: library.result_type(*(getattr(library, each) for each in pair)), pairs)
    compare(lambda library, pair: library.can_cast(*(getattr(library, each) for each in pair)), pairs)


@pytest.mark.parametrize("expression", rows(REFUSED))
def test_a_refusal(expression):
    kinds = TypeError, ValueError, IndexError, OverflowError
    with pytest.raises(kinds) as theirs:
        eval(expression, names_for(strict, "float64"))
    with pytest.raises(tuple(kind for kind in kinds if issubclass(theirs.type, kind))):
        eval(expression, names_for(xp, "float64"))


@pytest.mark.parametrize(
    "statement",
    [
        "v[::-1] = v",
        "v[1:] = v[:-1]",
        "v[v > 1] = 7",
        "v[4:0:-2] += v[:2]",
        "v[::-1][0] = 9",
        "v *= v[::-1]",
        "v **= 2",
    ],
)
def test_a_write(statement):
    def run(library, dtype):
        names = names_for(library, dtype)
        alias = names["v"][...]
        exec(statement, names)
        return alias

    compare(run, DTYPES)


@pytest.mark.parametrize("part", ["", "linalg", "fft"])
def test_every_name_has_the_standards_parameters(part):
    ours, theirs = (getattr(each, part, each) for each in (xp, strict))
    not_owed = {"isin", "broadcast_shapes", "eig", "eigvals", "Device", "__version__"}
    for name in (name for name in theirs.__all__ if name not in not_owed and "flags" not in name.lower()):
        if inspect.isfunction(function := getattr(theirs, name)):
            found, wanted = (inspect.signature(each).parameters.values() for each in (getattr(ours, name), function))
            assert {each.name for each in found if each.kind > each.POSITIONAL_ONLY} >= {
                each.name for each in wanted if each.kind > each.POSITIONAL_ONLY and not each.name.startswith("_")
            }, name
        else:
            assert hasattr(ours, name)


def test_an_array_shares_its_tensors_memory_and_history():
    tensor = tenon.tensor([1.0, 2.0, 3.0], requires_grad=True)
    x = xp.asarray(tensor)
    assert x.tensor is tensor
    assert x.__array_namespace__() is xp
    y = x[::-1] * xp.asarray([1, 2, 3], dtype=xp.float32)
    y *= x
    xp.sum(y).tensor.backward()
    assert tensor.grad.tolist() == [12.0, 8.0, 4.0]
    xp.asarray(source := np.zeros(2))[::-1][0] = 5
    assert source.tolist() == pickle.loads(pickle.dumps(xp.asarray(source))).tensor.tolist() == [0, 5]


def test_arrays_mix_with_numpys_and_stack_in_a_list():
    x = xp.arange(2)
    assert (np.ones(2) + x + np.ones(2)).tensor.tolist() == [2, 3]
    assert xp.asarray([x, x + 2]).tensor.tolist() == [[0, 1], [2, 3]]


def test_reshape_copies_only_if_it_may():
    x = xp.zeros((2, 3))
    xp.reshape(x, (6,), copy=False)[1] = 1
    xp.reshape(x, (6,), copy=True)[2] = 1
    assert x.tensor[0].tolist() == [0, 1, 0]
    with pytest.raises(ValueError, match="copy is False"):
        xp.reshape(x.T, (6,), copy=False)


def test_array_code_compiles():
    def standardize(tensor):
        x = xp.asarray(tensor)[::-1]
        return ((x - xp.mean(x)) / xp.std(x)).tensor

    run = tenon.compile(standardize, fullgraph=True)
    assert [run(tenon.tensor(pair)).tolist() for pair in ([1.0, 3.0], [8.0, 4.0])] == [[1.0, -1.0], [-1.0, 1.0]]
