from hypothesis import strategies as st

from tests.ops.cases import Named
from tests.oracle.strategies import FLOATS, axes, call, draws, filled, shapes, tensors

INPUTS = tensors(shapes(max_dims=3), (*FLOATS, "float16"), -7, 7) | tensors(shapes(max_dims=2), ("int32",))
POSITIVE = st.sampled_from([0.25, 1.0, 2.5])
SIGNED = POSITIVE | st.just(-0.5)
IN_PLACE = {"inplace": st.booleans()}
SETTINGS = {
    **dict.fromkeys(["relu6", "silu", "selu", "mish", "hardswish", "hardsigmoid"], IN_PLACE),
    **{name: {} for name in ("logsigmoid", "softsign", "tanhshrink")},
    "hardtanh": {"min_val": SIGNED, "max_val": POSITIVE, **IN_PLACE},
    "leaky_relu": {"negative_slope": POSITIVE, **IN_PLACE},
    "elu": {"alpha": POSITIVE, **IN_PLACE},
    "celu": {"alpha": POSITIVE, **IN_PLACE},
    "rrelu": {"lower": st.sampled_from([0.1, 0.2]), "upper": POSITIVE, **IN_PLACE},
    "threshold": {"threshold": SIGNED, "value": SIGNED},
    "gelu": {"approximate": st.sampled_from(["none", "tanh"])},
    "softplus": {"beta": SIGNED, "threshold": POSITIVE},
    "hardshrink": {"lambd": SIGNED},
    "softshrink": {"lambd": SIGNED},
}


@draws(*SETTINGS)
def elementwise(draw, name):
    x = draw(INPUTS)
    case = call(name, x, **{key: draw(choices) for key, choices in SETTINGS[name].items()})
    return (
        case.loosely(1000, "PyTorch's slope is a float32 sixth")
        if (name, x.dtype) == ("hardsigmoid", "float64")
        else case
    )


@draws("softmax", "log_softmax")
def normalising(draw, name):
    x = draw(tensors())
    return call(name, x, draw(axes(x)), dtype=draw(st.sampled_from([None, Named("float64")])))


@draws("gumbel_softmax")
def sampling(draw, name):
    x = draw(tensors(shapes(low=1)))
    return call(name, x, tau=draw(POSITIVE), hard=draw(st.booleans()), dim=draw(axes(x))).random()


@draws("glu")
def gating(draw, name):
    x = draw(tensors(st.lists(st.sampled_from([2, 4, 0, 3]), max_size=3).map(tuple)))
    return call(name, x, draw(axes(x)))


@draws("prelu")
def learnt_slopes(draw, name):
    x = draw(tensors())
    return call(name, x, filled(draw(st.sampled_from([(1,), (), x.shape[1:2], (2,)])), x.dtype))
