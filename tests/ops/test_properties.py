"""Indexing and chains of views, on generated shapes, against NumPy.

Each tensor holds its elements' own positions. So whatever an expression gives also says which elements a write to it
must change, and where its gradient must go.
"""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import tenon

SHAPES = arrays.array_shapes(min_dims=1, max_dims=4, min_side=1, max_side=4)


def numbered(shape):
    return np.arange(math.prod(shape), dtype=np.float64).reshape(shape)


def slices(size):
    bound = st.none() | st.integers(-size - 1, size + 1)
    return st.builds(slice, bound, bound, st.none() | st.integers(1, 3))


@st.composite
def basic_subscripts(draw, shape):
    entries = [draw(slices(size) | st.integers(-size, size - 1) if size else slices(0)) for size in shape]
    first = draw(st.integers(0, len(shape)))
    entries[first : draw(st.integers(first, len(shape)))] = [...]
    if draw(st.booleans()):
        entries.insert(draw(st.integers(0, len(entries))), None)
    return tuple(entries)


@st.composite
def advanced_subscripts(draw, shape):
    """Index arrays among slices, or one mask. Ints are left out, since NumPy counts them as arrays here."""
    if draw(st.booleans()):
        first = draw(st.integers(0, len(shape) - 1))
        covered = shape[first : draw(st.integers(first + 1, len(shape)))]
        return (*[slice(None)] * first, draw(arrays.arrays(bool, covered)))
    index_shapes = st.sampled_from([(1,), (3,), (2, 1), (2, 3)])
    return tuple(
        draw(slices(size) | arrays.arrays(np.int64, index_shapes, elements=st.integers(-size, size - 1)))
        for size in shape
    )


def one_view(data, x, array):
    """Cut the same view of a tensor and of an array."""
    kind = data.draw(st.sampled_from(["subscript", "permute", "unsqueeze", "squeeze", "merge"]))
    if kind == "subscript":
        subscript = data.draw(basic_subscripts(array.shape))
        return x[subscript], array[subscript]
    if kind == "permute":
        axes = data.draw(st.permutations(range(array.ndim)))
        return x.permute(axes), array.transpose(axes)
    if kind == "unsqueeze":
        axis = data.draw(st.integers(0, array.ndim))
        return x.unsqueeze(axis), np.expand_dims(array, axis)
    if kind == "squeeze":
        return x.squeeze(), array.squeeze()
    shape = (math.prod(array.shape[:2]), *array.shape[2:])
    try:
        merged = array.reshape(shape, copy=False)
    except ValueError:
        with pytest.raises(tenon.ShapeError, match="use reshape"):
            x.view(shape)
        return x, array
    return x.view(shape), merged


@given(st.data(), SHAPES)
def test_reading_and_its_gradient(data, shape):
    subscript = data.draw(basic_subscripts(shape) | advanced_subscripts(shape))
    x, wanted = tenon.tensor(numbered(shape), requires_grad=True), numbered(shape)[subscript]
    np.testing.assert_array_equal(x[subscript].detach().numpy(), wanted, strict=True)
    x[subscript].sum().backward()
    assert x.grad.flatten().tolist() == np.bincount(wanted.astype(int).ravel(), minlength=x.numel()).tolist()


@given(st.data(), SHAPES)
def test_assignment(data, shape):
    subscript = data.draw(basic_subscripts(shape) | advanced_subscripts(shape))
    x, wanted = tenon.tensor(numbered(shape)), numbered(shape)
    values = np.asarray(-1 - wanted[subscript])  # A repeated position gets one value, so the order cannot matter.
    x[subscript], wanted[subscript] = tenon.tensor(values), values
    np.testing.assert_array_equal(x.numpy(), wanted, strict=True)


@given(st.data(), SHAPES, st.integers(1, 4))
def test_a_write_through_a_chain_of_views(data, shape, length):
    leaf, wanted = tenon.tensor(numbered(shape), requires_grad=True), numbered(shape)
    view, part = (base := leaf.clone()), wanted
    for _ in range(length):
        view, part = one_view(data, view, part)
    np.testing.assert_array_equal(view.detach().numpy(), part, strict=True)

    slopes = np.where(np.isin(wanted, part), 3.0, 1.0)
    view.mul_(3)
    part *= 3
    np.testing.assert_array_equal(base.detach().numpy(), wanted)
    base.sum().backward()
    np.testing.assert_array_equal(leaf.grad.numpy(), slopes)
