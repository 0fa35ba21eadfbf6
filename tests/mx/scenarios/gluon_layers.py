"""Each Gluon layer, cell and loss: its names, shapes, output and gradients, step by step and as a graph."""

import mxnet as mx
import numpy as np
from mxnet import autograd, gluon, nd
from mxnet.gluon import loss, nn, rnn
from mxnet.gluon.contrib import nn as contrib


def normal(*shape):
    return nd.array(np.random.RandomState(sum(shape)).randn(*shape))


def digest(array):
    """A shape and two weighted means: small to store, and changed by any element or any reordering."""
    weights = np.random.RandomState(0).randn(2, array.size) / array.size**0.5
    return [array.shape, weights @ array.asnumpy().ravel()]


def flat(nested):
    return [leaf for item in nested for leaf in flat(item)] if isinstance(nested, (list, tuple)) else [nested]


def exercise(block, call, inputs):
    block.initialize()
    call(block, *inputs)
    generator, params = np.random.RandomState(1), block.collect_params()
    for name, parameter in params.items():
        values = generator.uniform(-0.6, 0.6, parameter.shape)
        parameter.set_data(nd.array(values + name.endswith("var")))
    has_gradient = not isinstance(block, nn.Embedding)
    inputs[0].attach_grad("write" if has_gradient else "null")
    with autograd.record():
        outputs = flat(call(block, *inputs))
        total = nd.add_n(*[(output * normal(*output.shape)).sum() for output in outputs])
    total.backward()
    return {
        "repr": repr(block),
        "paths": list(block._collect_params_with_prefix()),
        "outputs": [digest(output) for output in outputs],
        "input gradient": has_gradient and digest(inputs[0].grad),
        "parameters": {name: digest(p.data() if p.grad_req == "null" else p.grad()) for name, p in params.items()},
        "prediction": digest(flat(call(block, *inputs))[0]),
    }


def case(name, make, *inputs, call=lambda block, *inputs: block(*inputs), can_be_graph=True):
    """`inputs` are shapes to draw, or lists of values."""

    def scenario():
        results = []
        for is_graph in (False, True)[: 1 + can_be_graph]:
            with mx.name.NameManager():
                block = make()
            block.hybridize(is_graph)
            arrays = [normal(*x) if isinstance(x, tuple) else x and nd.array(x) for x in inputs]
            results.append(exercise(block, call, arrays))
        return [results[0], {key: results[-1][key] for key in results[0] if key not in ("repr", "paths")}]

    scenario.__name__ = name
    return scenario


def holding(container, *makers):
    with container.name_scope():
        for make in makers:
            container.add(make())
    return container


def unrolled(length, **options):
    def call(cell, x, valid_length=None):
        return cell.unroll(length, x, valid_length=valid_length, **options)

    return call


class Unrolling(gluon.HybridBlock):
    def __init__(self, make):
        super().__init__()
        with self.name_scope():
            self.cell = make()

    def hybrid_forward(self, F, x):
        return self.cell.unroll(3, x, merge_outputs=True)


def with_states(layer, x, *states):
    return layer(x, list(states))


def stack(container):
    return holding(container, lambda: rnn.LSTMCell(4), lambda: rnn.DropoutCell(0), lambda: rnn.GRUCell(2))


def both_ways():
    return rnn.BidirectionalCell(rnn.LSTMCell(2), rnn.GRUCell(3))


IMAGES, SEQUENCES, VOLUMES, STEPS, SCORES = (2, 4, 5, 6), (2, 4, 7), (1, 2, 3, 4, 5), (2, 3, 4), (3, 2)
SIGNS, BITS, WEIGHTS = [[1, -1], [-1, -1], [1, 1]], [[1, 0], [0, 0], [1, 1]], [[0.5], [2], [0]]
TARGETS = [[0.2, 0.8], [1, 0], [0.5, 0.5]]

LAYERS = [
    case("dense", lambda: nn.Dense(3, "tanh"), STEPS),
    case("dense_on_last_axis", lambda: nn.Dense(3, use_bias=False, flatten=False), STEPS),
    case("embedding", lambda: nn.Embedding(5, 3), [[0, 4], [2, 4]]),
    case("conv1d", lambda: nn.Conv1D(3, 3, 2, 1), SEQUENCES),
    case("conv2d", lambda: nn.Conv2D(6, (3, 2), padding=1, dilation=(1, 2), groups=2, activation="relu"), IMAGES),
    case("conv3d", lambda: nn.Conv3D(2, 2, use_bias=False), VOLUMES),
    case("conv1d_transpose", lambda: nn.Conv1DTranspose(3, 3, 2, 1, 1), SEQUENCES),
    case(
        "conv2d_transpose", lambda: nn.Conv2DTranspose(6, 3, 2, output_padding=(1, 0), groups=2, in_channels=4), IMAGES
    ),
    case("max_pool1d", lambda: nn.MaxPool1D(2, None, 0, "NCW", True), SEQUENCES),
    case("max_pool2d", lambda: nn.MaxPool2D(3, 2, 1), IMAGES),
    case("max_pool3d", lambda: nn.MaxPool3D(2, None, 0, True), VOLUMES),
    case("avg_pool1d", lambda: nn.AvgPool1D(3, padding=1), SEQUENCES),
    case("avg_pool2d", lambda: nn.AvgPool2D(3, 2, 1, ceil_mode=True, count_include_pad=False), IMAGES),
    case("avg_pool3d", nn.AvgPool3D, VOLUMES),
    case("global_max_pool1d", nn.GlobalMaxPool1D, SEQUENCES),
    case("global_max_pool3d", nn.GlobalMaxPool3D, VOLUMES),
    case("global_avg_pool2d", lambda: nn.GlobalAvgPool2D("NHWC"), IMAGES),
    case("batch_norm", lambda: nn.BatchNorm(momentum=0.5), IMAGES),
    case("batch_norm_unscaled", lambda: nn.BatchNorm(-1, center=False, scale=False), STEPS),
    case("batch_norm_frozen", lambda: nn.BatchNorm(use_global_stats=True), IMAGES),
    case("instance_norm", lambda: nn.InstanceNorm(2), IMAGES),
    case("layer_norm", lambda: nn.LayerNorm(1, 0.1), STEPS),
    case("group_norm", lambda: nn.GroupNorm(2), IMAGES),
    case("reflection_pad", lambda: nn.ReflectionPad2D(2), IMAGES),
    case("prelu", lambda: nn.PReLU(in_channels=3), STEPS),
    case(
        "activations",
        lambda: holding(
            nn.HybridSequential(),
            nn.Flatten,
            nn.GELU,
            lambda: nn.ELU(0.5),
            lambda: nn.LeakyReLU(0.3),
            lambda: nn.Swish(2),
            lambda: nn.Activation("softrelu"),
            nn.SELU,
        ),
        STEPS,
    ),
    case(
        "lambdas",
        lambda: holding(
            nn.Sequential(),
            lambda: nn.Lambda("tanh"),
            lambda: nn.HybridLambda("exp"),
            lambda: nn.Lambda(lambda x: 2 * x),
            lambda: nn.HybridLambda(lambda F, x: F.sin(x)),
        ),
        STEPS,
    ),
    case("concurrent", lambda: holding(contrib.Concurrent(), nn.Flatten, lambda: nn.Dense(2)), SCORES),
    case(
        "hybrid_concurrent", lambda: holding(contrib.HybridConcurrent(0), contrib.Identity, lambda: nn.Dense(2)), SCORES
    ),
    case("pixel_shuffle1d", lambda: contrib.PixelShuffle1D(2), SEQUENCES),
    case("pixel_shuffle2d", lambda: contrib.PixelShuffle2D((2, 3)), (2, 12, 2, 3)),
    case("pixel_shuffle3d", lambda: contrib.PixelShuffle3D((2, 3, 2)), (1, 24, 2, 3, 2)),
]
RECURRENT = [
    case("rnn", lambda: rnn.RNN(3, activation="tanh"), STEPS),
    case("gru", lambda: rnn.GRU(3, 2), STEPS, (2, 3, 3), call=with_states),
    case("lstm", lambda: rnn.LSTM(3, 2, "NTC", bidirectional=True), STEPS),
    case("lstm_from_states", lambda: rnn.LSTM(2), STEPS, (1, 3, 2), (1, 3, 2), call=with_states),
    case(
        "dense_after_gru",
        lambda: holding(nn.HybridSequential(), lambda: rnn.GRU(2, bidirectional=True), lambda: nn.Dense(2)),
        STEPS,
    ),
    case("rnn_cell", lambda: rnn.RNNCell(3, "relu"), STEPS, call=unrolled(3)),
    case(
        "lstm_cell",
        lambda: rnn.LSTMCell(3, activation="softsign"),
        STEPS,
        call=unrolled(2, layout="TNC", merge_outputs=True),
    ),
    case("gru_cell_of_lengths", lambda: rnn.GRUCell(3), STEPS, [3, 1], call=unrolled(3)),
    # MXNet loses the gradient through a graph that only returns its input, as this stack's dropout does.
    case("stacked_cells", lambda: stack(rnn.SequentialRNNCell()), STEPS, call=unrolled(3), can_be_graph=False),
    case(
        "stacked_step",
        lambda: holding(rnn.HybridSequentialRNNCell(), lambda: rnn.LSTMCell(4), lambda: rnn.GRUCell(2)),
        SCORES,
        (3, 4),
        (3, 4),
        (3, 2),
        call=with_states,
    ),
    case("residual_cell", lambda: rnn.ResidualCell(rnn.GRUCell(4)), STEPS, [2, 3], call=unrolled(3)),
    case("zoneout_cell", lambda: rnn.ZoneoutCell(rnn.GRUCell(4)), STEPS, call=unrolled(3), can_be_graph=False),
    case("bidirectional_cell", both_ways, STEPS, call=unrolled(3)),
    case("bidirectional_cell_of_lengths", both_ways, STEPS, [2, 3], call=unrolled(3, merge_outputs=False)),
    case("cell_unrolled_in_a_graph", lambda: Unrolling(lambda: rnn.LSTMCell(2)), STEPS),
    case("stack_unrolled_in_a_graph", lambda: Unrolling(lambda: stack(rnn.HybridSequentialRNNCell())), STEPS),
]
LOSSES = [
    case("l2", lambda: loss.L2Loss(3), SCORES, (6,), WEIGHTS),
    case("l2_of_vectors", loss.L2Loss, (3,), (3, 1)),
    case("l1", lambda: loss.L1Loss(batch_axis=1), SCORES, SIGNS),
    case("huber", lambda: loss.HuberLoss(0.7), SCORES, SIGNS),
    case("sigmoid_bce", loss.SigmoidBCELoss, [[0, 50], [-90, 1], [-2, 0.5]], BITS, WEIGHTS),
    case("sigmoid_bce_positives", loss.SigmoidBCELoss, SCORES, BITS, WEIGHTS, [[2, 0.5]]),
    case("bce", lambda: loss.SigmoidBCELoss(True), [[0.1, 0.7], [0.4, 0.9], [0.5, 0.2]], BITS, WEIGHTS, [[2, 0.5]]),
    case("logistic", loss.LogisticLoss, SCORES, SIGNS),
    case("logistic_binary", lambda: loss.LogisticLoss(2, label_format="binary"), SCORES, BITS),
    case("softmax_ce", loss.SoftmaxCELoss, SCORES, [1, 0, 1], WEIGHTS),
    case("softmax_ce_of_maps", lambda: loss.SoftmaxCELoss(1), (3, 2, 2), BITS),
    case("softmax_ce_dense", lambda: loss.SoftmaxCELoss(sparse_label=False, from_logits=True), SCORES, TARGETS),
    case("kl", lambda: loss.KLDivLoss(False), SCORES, TARGETS),
    case("ctc", loss.CTCLoss, (2, 5, 4), [[0, 1, 1], [2, -1, -1]]),
    case("ctc_of_lengths", lambda: loss.CTCLoss("TNC", "TN", 2), (5, 2, 4), [[0, 1], [2, 2]], [5, 3], [2, 1]),
    case("hinge", lambda: loss.HingeLoss(0.5), SCORES, SIGNS),
    case("squared_hinge", loss.SquaredHingeLoss, SCORES, SIGNS, WEIGHTS),
    case("triplet", lambda: loss.TripletLoss(2), SCORES, SIGNS, BITS),
    case("poisson", loss.PoissonNLLLoss, SCORES, BITS, WEIGHTS),
    case("cosine", lambda: loss.CosineEmbeddingLoss(margin=-0.5), SCORES, SIGNS, [1, -1, -1], can_be_graph=False),
    case("sdml", loss.SDMLLoss, SCORES, SIGNS, can_be_graph=False),
]
SCENARIOS = LAYERS + RECURRENT + LOSSES
