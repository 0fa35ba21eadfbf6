"""Random calls for the comparison with live PyTorch.

Each module in `draws/` says how to draw the arguments of one family. A function takes Hypothesis's `draw` and an
operator's name, and returns `call(...)`, on which a table row's modifiers work too:

    @draws("cumsum", "cumprod")
    def running(draw, name):
        x = draw(tensors(dtypes=NUMERIC))
        return call(name, x, dim=draw(axes(x)))

Draw mostly calls that PyTorch accepts. Where it refuses one, Tenon must too.
"""

import importlib
import pkgutil
from pathlib import Path

from hypothesis import strategies as st

from tests.ops.cases import Probe, integers, mask, normal, uniform

FLOATS = ("float32", "float64")
INEXACT = (*FLOATS, "complex64", "complex128")
INTEGERS = ("int64", "int32", "uint8")
REAL = (*FLOATS, *INTEGERS)
NUMERIC = (*INEXACT, *INTEGERS)
ORDERED = (*REAL, "float16", "bfloat16", "bool")
ANY = (*ORDERED, "complex64")

DRAWS = {}


def draws(*names):
    def register(function):
        for name in names:
            assert name not in DRAWS, f"{name} is drawn twice"
            DRAWS[name] = st.composite(function)(name), function.__module__.rpartition(".")[2]
        return function

    return register


def call(name, /, *args, **kwargs):
    return Probe(name, ", ".join([*map(repr, args), *(f"{key}={kwargs[key]!r}" for key in kwargs)]), *args, **kwargs)


def sizes(low=1, high=5):
    return st.integers(low, high)


def shapes(min_dims=0, max_dims=4, low=0, high=5):
    size = st.sampled_from([*range(max(low, 1), high + 1)] * 2 + [0] * (low == 0))
    return st.lists(size, min_size=min_dims, max_size=max_dims).map(tuple)


def filled(shape, dtype, low=None, high=None):
    """A tensor argument: of either sign, or else between `low` and `high`."""
    if dtype == "bool":
        return mask(*shape)
    if "int" in dtype:
        least = (0 if "uint" in dtype else -5) if low is None else low
        return integers(*shape, low=least, high=6 if high is None else high, dtype=dtype)
    return normal(*shape, dtype=dtype) if low is None else uniform(*shape, low=low, high=high, dtype=dtype)


def tensors(shapes=shapes(), dtypes=FLOATS, low=None, high=None):  # noqa: B008
    return st.builds(filled, shapes, st.sampled_from(dtypes), st.just(low), st.just(high))


def axes(x):
    count = max(len(x.shape), 1)
    return st.integers(-count, count - 1)


@st.composite
def broadcasting_to(draw, shape):
    kept = shape[draw(st.integers(0, len(shape))) :]
    return tuple(draw(st.sampled_from([size, size, 1])) for size in kept)


def load():
    for module in pkgutil.iter_modules([str(Path(__file__).parent / "draws")]):
        importlib.import_module(f"tests.oracle.draws.{module.name}")
    return DRAWS
