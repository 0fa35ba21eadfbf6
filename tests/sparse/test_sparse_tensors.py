"""What the operator table cannot say of sparse tensors: refusals, memory, copies, SciPy and the compiler."""

import copy
import pickle
import re
import tracemalloc
import warnings

import numpy as np
import pytest
from scipy import sparse as scipy
from scipy.sparse import csgraph, linalg

import tenon
from tenon import nn
from tenon.codegen import capacity
from tenon.testing import assert_close

LAYOUTS = [tenon.sparse_coo, tenon.sparse_csr, tenon.sparse_csc]


def small():
    return tenon.sparse_coo_tensor([[1, 0, 1], [2, 1, 2]], [1.0, 2.0, 3.0], (2, 3))


def random_matrix(rows, columns, layout="csr"):
    return scipy.random_array((rows, columns), density=0.1, format=layout, dtype=np.float32, rng=0)


REFUSALS = {
    "indices has 3 at entry 1, out of range for dimension 1 of size 3": lambda: tenon.sparse_coo_tensor(
        [[0, 0], [1, 3]], [1, 2], (2, 3)
    ),
    "indices has -1 at entry 0": lambda: tenon.sparse_coo_tensor([[-1]], [1]),
    "sparse_coo_tensor: indices must be (sparse dimensions, entries)": lambda: tenon.sparse_coo_tensor([0], [1]),
    "indices must hold integers": lambda: tenon.sparse_coo_tensor([[0.5]], [1]),
    "indices for 2 entries, but values is (1,)": lambda: tenon.sparse_coo_tensor([[0, 1]], [1]),
    "must have 1 sparse dimensions": lambda: tenon.sparse_coo_tensor([[0]], [1], (2, 2)),
    "not distinct": lambda: tenon.sparse_coo_tensor([[1, 0]], [1, 2], is_coalesced=True),
    "2 ** 63 elements": lambda: tenon.sparse_coo_tensor(size=(2**32, 2**32)),
    "crow_indices must not fall": lambda: tenon.sparse_csr_tensor([0, 2, 1, 2], [0, 1], [1, 2]),
    "crow_indices must run from 0 to": lambda: tenon.sparse_csr_tensor([0, 3], [0, 1], [1, 2]),
    "3 elements for 2 rows": lambda: tenon.sparse_csr_tensor([0, 2], [0, 1], [1, 2], (2, 2)),
    "row_indices has 5": lambda: tenon.sparse_csc_tensor([0, 1], [5], [1], (5, 1)),
    "ascend in each row": lambda: tenon.sparse_csr_tensor([0, 2], [1, 0], [1, 2], check_invariants=True),
    "exp: it is not defined for sparse tensors": lambda: small().exp(),
    "add: adding a number": lambda: small() + 1,
    "write dense + sparse": lambda: small() + tenon.ones(2, 3),
    "only be divided by a number": lambda: small() / tenon.ones(2, 3),
    "eq: it is not defined": lambda: small() == small(),
    "needs a dense tensor": lambda: small().numpy(),
    "call coalesce() first": lambda: small().values(),
    "read-only": lambda: small()._indices().zero_(),
    "the sizes to sum over differ": lambda: small() @ tenon.ones(2),
    "one dtype": lambda: small() @ tenon.ones(3, dtype=tenon.float64),
    "cannot shrink": lambda: small().sparse_resize_((1, 3), 2, 0),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals(message):
    with pytest.raises(RuntimeError, match=re.escape(message)) as caught:
        REFUSALS[message]()
    assert isinstance(caught.value, tenon.TenonError)


def test_printing():
    assert repr(small().double().requires_grad_()) == (
        "tensor(indices=tensor([[1, 0, 1],\n"
        "                       [2, 1, 2]]),\n"
        "       values=tensor([1., 2., 3.]),\n"
        "       size=(2, 3), nnz=3, dtype=tenon.float64, layout=tenon.sparse_coo,\n"
        "       requires_grad=True)"
    )
    assert repr(small().to_sparse_csr()) == (
        "tensor(crow_indices=tensor([0, 1, 2]),\n"
        "       col_indices=tensor([1, 2]),\n"
        "       values=tensor([2., 4.]), size=(2, 3), nnz=2, layout=tenon.sparse_csr)"
    )


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)), tenon.clone])
def test_a_copy_is_independent(layout, duplicate):
    x = nn.Parameter(small().to_sparse(layout=layout))
    twin = duplicate(x)
    x.data.mul_(2)
    assert (twin.layout, twin.requires_grad) == (layout, True)
    assert twin.to_dense().tolist() == [[0, 2, 0], [0, 0, 4]]
    assert x.to_dense().tolist() == [[0, 4, 0], [0, 0, 8]]


def test_assert_close_compares_the_elements():
    assert_close(small(), small().coalesce())
    assert_close(small(), small().to_sparse_csc(), check_layout=False)
    for other in (small().to_dense(), small() * 0, small() + tenon.eye(2, 3).to_sparse()):
        with pytest.raises(AssertionError):
            assert_close(small(), other)


def test_a_module_keeps_a_sparse_buffer():
    first, second = nn.Module(), nn.Module()
    first.register_buffer("graph", small())
    second.register_buffer("graph", tenon.zeros(2, 3, layout=tenon.sparse_coo))
    second.load_state_dict(first.state_dict())
    assert_close(second.double().graph.to_dense(), small().to_dense().double())


@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
def test_scipy_shares_memory_both_ways(layout):
    matrix = random_matrix(20, 30, layout)
    x = tenon.sparse.from_scipy(matrix)
    back = tenon.sparse.to_scipy(x)
    assert back.format == layout
    for part in ("data", "row", "col") if layout == "coo" else ("data", "indices", "indptr"):
        assert np.shares_memory(getattr(back, part), getattr(matrix, part))
    x.mul_(2)
    np.testing.assert_array_equal(x.to_dense().numpy(), matrix.toarray())


def test_scipys_routines_take_what_it_is_given():
    matrix = tenon.sparse.to_scipy(tenon.tensor([[2.0, 1, 0], [0, 2, 0], [0, 0, 4]]).to_sparse_csr())
    np.testing.assert_allclose(linalg.spsolve(matrix, np.array([3.0, 2, 4])), 1)
    assert csgraph.connected_components(matrix)[0] == 2


def test_scipys_indices_are_checked():
    matrix = random_matrix(20, 30)
    matrix.indices[3] = 30
    with pytest.raises(IndexError, match="indices has 30 at entry 3"):
        tenon.sparse.from_scipy(matrix)


def test_columns_in_any_order_and_repeated():
    x = tenon.sparse_csr_tensor([0, 3, 3], [2, 0, 2], [1.0, 2.0, 3.0], (2, 3))
    assert (x @ tenon.ones(3)).tolist() == [6, 0]
    assert x.square().to_dense().tolist() == [[4, 0, 16], [0, 0, 0]]
    assert x.to_sparse().coalesce().values().tolist() == [2, 4]


@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
@pytest.mark.parametrize("width", [(), (70,)])
def test_large_products_and_their_gradients(layout, width):
    x = tenon.sparse.from_scipy(random_matrix(400, 300, layout))
    dense = tenon.randn(300, *width, requires_grad=True)
    seed, twin = tenon.randn(400, *width), x.to_dense().requires_grad_()
    wanted = tenon.autograd.grad(twin @ dense, [twin, dense], seed)
    product = tenon.sparse.mm(x.requires_grad_(), dense.reshape(300, -1)).reshape(seed.shape)
    found = tenon.autograd.grad(product, [x, dense], seed)
    assert found[0].layout is x.layout
    results = product, found[0].to_dense(), found[1]
    assert_close(results, (twin @ dense, wanted[0] * (twin != 0), wanted[1]), atol=1e-4, rtol=1e-4)


def test_second_derivatives():
    indices, values = [[1, 0, 1], [2, 1, 2]], tenon.rand(3, dtype=tenon.float64, requires_grad=True)

    def attention(values, dense):
        return tenon.sparse.mm(tenon.sparse.softmax(tenon.sparse_coo_tensor(indices, values), 0) * values.sum(), dense)

    assert tenon.autograd.gradgradcheck(attention, (values, tenon.rand(3, 2, dtype=tenon.float64, requires_grad=True)))


def test_a_write_after_use_is_noticed():
    x = small()
    loss = (x @ tenon.ones(3, requires_grad=True)).sum()
    x.mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_huge_matrix_costs_only_its_entries():
    size, random = 10**7, np.random.default_rng(0)
    indices, values = random.integers(size, size=(2, 10**6)), random.random(10**6, np.float32)
    tracemalloc.start()
    x = tenon.sparse_coo_tensor(indices, values, (size, size))
    totals = (x.t() @ tenon.ones(size)).sum(), (x + x.t()).sum() / 2, tenon.sparse.sum(x, 0).values().sum()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500e6
    assert [total.item() for total in totals] == pytest.approx([values.sum(dtype=np.float64)] * 3, rel=1e-5)
    with pytest.raises(MemoryError):
        x.to_dense()


def test_a_control_group_limits_allocations(tmp_path, monkeypatch):
    files = {
        "meminfo": "MemAvailable: 8000000 kB\nSwapFree: 0 kB",
        "self/cgroup": "0::/job/step",
        "job/step/memory.max": "max",
        "job/memory.max": "1000000000",
        "job/memory.current": "950000000",
        "job/memory.stat": "inactive_file 40000000\nactive_file 10000000",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(capacity, "_PROC", tmp_path)
    monkeypatch.setattr(capacity, "_GROUPS", tmp_path)
    with pytest.raises(tenon.OutOfMemoryError, match=r"cannot allocate 0\.40 GB: only 0\.10 GB are available"):
        tenon.zeros(10**4, 10**4, layout=tenon.sparse_csr).to_dense()


def test_a_compiled_function_falls_back_and_stays_right():
    layer = nn.Linear(4, 4)
    compiled = tenon.compile(lambda graph, x: (graph @ layer(x)).relu())
    x = tenon.randn(3, 4)
    graphs = [small().to_dense(), small(), small() * 2, small().to_sparse_csr(), small().to_dense() * 3]
    with pytest.warns(tenon.CompileWarning, match="sparse"):
        results = [compiled(graph, x) for graph in graphs]
    assert_close(results, [(graph.to_dense() @ layer(x)).relu() for graph in graphs])


@pytest.mark.parametrize("suffix", [".pt", ".safetensors", ".params"])
def test_files(tmp_path, suffix):
    tensors = {str(layout): small().to_sparse(layout=layout) for layout in LAYOUTS}
    for value in (tensors, {"rows": tenon.eye(3).to_sparse(1), "matrix": tensors["tenon.sparse_csr"]}):
        tenon.save(value, path := tmp_path / f"tensors{suffix}")
        assert repr(tenon.load(path)) == repr(value)


def test_files_go_to_and_from_pytorch(tmp_path):
    torch = pytest.importorskip("torch")
    ours = [small(), nn.Parameter(small().to_sparse_csr()), tenon.ones(2, 2, 2).to_sparse(1)]
    tenon.save(ours, tmp_path / "ours.pt")
    with warnings.catch_warnings(action="ignore"):
        theirs = torch.load(tmp_path / "ours.pt")
    assert [x.to_dense().tolist() for x in theirs] == [x.to_dense().tolist() for x in ours]
    torch.save(theirs, tmp_path / "theirs.pt")
    assert repr(tenon.load(tmp_path / "theirs.pt")) == repr(ours)
