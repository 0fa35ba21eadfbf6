"""What the tables of layers cannot show: random behaviour, and parameters that inference must size."""

import numpy as np
import pytest

import tenon.mx as mx


def test_rrelu_draws_its_slopes_in_training():
    x = mx.nd.full(200, -2)
    x.attach_grad()
    with mx.autograd.record():
        output, slopes = mx.nd.LeakyReLU(x, act_type="rrelu", lower_bound=0.2, upper_bound=0.4)
    output.backward()
    drawn = slopes.asnumpy()
    assert 0.2 <= drawn.min() < 0.25 < 0.35 < drawn.max() <= 0.4
    np.testing.assert_allclose([output.asnumpy() / -2, x.grad.asnumpy()], [drawn, drawn])


@pytest.mark.parametrize("lengths", [{}, {"use_sequence_length": True, "sequence_length": mx.nd.ones(200)}], ids=len)
def test_an_rnn_drops_out_between_layers_in_training(lengths):
    passing_on = mx.nd.array([1, 0, 1, 0, 0, 0, 0, 0])

    def outputs():
        x, state = mx.nd.ones((1, 200, 1)), mx.nd.zeros((2, 200, 1))
        result = mx.nd.RNN(x, passing_on, state, mode="rnn_relu", state_size=1, num_layers=2, p=0.5, **lengths)
        return set(result.asnumpy().flat)

    assert outputs() == {1}
    with mx.autograd.train_mode():
        assert outputs() == {0, 2}


def test_an_lstm_can_clip_nan_from_its_memory():
    zero, bounds = mx.nd.zeros((1, 1, 1)), {"lstm_state_clip_min": -1, "lstm_state_clip_max": 1}
    settings = {"mode": "lstm", "state_size": 1, "num_layers": 1, "state_outputs": True, **bounds}
    memories = [
        mx.nd.RNN(zero, mx.nd.zeros(16), zero, zero + np.nan, lstm_state_clip_nan=flag, **settings)[2].asscalar()
        for flag in (False, True)
    ]
    np.testing.assert_array_equal(memories, [np.nan, -1])


@pytest.mark.parametrize(
    ("name", "settings", "parameters"),
    [
        ("Deconvolution", {"kernel": (2, 3), "num_filter": 6, "num_group": 2}, [(4, 3, 2, 3)]),
        ("UpSampling", {"scale": 2, "sample_type": "bilinear", "num_filter": 4}, [(4, 1, 4, 4)]),
        ("LeakyReLU", {"act_type": "prelu"}, [(4,)]),
        ("InstanceNorm", {}, [(4,), (4,)]),
        ("LayerNorm", {}, [(6,), (6,)]),
        ("GroupNorm", {"num_groups": 2}, [(2,), (2,)]),
        ("SequenceMask", {"use_sequence_length": True}, [(4,)]),
        ("LinearRegressionOutput", {}, [(3, 4, 5, 6)]),
        ("SVMOutput", {}, [(3,)]),
        ("Correlation", {}, [(3, 4, 5, 6)]),
    ],
)
def test_a_layer_sizes_the_inputs_that_are_left_out(name, settings, parameters):
    assert getattr(mx.sym, name)(mx.sym.var("x"), **settings).infer_shape(x=(3, 4, 5, 6))[0][1:] == parameters
