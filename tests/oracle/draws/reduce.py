from hypothesis import strategies as st

from tests.ops.cases import Data, integers, uniform
from tests.oracle.strategies import (
    ANY,
    FLOATS,
    INEXACT,
    NUMERIC,
    ORDERED,
    REAL,
    axes,
    broadcasting_to,
    call,
    draws,
    filled,
    shapes,
    sizes,
    tensors,
)

FULL = shapes(1, 3, low=1)
ORDERS = st.sampled_from([1, 2, 3, 0.5, float("inf")])


def several(x):
    return st.lists(axes(x), min_size=1, max_size=2, unique_by=lambda dim: dim % max(len(x.shape), 1))


def ascending(shape, dtype):
    return Data(lambda random: random.randint(0, 3, shape).cumsum(-1) - 2, dtype, shape)


@draws("sum", "nansum", "mean", "nanmean", "any", "all", "logsumexp", "amax", "amin")
def reducing_several(draw, name):
    x = draw(tensors(dtypes=REAL if name.startswith("nan") else ANY if name in ("any", "all", "amax") else NUMERIC))
    case = call(name, x, draw(axes(x) | several(x)), draw(st.booleans()))
    return case.up_to_order(0, "NaN times nothing") if 0 in x.shape else case


@draws("prod", "max", "min", "argmax", "argmin", "median", "nanmedian", "mode")
def reducing_one(draw, name):
    x = draw(tensors(dtypes=NUMERIC if name == "prod" else REAL))
    if x.shape and 0 not in x.shape and draw(st.integers(0, 3)) == 3:
        return call(name, x)
    return call(name, x, draw(axes(x)), draw(st.booleans()))


@draws("aminmax")
def both_extremes(draw, name):
    x = draw(tensors(FULL, ORDERED))
    return call(name, x, dim=draw(st.none() | axes(x)), keepdim=draw(st.booleans())).up_to_order(0, "as amax")


@draws("count_nonzero")
def counting(draw, name):
    x = draw(tensors(dtypes=ANY))
    return call(name, x, draw(st.none() | axes(x)))


@draws("var", "std", "var_mean", "std_mean")
def spreads(draw, name):
    x = draw(tensors(shapes(1, 3, low=3), INEXACT))
    dim = draw(st.none() | several(x))
    return call(name, x, dim, correction=draw(st.sampled_from([0, 1, 1.5])), keepdim=draw(st.booleans()))


@draws("norm")
def norms(draw, name):
    x = draw(tensors(FULL, ("float64", "complex128")))
    return call(name, x, draw(ORDERS), draw(st.none() | several(x)), draw(st.booleans()))


@draws("dist")
def distances(draw, name):
    x = draw(tensors(FULL, ("float64",)))
    return call(name, x, draw(tensors(broadcasting_to(x.shape), ("float64",))), draw(ORDERS))


@draws("renorm", "norm_except_dim")
def slices(draw, name):
    x = draw(tensors(shapes(2, 3, low=1), ("float64",)))
    if name == "renorm":
        return call(name, x, draw(ORDERS), draw(axes(x)), draw(st.floats(0.5, 3))).loosely(1e4, "its epsilon")
    return call(name, x, draw(sizes(1, 3)), draw(st.integers(-1, len(x.shape) - 1)))


@draws("sum_to_size")
def unbroadcasting(draw, name):
    x = draw(tensors(dtypes=NUMERIC))
    return call(name, x, draw(broadcasting_to(x.shape)))


@draws("cumsum", "cumprod", "logcumsumexp", "cummax", "cummin")
def running(draw, name):
    x = draw(tensors(dtypes={"cummax": REAL, "cummin": REAL, "logcumsumexp": FLOATS}.get(name, NUMERIC)))
    case = call(name, x, dim=draw(axes(x)))
    return case.loosely(10, "PyTorch's gradients divide, or go through logarithms")


@draws("sort", "argsort", "msort")
def sorting(draw, name):
    if name == "msort":
        return call(name, draw(tensors(dtypes=REAL)))
    x = draw(tensors(shapes() | st.tuples(sizes(1, 2), sizes(200, 300)), ORDERED))
    return call(name, x, dim=draw(axes(x)), descending=draw(st.booleans()), stable=True)


@draws("topk", "kthvalue")
def selecting(draw, name):
    x = draw(tensors(FULL | st.tuples(sizes(1, 2), sizes(200, 300))))  # Floats, since PyTorch orders ties as it likes.
    dim = draw(axes(x))
    return call(name, x, draw(st.integers(1, x.shape[dim] + 1)), dim, draw(st.booleans()))


@draws("quantile", "nanquantile")
def quantiles(draw, name):
    x = draw(tensors(shapes(low=1)))
    q = draw(st.floats(0, 1) | st.just(uniform(2, low=0, high=1, dtype=x.dtype)))
    how = draw(st.sampled_from(["linear", "lower", "higher", "nearest", "midpoint"]))
    return call(name, x, q, draw(st.none() | axes(x)), draw(st.booleans()), interpolation=how)


@draws("diff")
def differences(draw, name):
    x = draw(tensors(shapes(1, 3), (*NUMERIC, "bool")))
    ends = st.none() | st.just(x)
    return call(name, x, draw(sizes(1, 3)), draw(axes(x)), draw(ends), draw(ends))


@draws("trapezoid", "cumulative_trapezoid")
def integrals(draw, name):
    y = draw(tensors(FULL, INEXACT))
    dim = draw(axes(y))
    if draw(st.booleans()):
        return call(name, y, dx=draw(st.floats(-2, 2)), dim=dim)
    return call(name, y, draw(tensors(st.sampled_from([y.shape, (y.shape[dim],)]))), dim=dim)


@draws("gradient")
def slopes(draw, name):
    y = draw(tensors(shapes(1, 3, low=2), ("float64", "complex128")))
    dim = draw(axes(y))
    points = Data(lambda random: random.uniform(0.5, 2, y.shape[dim]).cumsum(), "float64", (y.shape[dim],))
    return call(name, y, spacing=[draw(st.sampled_from([0.5, 3, points]))], dim=dim, edge_order=draw(sizes(1, 2)))


@draws("cov", "corrcoef")
def covariances(draw, name):
    x = draw(tensors(st.tuples(sizes(2, 3), sizes(4, 6)), ("float64", "complex128")))
    if name == "corrcoef":
        return call(name, x).up_to_order(0, "rounding decides whether the diagonal is clamped")
    repeats, rates = integers(x.shape[1], low=1, high=3), uniform(x.shape[1], dtype="float64")
    weights = {key: draw(st.sampled_from([None, each])) for key, each in (("fweights", repeats), ("aweights", rates))}
    return call(name, x, correction=draw(sizes(0, 2)), **weights)


@draws("searchsorted", "bucketize")
def searching(draw, name):
    rows = draw(shapes(0, 2, low=1)) if name == "searchsorted" else ()
    edges = ascending((*rows, draw(sizes(0, 9))), draw(st.sampled_from([*FLOATS, "int64"])))
    x = draw(tensors(st.just((*rows, 3)), REAL))
    pair = (edges, x) if name == "searchsorted" else (x, edges)
    return call(name, *pair, right=draw(st.booleans()), out_int32=draw(st.booleans()))


@draws("isin")
def membership(draw, name):
    return call(name, draw(tensors(dtypes=REAL)), draw(tensors(dtypes=REAL)), invert=draw(st.booleans()))


@draws("bincount")
def tallies(draw, name):
    shape = draw(shapes(1, 1))
    weights = draw(st.none() | tensors(st.just(shape), REAL).map(Data.constant))
    return call(name, filled(shape, "int32", low=0), weights, draw(sizes(0, 8))).reading_values()


@draws("histc", "histogram", "histogramdd")
def histograms(draw, name):
    x, bins, is_own = draw(tensors(shapes(2, 2, low=1))).constant(), draw(sizes()), draw(st.booleans())
    if name == "histc":
        return call(name, x, bins, *(() if is_own else (-1, 1.5)))
    ends = {} if is_own else {"range": [-1.0, 1.5] * (1 if name == "histogram" else x.shape[1])}
    return call(name, x, bins, density=draw(st.booleans()), **ends).loosely(100, "narrow bins")


@draws("unique", "unique_consecutive")
def distinct(draw, name):
    x = integers(*draw(FULL), high=2, dtype=draw(st.sampled_from(ORDERED))).constant()
    flags = {key: draw(st.booleans()) for key in ("return_inverse", "return_counts")}
    return call(name, x, dim=draw(st.none() | axes(x)), **flags).reading_values()
