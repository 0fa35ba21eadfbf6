import numpy as np

from tests.mx.cases import Case, normal, uniform, values

X, GATES = normal(3, 2, 1), {"rnn_relu": 1, "rnn_tanh": 1, "gru": 3, "lstm": 4}
ONE_CELL = uniform(-1, 1, 40), normal(1, 2, 2), normal(1, 2, 2, seed=1)
LSTM = {"mode": "lstm", "state_size": 2, "num_layers": 1, "state_outputs": True}


def stacked(mode, layers, directions):
    features = [1] + [2 * directions] * (layers - 1)
    parameters = uniform(-1, 1, sum(directions * GATES[mode] * 2 * (size + 4) for size in features))
    states = [normal(layers * directions, 2, 2, seed=seed) for seed in range(1 + (mode == "lstm"))]
    settings = {"mode": mode, "state_size": 2, "num_layers": layers, "bidirectional": directions == 2}
    return Case(
        "RNN", f"{mode} {layers}x{directions}", X, parameters, *states, state_outputs=True, **settings
    ).training()


def lstm_by_definition(x, parameters, h, c, lengths=(3, 3), bound=np.inf):
    by_input, by_hidden, *biases = np.split(parameters, [8, 24, 32])
    outputs, h, c = np.zeros((3, 2, 2), x.dtype), h.copy(), c.copy()
    for sample, length in enumerate(lengths):
        for time in range(int(length)):
            gates = (by_input * x[time, sample] + by_hidden.reshape(8, 2) @ h[0, sample] + sum(biases)).reshape(4, 2)
            admit, keep, _, show = 1 / (1 + np.exp(-gates))
            c[0, sample] = np.clip(keep * c[0, sample] + admit * np.tanh(gates[2]), -bound, bound)
            outputs[time, sample] = h[0, sample] = show * np.tanh(c[0, sample])
    return outputs, h, c


CASES = [
    *(stacked(mode, 1, 1) for mode in GATES),
    *(stacked(mode, 2, 2) for mode in GATES),
    Case("RNN", "no states out", X, *ONE_CELL, **{**LSTM, "state_outputs": False}).forward_only().compiled(),
    Case(
        "RNN",
        "projected",
        X,
        uniform(-1, 1, 68),
        normal(2, 2, 1),
        normal(2, 2, 2),
        projection_size=1,
        **{**LSTM, "num_layers": 2},
    ).forward_only(),
    Case("RNN", "lengths", X, *ONE_CELL, values(2, 3), use_sequence_length=True, **LSTM)
    .constant(4)
    .defined_by(lstm_by_definition),
    Case("RNN", "clipped", X, *ONE_CELL, lstm_state_clip_min=-0.3, lstm_state_clip_max=0.3, **LSTM).defined_by(
        lambda *inputs: lstm_by_definition(*inputs, bound=0.3)
    ),
    Case("RNN", "too few parameters", X, normal(39), *ONE_CELL[1:], **LSTM).refused(),
]
