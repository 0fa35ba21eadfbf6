"""What the sparse scenarios cannot record: refusals, the warning, memory, SciPy and awkward text."""

import re
import tracemalloc

import numpy as np
import pytest
from scipy import sparse as scipy

import tenon
import tenon.mx as mx
from tenon.kernels.memory import empty_pool
from tenon.mx import nd


def matrix():
    return nd.sparse.csr_matrix(([1, 2, 3], [1, 0, 2], [0, 1, 1, 3]), shape=(3, 4))


REFUSALS = {
    "has 4 at entry 0, out of range": lambda: nd.sparse.csr_matrix(([1], [4], [0, 1]), shape=(1, 4)),
    "must not fall": lambda: nd.sparse.csr_matrix(([1, 2], [0, 1], [0, 2, 1, 2])),
    "has 3 at entry 1, out of range": lambda: nd.sparse.row_sparse_array(([[1], [2]], [0, 3]), shape=(3, 1)),
    "the row 3 is out of range": lambda: matrix().tostype("row_sparse").retain(nd.array([3])),
    "needs 2 axes": lambda: nd.ones((2, 2, 2)).tostype("csr"),
    "must be one of": lambda: nd.ones(2).tostype("coo"),
    "meet with sizes (4, 3)": lambda: nd.dot(matrix(), nd.ones((3, 2))),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals(message):
    with pytest.raises(mx.MXNetError, match=re.escape(message)):
        REFUSALS[message]()


def test_an_operator_that_makes_its_input_dense_warns_at_the_users_line():
    with pytest.warns(UserWarning, match="fallback: exp makes dense copies of its inputs, which are csr") as caught:
        result = nd.exp(matrix())
    assert (result.stype, caught[0].filename) == ("default", __file__)


def test_scipy_and_tenon_both_ways():
    original = scipy.random_array((5, 6), density=0.4, format="coo", rng=0)
    for array in (nd.array(original), nd.sparse.csr_matrix((original.data, original.coords), (5, 6))):
        assert (array.stype, array.dtype) == ("csr", np.float64)
        assert (array.asscipy() != original).nnz == 0
    rows = original.tocsr()
    shared = nd.from_tenon(tenon.sparse.from_scipy(rows))
    assert np.shares_memory(tenon.sparse.to_scipy(shared.to_tenon()).data, rows.data)


@pytest.mark.parametrize("stype", ["default", "row_sparse"])
def test_a_lazy_step_allocates_nothing_of_the_weights_size(stype):
    size = 10**6
    weight = mx.gluon.Parameter("weight", shape=(size, 4), stype=stype, grad_stype="row_sparse")
    weight.initialize(mx.init.One())
    trainer = mx.gluon.Trainer([weight], "adam")
    batch = nd.sparse.csr_matrix(([1, 2], [7, size - 1], [0, 1, 2]), shape=(2, size))

    def step():
        with mx.autograd.record():
            loss = nd.dot(batch, weight.data()) + nd.Embedding(
                nd.array([3, 7]), weight.data(), size, 4, sparse_grad=True
            )
        loss.backward()
        trainer.step(2)

    step()
    empty_pool()
    tracemalloc.start()
    step()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size
    assert np.flatnonzero(weight.data().asnumpy()[:, 0] != 1).tolist() == [3, 7, size - 1]


def test_a_damaged_file_is_refused_or_read(tmp_path):
    nd.save(tmp_path / "arrays", [matrix(), matrix().tostype("row_sparse")])
    content, refused = (tmp_path / "arrays").read_bytes(), 0
    for position in range(24, len(content)):
        try:
            for array in nd.load_frombuffer(content[:position] + b"\x7f" + content[position + 1 :]):
                assert array.data.size < 100
        except mx.MXNetError:
            refused += 1
    assert refused > len(content) / 2


def read(path, text):
    path.write_bytes(text.encode())
    batch = next(mx.io.LibSVMIter(data_libsvm=path, data_shape=(3,), batch_size=2))
    return batch.data[0].asnumpy().tolist(), batch.label[0].asnumpy().tolist()


@pytest.mark.parametrize(
    "text",
    [
        "+1 0:0.5 2:2\n-1\n",
        "\ufeff# title\r\n1\t2:2e0  0:.5 # note\r\n\r\n-1.0 ",
        "1 qid:3 0:0.5 2:2\n-1 qid:3 1:0",
    ],
)
def test_libsvm_as_people_write_it(tmp_path, text):
    assert read(tmp_path / "data", text) == ([[0.5, 0, 2], [0, 0, 0]], [1, -1])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 3:1", "the column 3 is out of range: there are 3, counted from 0"),
        ("1 0:1 0:2", "the column 0 is there twice"),
        ("1 0:0,5", "'0,5' is not a number; write it with a decimal point"),
        ("1 0.5", "'0.5' is not of the form column:value"),
        ("0:1 1:2", "it must start with a label"),
        ("1 x:2", "'x' is not a whole number"),
    ],
)
def test_libsvm_refusals_name_the_line(tmp_path, line, message):
    with pytest.raises((mx.MXNetError, ValueError), match=re.escape(f"line 2: {message}")):
        read(tmp_path / "data", f"1 0:1\n{line}\n")
