"""Subscripts, and the operators that gather and scatter."""

import math

from hypothesis import strategies as st

from tests.ops.cases import integers, mask, values
from tests.oracle.draws.arranging import BOUNDS, anything
from tests.oracle.strategies import REAL, axes, broadcasting_to, call, draws, filled, shapes, sizes, tensors

COMBINABLE = (*REAL, "complex64")


def resized(shape, dim, size):
    return tuple(size if axis == dim % len(shape) else each for axis, each in enumerate(shape))


def distinct(size, low=0):
    """Positions with no repeats, since PyTorch leaves open which of two writes stays."""
    return st.lists(st.integers(low, low + size - 1), unique=True, max_size=size).map(
        lambda chosen: values(*chosen, dtype="int64")
    )


@st.composite
def subscripts(draw, shape, has_repeats):
    """Return a subscript, and whether it holds a mask."""
    entries, count, has_mask = [], draw(sizes(1, min(shape))), False
    for size in shape[: draw(sizes(1, len(shape)))]:
        kind = draw(st.sampled_from(["int", "slice", "slice", "tensor", "tensor", "mask"]))
        if kind == "int":
            entries.append(draw(st.integers(-size, size - 1)))
        elif kind == "slice":
            entries.append(slice(draw(BOUNDS), draw(BOUNDS), draw(st.sampled_from([None, 2]))))
        elif kind == "mask":
            chosen = draw(st.permutations(range(size)))[:count]
            entries.append(values(*(position in chosen for position in range(size))))
            has_mask = True
        elif has_repeats:
            entries.append(integers(*draw(st.sampled_from([(count,), (2, 1)])), low=-size, high=size))
        else:
            entries.append(values(*draw(st.permutations(range(-size, 0)))[:count]))
        entries += [None] * (draw(sizes(0, 5)) == 5)
    return tuple(entries), has_mask


def assigned(library, x, subscript, value):
    x[subscript] = value
    return x


@draws("index", "index_assign")
def subscripting(draw, name):
    x = draw(anything(1, low=1))
    subscript, has_mask = draw(subscripts(x.shape, has_repeats=name == "index"))
    if name == "index":
        case = call(name, x, subscript).through(lambda library, x, subscript: x[subscript])
    else:
        case = call(name, x, subscript, draw(sizes() | tensors(shapes(0, 1, 1, 2), (x.dtype,)))).through(assigned)
    return case.reading_values() if has_mask else case


@draws("index_put")
def index_put(draw, name):
    x, count = draw(tensors(shapes(1, 3, 1), COMBINABLE)), draw(sizes(0, 4))
    indices = tuple(integers(count, low=-size, high=size) for size in x.shape[: draw(sizes(1, len(x.shape)))])
    return call(name, x, indices, filled(draw(broadcasting_to((count, *x.shape[len(indices) :]))), x.dtype), True)


@draws("index_select", "index_fill", "index_add", "index_copy", "index_reduce")
def by_slices(draw, name):
    x = draw(tensors(shapes(1, 3, 1), REAL) if name in ("index_add", "index_reduce") else anything(1, low=1))
    dim = draw(axes(x))
    size = x.shape[dim]
    index = draw(distinct(size)) if name == "index_copy" else integers(draw(sizes(0)), high=size)
    source = filled(resized(x.shape, dim, index.shape[0]), x.dtype)
    if name == "index_reduce":
        reduce = draw(st.sampled_from(["prod", "mean", "amax", "amin"]))
        return call(name, x, dim, index, source, reduce, include_self=draw(st.booleans()))
    if name == "index_fill":
        return call(name, x, dim, index, draw(st.sampled_from([3, filled((), x.dtype)])))
    options = {"alpha": draw(sizes())} if name == "index_add" else {}
    return call(name, x, dim, index, *[source] * (name != "index_select"), **options)


@draws("gather", "take_along_dim", "scatter", "scatter_add", "scatter_reduce")
def by_elements(draw, name):
    x = draw(tensors(shapes(1, 4, 1, 4), REAL if name == "scatter_reduce" else COMBINABLE))
    dim = draw(axes(x))
    if name == "take_along_dim":
        shape = tuple(draw(st.sampled_from([size, 1])) for size in x.shape)
        return call(name, x, integers(*resized(shape, dim, draw(sizes())), high=x.shape[dim]), dim)
    shape = resized([draw(sizes(1, size)) for size in x.shape], dim, 1 if name == "scatter" else draw(sizes()))
    index, source = integers(*shape, high=x.shape[dim]), filled(shape, x.dtype)
    if name == "scatter_reduce":
        reduce = draw(st.sampled_from(["sum", "prod", "mean", "amax", "amin"]))
        return call(name, x, dim, index, source, reduce, include_self=draw(st.booleans()))
    given = draw(st.sampled_from([source, 2])) if name == "scatter" else source
    return call(name, x, dim, index, *[given] * (name != "gather"))


@draws("take", "put")
def flat(draw, name):
    x = draw(tensors(shapes(low=1), COMBINABLE))
    count, accumulate = math.prod(x.shape), draw(st.booleans())
    index = integers(*draw(shapes(0, 2)), low=-count, high=count) if accumulate else draw(distinct(count))
    return call(name, x, index, *[filled(index.shape, x.dtype), accumulate] * (name == "put"))


@draws("nonzero", "argwhere")
def nonzero(draw, name):
    return call(name, draw(anything())).reading_values()


@draws("nonzero_static")
def nonzero_static(draw, name):
    return call(name, mask(*draw(shapes(1))), size=draw(sizes(0, 9)), fill_value=draw(st.integers(-2, 2)))


@draws("masked_select", "masked_scatter")
def masked(draw, name):
    x = draw(anything())
    chosen = mask(*draw(broadcasting_to(x.shape)))
    if name == "masked_select":
        return call(name, x, chosen).reading_values()
    return call(name, x, chosen, filled((math.prod(x.shape) + draw(sizes(0, 2)),), x.dtype))


@draws("unravel_index")
def unravel_index(draw, name):
    return call(name, integers(*draw(shapes(0, 2)), low=-9, high=99), draw(shapes(1, 3, 1)))
