"""Stride arithmetic against NumPy. Each array here holds its own addresses, so its values say where elements lie."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tenon.kernels.buffer import Buffer, merge_axes, shared_order

INT = np.dtype(np.int64)
shapes = st.lists(st.integers(0, 4) | st.sampled_from([1, 2, 6]), max_size=4).map(tuple)


def addresses(buffer):
    steps = (index * stride for index, stride in zip(np.indices(buffer.shape), buffer.strides, strict=True))
    return sum(steps, np.full(buffer.shape, buffer.offset))


def assert_locates(buffer, array):
    np.testing.assert_array_equal(addresses(buffer), array, strict=True)


@st.composite
def views(draw):
    """Cut the same view, by random steps, from a buffer and from an array."""
    shape = draw(shapes)
    buffer, array = Buffer.dense(shape, INT), np.arange(math.prod(shape)).reshape(shape)
    for kind in draw(st.lists(st.sampled_from(["permute", "slice", "select", "flip", "split", "expand"]), max_size=4)):
        if not array.ndim:
            break
        axis = draw(st.integers(0, array.ndim - 1))
        size, before = array.shape[axis], (slice(None),) * axis
        if kind == "permute":
            axes = draw(st.permutations(range(array.ndim)))
            buffer, array = buffer.permute(axes), array.transpose(axes)
        elif kind == "slice":
            span = draw(st.slices(size))
            kept = range(size)[span]
            buffer, array = buffer.slice(axis, kept.start, len(kept), kept.step), array[(*before, span)]
        elif kind == "select" and size:
            index = draw(st.integers(0, size - 1))
            buffer, array = buffer.select(axis, index), array[(*before, index, ...)]
        elif kind == "flip":
            buffer, array = buffer.flip(axis), np.flip(array, axis)
        elif kind == "split" and size % 2 == 0:
            halved = (*array.shape[:axis], 2, size // 2, *array.shape[axis + 1 :])
            buffer, array = buffer.split(axis, 2), array.reshape(halved)
        elif kind == "expand":
            wider = (2, *(3 if size == 1 else size for size in array.shape))
            buffer, array = buffer.expand(wider), np.broadcast_to(array, wider)
    return buffer, array


@settings(max_examples=300)
@given(views())
def test_views_locate_the_elements_that_numpy_does(view):
    buffer, array = view
    assert_locates(buffer, array)
    assert buffer.size == array.size
    assert buffer.is_dense() == array.flags.c_contiguous
    if array.size:
        assert buffer.is_broadcast == (np.unique(array).size < array.size)
        assert_locates(Buffer.describing(array), array - array.flat[0])


@settings(max_examples=300)
@given(views(), st.data())
def test_reshape_is_a_view_exactly_when_numpy_finds_one(view, data):
    buffer, array = view
    shape, left = [], array.size
    for _ in range(data.draw(st.integers(0, 3))):
        shape.append(data.draw(st.sampled_from([size for size in range(1, max(left, 3) + 1) if left % size == 0])))
        left //= shape[-1]
    shape.append(left)
    reshaped = buffer.reshape(shape)
    if reshaped is None:
        with pytest.raises(ValueError, match="copy"):
            array.reshape(shape, copy=False)
    else:
        assert_locates(reshaped, array.reshape(shape, copy=False))


@given(views())
def test_merging_axes_keeps_the_elements_of_all_buffers_in_step(view):
    buffers = [view[0], Buffer.dense(view[0].shape, INT)]
    for before, after in zip(buffers, merge_axes(buffers), strict=True):
        assert addresses(after).ravel().tolist() == addresses(before).ravel().tolist()
    assert len(merge_axes(buffers[1:])[0].shape) == 1 or 0 in view[0].shape


@given(st.permutations(range(4)), st.lists(st.integers(2, 4), min_size=4, max_size=4))
def test_a_dense_buffer_lies_in_the_order_asked_for(order, shape):
    buffer = Buffer.dense(shape, INT, order)
    assert addresses(buffer).transpose(order).ravel().tolist() == list(range(buffer.size))
    assert (buffer.order, buffer.memory.nbytes) == (tuple(order), 8 * buffer.size)
    assert buffer.is_dense(order)


def test_a_result_follows_its_full_sized_operands_if_they_agree():
    rows, columns, bias = Buffer.dense((2, 3), INT), Buffer.dense((2, 3), INT, (1, 0)), Buffer.dense((3,), INT)
    assert shared_order((2, 3), [columns, bias]) == (1, 0)
    assert shared_order((2, 3), [columns, rows]) == (0, 1)
