from hypothesis import strategies as st

from tests.ops.cases import normal, uniform
from tests.oracle.strategies import FLOATS, axes, call, draws, shapes, sizes, tensors

# A small eps beside a variance of two or three values is ill-conditioned.
EPS, FLAGS = st.sampled_from([0.1, 0.5]), st.booleans()


def parameters(draw, x, shape, count=2):
    return [normal(*shape, dtype=x.dtype) if draw(FLAGS) else None for _ in range(count)]


@draws("batch_norm", "instance_norm")
def per_channel(draw, name):
    x = draw(tensors(shapes(2 if name == "batch_norm" else 3, 5, low=1, high=4)))
    running = [uniform(x.shape[1], dtype=x.dtype).constant() if draw(FLAGS) else None] * 2
    affine, momentum = parameters(draw, x, x.shape[1:2]), draw(st.sampled_from([0.1, 1.0]))
    return call(name, x, *running, *affine, running[0] is None or draw(FLAGS), momentum, draw(EPS))


@draws("layer_norm", "rms_norm")
def trailing(draw, name):
    shape = draw(shapes(1, 2, low=1))
    x = normal(*draw(shapes(0, 2)), *shape, dtype=draw(st.sampled_from(FLOATS)))
    return call(name, x, shape, *parameters(draw, x, shape, 2 if name == "layer_norm" else 1), draw(EPS))


@draws("group_norm")
def groups(draw, name):
    count = draw(sizes(1, 3))
    x = normal(
        draw(sizes()), count * draw(sizes(1, 3)), *draw(shapes(0, 2, low=1)), dtype=draw(st.sampled_from(FLOATS))
    )
    weight, bias = parameters(draw, x, x.shape[1:2])
    return call(name, x, count, weight, weight and bias, draw(EPS))  # PyTorch cannot differentiate a bias alone.


@draws("normalize")
def unit_length(draw, name):
    x = draw(tensors(low=0.5, high=2.0))
    return call(name, x, draw(st.sampled_from([1, 2, 3.5])), draw(axes(x)))


@draws("local_response_norm")
def neighbours(draw, name):
    return call(name, draw(tensors(shapes(3, 5, high=4))), draw(sizes(1, 6)), draw(EPS), draw(EPS), 1.5)


@draws("dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout", "feature_alpha_dropout")
def dropping(draw, name):
    p, training = draw(st.sampled_from([0.0, 0.4, 1.0])), draw(FLAGS)
    case = call(name, draw(tensors(shapes(2, 3) if name == "dropout1d" else shapes(2, 5, high=3))), p, training)
    return case.random() if training and 0 < p < 1 else case
