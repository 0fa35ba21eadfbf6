"""Views, their copying and scattering counterparts, joins and splits."""

import math

from hypothesis import strategies as st

from tests.ops.cases import Named, integers
from tests.oracle.strategies import ANY, FLOATS, axes, broadcasting_to, call, draws, filled, shapes, sizes, tensors

SMALL = st.integers(-3, 3)
BOUNDS = st.none() | st.integers(-6, 6)


def anything(min_dims=0, max_dims=4, low=0):
    return tensors(shapes(min_dims, max_dims, low, 4), (*FLOATS, *ANY))


def two_axes(x):
    return st.permutations(range(len(x.shape))).map(lambda order: (order[0], order[1] - len(order)))


def some_axes(x):
    return st.lists(st.sampled_from(range(max(len(x.shape), 1))), unique=True).map(tuple)


def rebinding(name, x, *args):
    return call(name, x, *args).through(lambda library, x, *args: getattr(x.clone(), name)(*args))


@st.composite
def reshapings(draw, x):
    shape = list(draw(st.permutations([*x.shape, 1])))
    cut = draw(st.integers(0, len(shape)))
    return (draw(st.sampled_from([-1, math.prod(shape[:cut])])), *shape[cut:])


@st.composite
def windows(draw):
    """A size, stride and offset that mostly lie inside a small tensor."""
    size = draw(shapes(0, 3, high=3))
    return size, tuple(draw(st.integers(0, 3)) for _ in size), draw(st.sampled_from([None, 0, 1, 2]))


@draws("ravel", "adjoint", "alias_copy", "fliplr", "flipud", "atleast_1d", "atleast_2d", "atleast_3d")
def alone(draw, name):
    return call(name, draw(anything()))


@draws("t", "t_copy", "t_", "detach_copy")
def matrix(draw, name):
    x = draw(anything(max_dims=2))
    return rebinding(name, x) if name == "t_" else call(name, x.constant() if name == "detach_copy" else x)


@draws("view", "reshape", "view_copy")
def reshaping(draw, name):
    x = draw(anything())
    return call(name, x, draw(reshapings(x)))


@draws("view_as", "reshape_as")
def reshaping_as(draw, name):
    x = draw(anything())
    return call(name, x, integers(*draw(st.permutations(x.shape))))


@draws("flatten", "transpose", "swapaxes", "transpose_copy", "movedim", "transpose_")
def by_two_axes(draw, name):
    x = draw(anything())
    return (rebinding if name == "transpose_" else call)(name, x, draw(axes(x)), draw(axes(x)))


@draws("squeeze", "squeeze_copy", "squeeze_", "unsqueeze", "unsqueeze_copy", "unsqueeze_", "unbind", "unbind_copy")
def by_one_axis(draw, name):
    x = draw(anything(low=1))
    return (rebinding if name.endswith("_") else call)(name, x, draw(axes(x)))


@draws("unflatten")
def unflatten(draw, name):
    x = draw(anything(1))
    return call(name, x, draw(axes(x)), draw(st.sampled_from([(-1,), (1, -1), (2, -1), (-1, 2, 1)])))


@draws("permute", "permute_copy")
def permute(draw, name):
    x = draw(anything())
    return call(name, x, tuple(draw(st.permutations(range(len(x.shape))))))


@draws("expand", "expand_copy", "broadcast_to", "expand_as", "broadcast_tensors", "broadcast_shapes")
def broadcasting(draw, name):
    shape = draw(shapes())
    x = draw(tensors(broadcasting_to(shape), ANY))
    if name == "broadcast_shapes":
        return call(name, x.shape, shape, draw(broadcasting_to(shape)))
    return call(name, x, integers(*shape) if name in ("expand_as", "broadcast_tensors") else shape)


@draws("meshgrid", "cartesian_prod")
def grids(draw, name):
    dtype = draw(st.sampled_from(ANY))
    lines = [filled((size,), dtype) for size in draw(shapes(1, 3, high=3))]
    return call(name, *lines, **({"indexing": draw(st.sampled_from(["ij", "xy"]))} if name == "meshgrid" else {}))


@draws("combinations")
def combinations(draw, name):
    return call(name, draw(anything(1, 1)), draw(sizes(1, 3)), draw(st.booleans()))


@draws("narrow", "narrow_copy")
def narrow(draw, name):
    x = draw(anything(1, low=1))
    least = -1 if name == "narrow" else 0  # PyTorch's `narrow_copy` loses the gradient of a range up to the end.
    return call(name, x, draw(axes(x)), draw(st.integers(least, 1)), draw(sizes(0, 2)))


@draws("select", "select_copy", "select_scatter")
def select(draw, name):
    x = draw(anything(1, low=1))
    dim = draw(axes(x)) % len(x.shape)
    source = [filled(x.shape[:dim] + x.shape[dim + 1 :], x.dtype)] * (name == "select_scatter")
    return call(name, x, *source, dim, draw(st.integers(-x.shape[dim], x.shape[dim])))


@draws("slice_copy", "slice_scatter")
def slicing(draw, name):
    x = draw(anything(1))
    dim, span = draw(axes(x)) % len(x.shape), (draw(BOUNDS), draw(BOUNDS), draw(sizes(1, 3)))
    part = (*x.shape[:dim], len(range(x.shape[dim])[slice(*span)]), *x.shape[dim + 1 :])
    return call(name, x, *[filled(part, x.dtype)] * (name == "slice_scatter"), dim, *span)


@draws("split", "split_copy", "unsafe_split", "chunk", "unsafe_chunk")
def evenly(draw, name):
    x = draw(anything(1))
    return call(name, x, draw(sizes()), draw(axes(x)))


@draws("split_with_sizes", "split_with_sizes_copy", "unsafe_split_with_sizes")
def by_sizes(draw, name):
    x = draw(anything(1))
    dim = draw(axes(x))
    first = draw(st.integers(0, x.shape[dim]))
    return call(name, x, [first, x.shape[dim] - first], dim)


@draws("tensor_split", "hsplit", "vsplit", "dsplit")
def by_sections(draw, name):
    x = draw(anything(1))
    cuts = draw(sizes(1, 3) | st.lists(st.integers(-5, 5), min_size=1, max_size=3))
    return call(name, x, cuts, *[draw(axes(x))] * (name == "tensor_split"))


@draws("cat", "stack", "hstack", "vstack", "dstack", "column_stack")
def joining(draw, name):
    first = draw(anything(max_dims=3))
    parts = [first, *draw(st.lists(tensors(st.just(first.shape), (*FLOATS, "int32", "bool")), max_size=2))]
    return call(name, parts, *[draw(axes(first))] * (name in ("cat", "stack")))


@draws("block_diag")
def block_diag(draw, name):
    return call(name, *draw(st.lists(tensors(shapes(0, 2, high=3), (*FLOATS, "int32")), min_size=1, max_size=3)))


@draws("repeat", "tile")
def tiling(draw, name):
    return call(name, draw(tensors(shapes(0, 3, high=3))), draw(shapes(1, 3, high=2)))


@draws("repeat_interleave")
def repeat_interleave(draw, name):
    x = draw(anything(1, 3))
    dim = draw(axes(x))
    if draw(st.booleans()):
        return call(name, x, integers(x.shape[dim], high=3), dim).reading_values()
    return call(name, x, draw(sizes(0, 3)), draw(st.sampled_from([dim, None])))


@draws("flip")
def flip(draw, name):
    x = draw(anything())
    return call(name, x, draw(some_axes(x)))


@draws("roll")
def roll(draw, name):
    x = draw(anything(1))
    dims = draw(some_axes(x))
    return call(name, x, [draw(st.integers(-6, 6)) for _ in dims or [0]], dims)


@draws("rot90")
def rot90(draw, name):
    x = draw(anything(2))
    return call(name, x, draw(st.integers(-5, 5)), draw(two_axes(x)))


@draws("tril", "triu")
def triangles(draw, name):
    return call(name, draw(anything(2)), draw(SMALL))


@draws("diag", "diagflat")
def diag(draw, name):
    return call(name, draw(anything(1, 2)), draw(SMALL))


@draws("diagonal", "diagonal_copy", "diagonal_scatter")
def diagonal(draw, name):
    x, offset = draw(anything(2)), draw(SMALL)
    first, second = draw(two_axes(x))
    length = max(min(x.shape[first] + min(offset, 0), x.shape[second] - max(offset, 0)), 0)
    others = [size for axis, size in enumerate(x.shape) if axis not in (first, second % len(x.shape))]
    return call(name, x, *[filled((*others, length), x.dtype)] * (name == "diagonal_scatter"), offset, first, second)


@draws("diag_embed")
def diag_embed(draw, name):
    x = draw(anything(1, 3))
    return call(name, x, draw(SMALL), *draw(two_axes(integers(*x.shape, 1))))


@draws("trace")
def trace(draw, name):
    return call(name, draw(anything(2, 2)))


@draws("fill_diagonal_")
def fill_diagonal(draw, name):
    shape = draw(shapes(2, 2, 1, 8) | sizes(1, 3).map(lambda side: (side,) * 3))
    return call(name, draw(tensors(st.just(shape), ANY)).constant(), draw(sizes()), draw(st.booleans()))


@draws("vander")
def vander(draw, name):
    x = draw(tensors(shapes(1, 1), (*FLOATS, "int32", "complex64"))).constant()  # PyTorch has no gradient.
    return call(name, x, draw(st.none() | sizes(0)), draw(st.booleans()))


@draws("Tensor.unfold", "unfold_copy")
def unfold(draw, name):
    x = draw(tensors(shapes(0, 3, 1, 7), (*FLOATS, "int32", "complex64")))
    return call(name, x, draw(axes(x)), draw(sizes(1, 4)), draw(sizes(1, 3)))


@draws("as_strided", "as_strided_copy", "as_strided_")
def as_strided(draw, name):
    x = draw(tensors(shapes(2, 3, 2), (*FLOATS, "int32")))
    return (rebinding if name.endswith("_") else call)(name, x, *draw(windows()))


@draws("as_strided_scatter")
def as_strided_scatter(draw, name):
    x, count = draw(tensors(shapes(2, 3, 2), ANY)).constant(), draw(sizes(1, 3))  # PyTorch's gradient for it is wrong.
    return call(name, x, filled((count,), x.dtype), (count,), (draw(sizes(1, 3)),), draw(sizes(0, 2)))


@draws("resize_", "resize_as_")
def resize(draw, name):
    x = draw(anything(low=1)).constant()
    shape = tuple(draw(st.integers(0, size)) for size in reversed(x.shape))  # Growth would expose stale memory.
    return rebinding(name, x, shape if name == "resize_" else filled(shape, x.dtype).constant())


@draws("set_")
def set_memory(draw, name):
    x = draw(anything()).constant()
    return rebinding(name, x, filled(draw(shapes()), x.dtype).constant())


@draws("tril_indices", "triu_indices")
def triangle_indices(draw, name):
    dtype = Named(draw(st.sampled_from(["int64", "int32"])))
    return call(name, draw(sizes(0)), draw(sizes(0)), draw(st.integers(-6, 6)), dtype=dtype)


@draws("constant_pad_nd")
def constant_pad(draw, name):
    x = draw(anything(1, low=3))
    amounts = [draw(st.integers(-1, 2)) for _ in range(2 * draw(sizes(1, len(x.shape))))]
    return call(name, x, amounts, draw(sizes(0, 2)))
