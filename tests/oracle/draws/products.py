from hypothesis import strategies as st

from tests.oracle.strategies import INEXACT, NUMERIC, axes, broadcasting_to, call, draws, filled, shapes, sizes, tensors

SIGNATURES = {
    "mm": ("mk", "kn"),
    "bmm": ("bmk", "bkn"),
    "mv": ("mk", "k"),
    "dot": ("k", "k"),
    "vdot": ("k", "k"),
    "outer": ("m", "n"),
    "inner": ("bmk", "nk"),
    "linear": ("bmk", "nk", "n"),
    "bilinear": ("bm", "bk", "nmk", "n"),
}
BLENDS = {
    "addmm": ("mn", "mk", "kn"),
    "baddbmm": ("bmn", "bmk", "bkn"),
    "addbmm": ("mn", "bmk", "bkn"),
    "addmv": ("m", "mk", "k"),
    "addr": ("mn", "m", "n"),
}


def operands(draw, subscripts, dtypes=NUMERIC, low=0):
    lengths = {label: draw(sizes(low, 4)) for label in sorted(set("".join(subscripts)))}
    dtype = draw(st.sampled_from(dtypes))
    return [filled(tuple(map(lengths.get, labels)), dtype) for labels in subscripts]


@draws(*SIGNATURES)
def of_fixed_ranks(draw, name):
    least = int(name == "bilinear")  # PyTorch trips over its own reshape when there are no features.
    return call(name, *operands(draw, SIGNATURES[name], INEXACT if "linear" in name else NUMERIC, least))


@draws(*BLENDS)
def blending(draw, name):
    least = int(name == "addmv")  # With an empty matrix, PyTorch does not broadcast its input.
    x, *factors = operands(draw, BLENDS[name], low=least)
    scales = st.sampled_from([0, 1, 2] if "int" in x.dtype else [0, 1, -0.5])
    x = filled(draw(broadcasting_to(x.shape)), x.dtype)
    return call(name, x, *factors, beta=draw(scales), alpha=draw(scales))


@draws("matmul", "linalg.matmul")
def of_any_rank(draw, name):
    a, b = operands(draw, [draw(st.sampled_from(each)) for each in (["k", "mk", "abmk"], ["k", "kn", "bkn"])])
    return call(name, a, filled((*draw(broadcasting_to(b.shape[:-2])), *b.shape[-2:]), b.dtype))


@draws("einsum")
def summation(draw, name):
    subscripts = draw(st.lists(st.text("ijk", max_size=3), min_size=1, max_size=3))
    kept = "".join(draw(st.permutations(sorted(set("".join(subscripts))))))[: draw(sizes(0, 3))]
    equation = ",".join(subscripts) + draw(st.sampled_from(["", f"->{kept}"]))
    return call(name, equation, *operands(draw, subscripts, INEXACT)).loosely(5, "sums of products of three")


@draws("tensordot")
def contraction(draw, name):
    shared = "ij"[: draw(sizes(0, 2))]
    left, right = ("".join(draw(st.permutations(shared + own))) for own in ("m", "nb"))
    dims = [list(map(labels.index, shared)) for labels in (left, right)]
    return call(name, *operands(draw, (left, right)), dims)


@draws("kron")
def kronecker(draw, name):
    return call(name, *(draw(tensors(shapes(max_dims=3, high=3), NUMERIC)) for _ in range(2)))


@draws("linalg.vecdot")
def dots(draw, name):
    x = draw(tensors(shapes(1, 3), INEXACT))
    return call(name, x, filled(draw(broadcasting_to(x.shape)), x.dtype), dim=draw(axes(x)))


@draws("cross", "linalg.cross")
def crossing(draw, name):
    before, after, dtype = draw(shapes(max_dims=1)), draw(shapes(max_dims=1)), draw(st.sampled_from(NUMERIC))
    other = (*(draw(st.sampled_from([size, 1])) for size in before), 3, *after)
    dim = draw(st.sampled_from([{}, {"dim": len(before)}]))
    return call(name, filled((*before, 3, *after), dtype), filled(other, dtype), **dim)
