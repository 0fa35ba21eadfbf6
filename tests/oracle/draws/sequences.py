from hypothesis import strategies as st

from tests.ops.cases import values
from tests.ops.tables.recurrent import GATES, network, step
from tests.oracle.strategies import FLOATS, broadcasting_to, call, draws, filled, sizes

LARGE = 50, "normal weights amplify rounding from step to step"


@draws(*GATES)
def networks(draw, name):
    dtype, batch, time, hidden = draw(st.sampled_from(FLOATS)), draw(sizes(1, 3)), draw(sizes(1, 4)), draw(sizes(1, 4))
    projected = draw(sizes(0, hidden - 1)) if name == "lstm" else 0
    stack = draw(sizes(1, 2)), draw(sizes(1, 2)), draw(st.booleans()), projected, draw(st.sampled_from([0.0, 0.0, 1.0]))
    rest = network(name, batch, *stack, hidden, dtype)
    if draw(st.booleans()):
        counts = sorted([batch, *(draw(sizes(1, batch)) for _ in range(time - 1))], reverse=True)
        case = call(name, filled((sum(counts), 3), dtype), values(*counts), *rest).reading_values()
    else:
        batch_first = draw(st.booleans())
        case = call(name, filled((batch, time, 3) if batch_first else (time, batch, 3), dtype), *rest, batch_first)
    if name == "rnn_relu" and time == 1:
        case.up_to_order(1, "the biases' gradients are constants, to which only PyTorch gives a history")
    return case.loosely(*LARGE)


@draws(*(f"{name}_cell" for name in GATES))
def cells(draw, name):
    arguments = step(name.removesuffix("_cell"), draw(sizes(0, 4)), draw(st.booleans()), draw(st.sampled_from(FLOATS)))
    return call(name, *arguments)


@draws("scaled_dot_product_attention")
def attention(draw, name):
    dtype, (batch, heads, sharing) = draw(st.sampled_from(FLOATS)), (draw(sizes(1, 2)) for _ in range(3))
    queries, keys, features, outputs = (draw(sizes(1, 4)) for _ in range(4))
    shapes = (heads * sharing, queries, features), (heads, keys, features), (heads, keys, outputs)
    # No negative scale: PyTorch applies it after the causal mask, whose -inf then becomes NaN.
    options = {"scale": draw(st.sampled_from([None, 0.3, 2.0])), "enable_gqa": sharing > 1}
    kind = draw(st.sampled_from([None, "causal", "bool", dtype]))
    if kind in ("bool", dtype):
        options["attn_mask"] = filled((*draw(broadcasting_to((batch, heads * sharing))), queries, keys), kind)
    return call(name, *(filled((batch, *shape), dtype) for shape in shapes), is_causal=kind == "causal", **options)


@draws("multi_head_attention_forward")
def multi_head(draw, name):
    dtype, heads, queries, keys = draw(st.sampled_from(FLOATS)), *(draw(sizes(1, 3)) for _ in range(3))
    width, batch = heads * draw(sizes(1, 2)), draw(st.sampled_from([(2,), (1,), ()]))

    def maybe(*shape):
        return filled(shape, dtype, -1, 1) if draw(st.booleans()) else None

    inputs = [filled((length, *batch, width), dtype) for length in (queries, keys, keys)]
    extra, leading = maybe(1, 1, width), draw(st.sampled_from([(), (heads * (*batch, 1)[0],)]))
    before = filled((3 * width, width), dtype, -1, 1), maybe(3 * width), extra, extra, draw(st.booleans()), 0.0
    after = filled((width, width), dtype), maybe(width), True, maybe(*batch, keys), draw(st.booleans())
    options = {"attn_mask": maybe(*leading, queries, keys), "average_attn_weights": draw(st.booleans())}
    return call(name, *inputs, width, heads, *before, *after, **options).loosely(*LARGE)
