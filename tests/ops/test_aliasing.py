"""Shared memory: views, NumPy arrays, `out=`, copies, and the writes that are refused."""

import copy
import pickle

import numpy as np
import pytest

import tenon
import tenon.testing
from tenon.nn import functional as F


def test_from_numpy_and_numpy_share_memory():
    array = np.arange(6.0).reshape(2, 3)
    x = tenon.from_numpy(array)
    x[0] += 10
    array[1, 2] = -1
    x.t().numpy()[0, 1] = 7
    assert x.tolist() == array.tolist() == [[10, 11, 12], [7, 4, -1]]


def test_tensor_copies_and_as_tensor_shares():
    array = np.zeros(2)
    copied, shared = tenon.tensor(array), tenon.as_tensor(array)
    array[0] = 1
    assert (copied.tolist(), shared.tolist()) == ([0, 0], [1, 0])


def test_negative_strides():
    array = np.arange(6).reshape(2, 3)
    x = tenon.from_numpy(array[::-1, ::-2])
    assert x.stride() == (-3, -2)
    assert (x + 1).tolist() == [[6, 4], [3, 1]]
    assert x.reshape(-1).tolist() == [5, 3, 2, 0]
    x[0, 1:] = -1
    assert array.tolist() == [[0, 1, 2], [-1, 4, 5]]


def test_a_read_only_array_can_be_read_but_not_written():
    x = tenon.from_numpy(np.frombuffer(bytes([1, 2]), np.uint8))
    assert x.clone().add_(1).tolist() == [2, 3]
    for write in (x.zero_, x[1:].neg_, lambda: x.__setitem__([0], 0), lambda: tenon.add(x, 1, out=x)):
        with pytest.raises(RuntimeError, match="read-only"):
            write()
    assert x.tolist() == [1, 2]


def test_an_unaligned_array_is_refused():
    with pytest.raises(ValueError, match=r"from_numpy: .*not aligned"):
        tenon.from_numpy(np.zeros(9, np.uint8)[1:].view(np.float32))


def test_a_0_dim_tensor_index_gives_a_view():
    counts = tenon.zeros(2, 2)
    for row, column in zip(tenon.tensor([0, 1, 1]), tenon.tensor([1, 0, 0]), strict=True):
        counts[row][column] += 1
    assert counts.tolist() == [[0, 1], [2, 0]]


def test_a_write_through_a_view_reaches_the_gradient():
    x = tenon.tensor([1.0, 2.0, 3.0, 4.0], requires_grad=True)
    y = x.clone()
    other = y[1:]
    y.view(2, 2).t()[1].mul_(x[0])  # Now y is [a, ab, c, ad].
    other.sum().backward()
    assert x.grad.tolist() == [6, 1, 1, 1]


@pytest.mark.parametrize("cut", [lambda y: y.split(1), lambda y: y.chunk(2), tenon.unbind, list])
def test_one_of_several_views_refuses_a_recorded_write(cut):
    y = tenon.ones(2, requires_grad=True).clone()
    with pytest.raises(RuntimeError, match=r"add_: .*several views"):
        cut(y)[0].add_(1)
    plain = tenon.ones(2)
    cut(plain)[0].add_(1)
    assert (y.tolist(), plain.tolist()) == ([1, 1], [2, 1])


@pytest.mark.parametrize(
    "make", [lambda x: x.sum(0), lambda x: x.t().reshape(2, 2, 1)[0, :, 0].clone(), lambda x: x @ x[0]]
)
def test_a_result_made_without_grad_is_no_view(make):
    with tenon.no_grad():
        total = make(tenon.ones(2, 2))
    total += tenon.ones(2, requires_grad=True)
    assert total.requires_grad


def test_overlapping_and_expanded_targets_are_refused():
    x = tenon.arange(4.0)
    for write in (
        lambda: x[1:].add_(x[:-1]),
        lambda: tenon.neg(x[1:], out=x[:-1]),
        lambda: x.view(2, 2).add_(x.view(2, 2).t()),
        lambda: x.expand(2, 4).add_(1),
        lambda: tenon.cat([x[:2], x[2:3]], out=x[1:]),
        lambda: tenon.index_select(x, 0, tenon.arange(4), out=x),
        lambda: x.scatter_(0, tenon.arange(4), x),
    ):
        with pytest.raises(RuntimeError, match="clone"):
            write()
    assert x.add_(x).tolist() == [0, 2, 4, 6]


def test_out_is_checked_before_anything_is_written():
    x, whole = tenon.ones(2, 2), tenon.zeros(2, dtype=tenon.int64)
    values = tenon.zeros(2)
    with pytest.raises(RuntimeError, match=r"max: .*cannot be written"):
        tenon.max(x, 0, out=(values, tenon.zeros(2)))
    with pytest.raises(RuntimeError, match=r"max: .*one memory location"):
        tenon.max(x, 0, out=(values, whole[:1].expand(2)))
    with pytest.raises(RuntimeError, match=r"exp: .*cannot be written"):
        tenon.exp(x[0], out=whole)
    with pytest.raises(RuntimeError, match=r"mm: .*cannot be written"):
        tenon.mm(x, x, out=x.double())
    with pytest.raises(RuntimeError, match=r"neg: .*differentiation"):
        tenon.neg(tenon.ones(2, requires_grad=True), out=values)
    assert not values.any() and not whole.any()
    assert tenon.ones(2, out=whole).tolist() == [1, 1]


def test_changing_shape_in_place_keeps_sharing():
    base = tenon.zeros(2, 2)
    row = base[0].unsqueeze_(1)
    row[1] = 5
    assert (row.shape, base.tolist()) == ((2, 1), [[0, 5], [0, 0]])


def test_memory_formats():
    x = tenon.arange(24).view(1, 2, 3, 4)
    last = x.contiguous(memory_format=tenon.channels_last)
    assert last.stride()[1:] == last.clone().stride()[1:] == (1, 8, 2)
    assert last.equal(x)
    assert last.contiguous(memory_format=tenon.channels_last) is last
    assert last.clone(memory_format=tenon.contiguous_format).is_contiguous()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("dtype", [tenon.float32, tenon.bfloat16])
def test_duplicates_are_independent(duplicate, dtype):
    x = tenon.nn.Parameter(tenon.tensor([1.0, 2.0], dtype=dtype))
    x.label = ["tag"]
    first, second = duplicate([x, x])
    assert first is second
    assert (type(first), first.dtype, first.requires_grad, first.label) == (type(x), dtype, True, ["tag"])
    first.data.zero_()
    assert x.tolist() == [1, 2]


def test_deepcopy_keeps_a_gradient_and_refuses_a_history():
    x = tenon.ones(2, requires_grad=True)
    (x * 3).sum().backward()
    twin = copy.deepcopy(x)
    assert twin.grad.tolist() == [3, 3] and twin.grad is not x.grad
    with pytest.raises(RuntimeError, match="only a leaf"):
        copy.deepcopy(x * 2)


def test_detach_in_place_and_retain_grad():
    x = tenon.ones(2, requires_grad=True)
    y = x * 2
    y.retain_grad()
    y.backward(tenon.tensor([1.0, 2.0]))
    assert (y.grad.tolist(), x.grad.tolist()) == ([1, 2], [2, 4])
    with pytest.raises(RuntimeError, match="view"):
        y[0].detach_()
    assert y.detach_() is y and y.is_leaf and not y.requires_grad


VIEWABLE = {
    "softmax": lambda x: x.softmax(1),
    "log_softmax": lambda x: x.double().log_softmax(1),
    "logsigmoid": F.logsigmoid,
    "masked_fill": lambda x: x.masked_fill(x > 0, 1),
    "tril": tenon.tril,
    "triu": tenon.triu,
    "renorm": lambda x: x.renorm(2, 0, 1),
    "layer_norm": lambda x: F.layer_norm(x, x.shape[-1:]),
    "rms_norm": lambda x: F.rms_norm(x, x.shape[-1:]),
    "batch_norm": lambda x: F.batch_norm(x, None, None, training=True),
    "instance_norm": F.instance_norm,
    "group_norm": lambda x: F.group_norm(x, 2),
}


@pytest.mark.parametrize("size", [4, 34])
@pytest.mark.parametrize("name", VIEWABLE)
def test_results_that_pytorch_makes_contiguous_can_be_viewed(name, size):
    x, call = tenon.randn(size, size, size).transpose(0, 2), VIEWABLE[name]
    tenon.testing.assert_close(call(x).view(-1), call(x.contiguous()).view(-1), rtol=1e-4, atol=1e-4)


def test_a_compiled_normalisation_can_be_viewed():
    x, flat = tenon.randn(3, 4, 5).mT, lambda x: F.layer_norm(x, [4]).view(-1)
    tenon.testing.assert_close(tenon.compile(flat, fullgraph=True)(x), flat(x))


def test_batch_norm_stays_channels_last():
    x = tenon.randn(2, 3, 4, 5).contiguous(memory_format=tenon.channels_last)
    assert F.batch_norm(x, None, None, training=True).stride() == x.stride()
