from hypothesis import strategies as st

from tests.ops.cases import INF, normal
from tests.oracle.strategies import FLOATS, axes, broadcasting_to, call, draws, shapes, sizes, tensors

ORDERS = st.sampled_from([0.0, 1.0, 1.5, 2.0, 2.0, 3.0, INF])


@draws("cdist")
def all_pairs(draw, name):
    batch, features, dtype = draw(shapes(0, 2, low=1, high=3)), draw(sizes(2)), draw(st.sampled_from(FLOATS))
    counts = st.sampled_from([0, 1, 2, 3, 5, 27])
    points = [normal(*draw(broadcasting_to(batch)), draw(counts), features, dtype=dtype) for _ in range(2)]
    case = call(name, *points, draw(ORDERS))
    return case.loosely(200, "a product loses the digits of small distances") if "27" in case.note else case


@draws("pdist")
def row_pairs(draw, name):
    return call(name, draw(tensors(shapes(2, 2, low=1, high=7))), draw(ORDERS))


@draws("pairwise_distance", "cosine_similarity")
def paired(draw, name):
    x = draw(tensors(shapes(1, 3, low=2), low=0.5, high=2.0))
    other = normal(*draw(broadcasting_to(x.shape[:-1])), x.shape[-1], dtype=x.dtype)
    if name == "cosine_similarity":
        return call(name, x, other, draw(axes(x))).loosely(50, "short vectors have steep cosines")
    return call(name, x, other, draw(ORDERS), 0.1, draw(st.booleans()))
