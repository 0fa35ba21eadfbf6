"""Factories, conversions and whole-tensor writes."""

import numpy as np
from hypothesis import strategies as st

from tests.ops.cases import Named
from tests.oracle.draws.arranging import anything
from tests.oracle.strategies import ANY, FLOATS, REAL, broadcasting_to, call, draws, filled, shapes, sizes, tensors

NUMBERS = st.sampled_from([0, 1, True, 3, 2.5, 100])
QUARTERS = st.integers(-12, 12).map(lambda count: count / 4 if count % 2 else count // 2)
CASTS = ("bool", "byte", "char", "short", "int", "long", "half", "bfloat16", "float", "double", "cfloat", "cdouble")


def dtypes(names=ANY):
    return st.sampled_from([{}, *({"dtype": Named(name)} for name in names)])


def arrays():
    kinds = st.sampled_from([np.float64, np.float32, np.int32, np.bool_])
    return st.builds(lambda shape, kind: np.arange(np.prod(shape)).reshape(shape).astype(kind), shapes(1, 3), kinds)


def blank(case):
    return case.random() if "empty" in case.name else case


@draws("zeros", "ones", "empty", "full", "new_zeros", "new_ones", "new_empty", "new_full")
def constant(draw, name):
    like = [draw(anything())] * name.startswith("new_")
    return blank(call(name, *like, draw(shapes()), *[draw(NUMBERS)] * ("full" in name), **draw(dtypes())))


@draws("zeros_like", "ones_like", "empty_like", "full_like")
def constant_like(draw, name):
    return blank(call(name, draw(anything()), *[draw(NUMBERS)] * ("full" in name), **draw(dtypes())))


@draws("empty_strided", "new_empty_strided", "empty_permuted")
def arranged(draw, name):
    shape = draw(shapes())
    order = tuple(draw(st.permutations(range(len(shape)))))
    return blank(call(name, *[draw(anything())] * name.startswith("new_"), shape, order, **draw(dtypes())))


@draws("scalar_tensor")
def scalar_tensor(draw, name):
    return call(name, draw(NUMBERS), **draw(dtypes()))


@draws("eye")
def eye(draw, name):
    return call(name, *draw(shapes(1, 2)), **draw(dtypes()))


@draws("arange", "range")
def stepping(draw, name):
    start, step = draw(QUARTERS), draw(QUARTERS.filter(bool))
    return call(name, start, start + step * draw(sizes(0, 20)) / 2, step, **draw(dtypes(FLOATS)))


@draws("linspace", "logspace")
def spaced(draw, name):
    base = [draw(st.sampled_from([2, 10.0, 0.5]))] * (name == "logspace")
    return call(name, draw(QUARTERS), draw(QUARTERS), draw(sizes(0, 9)), *base, **draw(dtypes((*FLOATS, "complex64"))))


@draws(*CASTS, "cpu", "contiguous", "clone", "zero_")
def converting(draw, name):
    return call(name, draw(tensors(dtypes=ANY, low=0, high=9)))


@draws("pin_memory")
def pin_memory(draw, name):
    return call(name, draw(anything())).like(lambda torch, x: x.clone())  # PyTorch needs an accelerator.


@draws("to", "type", "type_as")
def casting(draw, name):
    x, dtype = draw(tensors(dtypes=REAL, low=0, high=9)), draw(st.sampled_from(ANY))
    return call(name, x, filled((1,), dtype).constant() if name == "type_as" else Named(dtype))


@draws("item", "tolist")
def reading(draw, name):
    return call(name, draw(tensors(shapes(high=1 if name == "item" else 3), ("int32", "bool")))).reading_values()


@draws("tensor", "as_tensor", "asarray", "new_tensor", "new")
def from_data(draw, name):
    data, options = draw(arrays()), {} if name == "new" else draw(dtypes(REAL))
    like = [draw(tensors(dtypes=REAL))] * name.startswith("new")
    return call(name, *like, data.tolist() if like or draw(st.booleans()) else data, **options)


@draws("from_numpy", "from_dlpack")
def sharing(draw, name):
    return call(name, draw(arrays()))


@draws("frombuffer")
def frombuffer(draw, name):
    dtype, count = Named(draw(st.sampled_from(["uint8", "int16", "int32"]))), draw(st.integers(-1, 4))
    return call(name, bytearray(range(4 * draw(sizes()))), dtype=dtype, count=count, offset=4 * draw(sizes(0, 2)))


@draws("fill", "fill_")
def fill(draw, name):
    x = draw(anything())
    return call(name, x, draw(NUMBERS | st.just(filled((), x.dtype))))


@draws("copy_")
def copy(draw, name):
    x = draw(tensors(dtypes=REAL))
    return call(name, x, draw(tensors(broadcasting_to(x.shape), REAL, low=0, high=9)))


@draws("apply_", "map_", "map2_")
def mapping(draw, name):
    x = draw(tensors(shapes(low=1), (*FLOATS, "int32"))).constant()
    count = ("apply_", "map_", "map2_").index(name)
    others = [filled(draw(broadcasting_to(x.shape)), x.dtype).constant() for _ in range(count)]
    return call(name, x, *others, square_less_the_rest).reading_values()


def square_less_the_rest(first, *others):
    return first * first - sum(others)
