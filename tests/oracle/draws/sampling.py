"""The values of a draw are Tenon's own, so only shapes, dtypes and refusals are compared."""

from hypothesis import strategies as st

from tests.ops.cases import Named
from tests.oracle.strategies import FLOATS, INEXACT, REAL, call, draws, shapes, sizes, tensors

NUMBERS = st.sampled_from([0.5, 0.25, 2.0, 0.0, -1.0])


@draws("rand", "randn")
def factories(draw, name):
    return call(name, draw(shapes()), dtype=Named(draw(st.sampled_from([*INEXACT, "float16", "int32"])))).random()


@draws("rand_like", "randn_like", "bernoulli", "poisson")
def from_a_tensor(draw, name):
    return call(name, draw(tensors(low=0, high=1))).random()


@draws("randint", "randint_like", "randperm", "random_")
def whole_numbers(draw, name):
    low, high, dtype = draw(sizes(0, 3)), draw(sizes(2, 9)), Named(draw(st.sampled_from(REAL)))
    if name == "randperm":
        return call(name, low, dtype=dtype).random()
    if name == "randint":
        return call(name, low, high, draw(shapes()), dtype=dtype).random()
    return call(name, draw(tensors(dtypes=REAL)), low, high).random()


@draws("uniform_", "normal_", "cauchy_", "log_normal_", "normal")
def two_settings(draw, name):
    settings = [draw(NUMBERS) for _ in range(1 if name == "normal" else 2)]
    return call(name, draw(tensors(shapes(low=1))), *settings).random()


@draws("exponential_", "geometric_", "bernoulli_")
def one_setting(draw, name):
    return call(name, draw(tensors(shapes(low=1))), draw(NUMBERS)).random()


@draws("binomial")
def trials(draw, name):
    x = draw(tensors(dtypes=FLOATS, low=0, high=1))
    return call(name, x, x).random()


@draws("multinomial")
def categories(draw, name):
    return call(name, draw(tensors(shapes(1, 2, low=1), low=0.1, high=2)), draw(sizes()), draw(st.booleans())).random()
