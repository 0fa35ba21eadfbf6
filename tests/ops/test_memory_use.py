"""What the tables cannot see: which memory an operator touches, and what a tensor says about its own."""

import array
import os
import tracemalloc

import numpy as np
import pytest

import tenon
from tenon import aten

ROWS = tenon.tensor([3, 1])
WRITES = {
    "subscript": lambda x: x.__setitem__(ROWS, 2.0),
    "separated subscripts": lambda x: x.view(1024, 2, 512).__setitem__((ROWS, slice(None), ROWS), 2.0),
    "a mask of rows": lambda x: x.__setitem__(tenon.arange(1024) == 3, 2.0),
    "scatter_": lambda x: x.scatter_(1, ROWS[None], 2.0),
    "scatter_add_": lambda x: x.T.scatter_add_(0, ROWS[None], tenon.ones(1, 2)),
    "index_add_": lambda x: x.index_add_(0, ROWS, tenon.ones(2, 1024)),
    "index_put_": lambda x: aten.index_put_(x, (ROWS, ROWS), tenon.ones(2), accumulate=True),
    "index_fill_": lambda x: x.index_fill_(1, ROWS, 2.0),
    "put_": lambda x: x.T.put_(ROWS, tenon.ones(2)),
}


@pytest.mark.parametrize("name", WRITES)
def test_an_indexed_write_does_not_copy_the_tensor(name, monkeypatch):
    monkeypatch.setattr("tenon.prims.base.allocate", lambda layout: pytest.fail("a kernel made a new tensor"))
    x = tenon.from_numpy(np.zeros((1024, 1024), np.float32))
    tracemalloc.start()
    try:
        WRITES[name](x)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < x.nbytes // 8
    assert x.numpy().any()


@pytest.mark.parametrize("count", [5, 50_000], ids=["reference", "kernel"])
class TestWritingInPlace:
    def test_it_matches_numpy(self, count):
        index, values = np.random.default_rng(0).integers(0, 9, (2, count))
        x, wanted = tenon.zeros(9, dtype=tenon.int64), np.bincount(index, values, 9)
        x.scatter_add_(0, tenon.tensor(index), tenon.tensor(values))
        x.index_add_(0, tenon.tensor(index), tenon.tensor(values))
        np.testing.assert_array_equal(x.numpy(), 2 * wanted)

    def test_a_late_bad_index_changes_nothing(self, count):
        x, index = tenon.zeros(count), tenon.arange(1, count + 1)
        with pytest.raises(IndexError, match=f"index {count} is out of range"):
            x[index] = 1.0
        assert not x.any()

    def test_it_reads_its_own_memory_before_writing_it(self, count):
        x = tenon.arange(count).flip(0)
        x[x] = x
        assert tenon.equal(x, tenon.arange(count))

    def test_a_saved_tensor_notices(self, count):
        y = tenon.ones(count, requires_grad=True).exp()
        y.detach()[tenon.arange(count)] = 0.0
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            y.sum().backward()


def test_an_indexed_write_refuses_expanded_and_read_only_memory():
    with pytest.raises(RuntimeError, match="share one memory location"):
        tenon.zeros(1).expand(4).index_fill_(0, ROWS, 1.0)
    with pytest.raises(RuntimeError, match="read-only"):
        tenon.frombuffer(bytes(16), dtype=tenon.float32)[ROWS] = 1.0


def test_as_strided_reaches_the_gaps_of_borrowed_memory_and_no_further():
    x = tenon.from_numpy(np.arange(10.0)[1:8:3]).requires_grad_()
    window = x.as_strided((2, 2), (5, 1))
    assert window.tolist() == [[1, 2], [6, 7]]
    window.sum().backward()
    assert x.grad.tolist() == [1, 0, 1]
    with pytest.raises(RuntimeError, match="need 8 elements, but the memory holds 7"):
        x.as_strided((8,), (1,))
    with pytest.raises(RuntimeError, match="runs backwards"):
        tenon.from_numpy(np.arange(4)[::-1]).as_strided((2,), (1,))


def test_a_view_knows_its_place():
    base = tenon.zeros(4, 5, dtype=tenon.int16)
    view = base[1:, 2:].diagonal(1)
    assert (view.storage_offset(), view.stride(), view.nbytes, view.itemsize) == (8, (6,), 4, 2)
    assert view.is_set_to(base.as_strided((2,), (6,), 8))
    assert not view.is_set_to(base.as_strided((2,), (6,), 7))
    assert (view.untyped_storage().data_ptr(), len(view.untyped_storage())) == (base.data_ptr(), 40)
    assert (view.layout, view.is_cpu, view.is_sparse, view.get_device()) == (tenon.strided, True, False, -1)


def test_strides_are_as_asked():
    assert tenon.empty_strided((2, 3), (1, 7)).stride() == (1, 7)
    images = tenon.zeros(2, 3, 4, 5).to(memory_format=tenon.channels_last)
    assert images.is_contiguous(memory_format=tenon.channels_last)
    assert (images.is_contiguous(), images.dim_order()) == (False, (0, 2, 3, 1))


def test_a_change_of_shape_in_place_keeps_the_history_but_a_leaf_refuses():
    leaf = tenon.ones(2, 3, requires_grad=True)
    (leaf * 2).t_()[0].sum().backward()
    assert leaf.grad.tolist() == [[2, 0, 0], [2, 0, 0]]
    with pytest.raises(RuntimeError, match="leaf"):
        leaf.t_()
    with tenon.no_grad():
        leaf.unsqueeze_(0)
    assert (leaf.shape, leaf.is_leaf, leaf.requires_grad) == ((1, 2, 3), True, True)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_writes_to_shared_memory():
    x = tenon.ones(2, 3).T
    assert not x.is_shared()
    assert x.share_memory_()[0].is_shared()
    if not (child := os.fork()):
        x.numpy()[2, 0] = 5
        os._exit(0)
    os.waitpid(child, 0)
    assert x.tolist() == [[1, 1], [1, 1], [5, 1]]


def test_buffers_are_shared_both_ways():
    numbers = array.array("i", [1, 2])
    tenon.asarray(numbers, dtype=tenon.int32)[0] = 7
    np.from_dlpack(x := tenon.zeros(2))[1] = 3
    assert (numbers[0], x.tolist()) == (7, [0, 3])


def test_the_bindings_check_ranks_and_print(capsys):
    with pytest.raises(RuntimeError, match=r"aten.size3: expected 3 dimensions, but the tensor is \(2, 2\)"):
        aten.size3(tenon.eye(2))
    aten.print(ROWS)
    assert capsys.readouterr().out == "tensor([3, 1])\n"
