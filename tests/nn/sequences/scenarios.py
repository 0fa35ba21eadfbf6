"""Convolutional, recurrent and attention layers, run as `tests/nn/scenarios.py` runs the others."""

import re
from unittest import mock

import numpy as np

from tests.nn import scenarios as general
from tests.nn.scenarios import fresh, layer, normal


def called(make, call):
    """Return what builds a module whose forward is `call(torch, make(torch), *inputs)`."""

    def build(torch):
        class Caller(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.inner = make(torch)

            def forward(self, *inputs):
                return call(torch, self.inner, *inputs)

        return Caller()

    return build


def packed(torch, network, x, *states):
    rnn = torch.nn.utils.rnn
    sequences = rnn.pack_padded_sequence(x, [2, 4, 1], batch_first=True, enforce_sorted=False)
    output, last = network(sequences, states[0] if len(states) == 1 else states or None)
    return rnn.pad_packed_sequence(output)[0], last


def translate(torch, model, source, target, padding):
    causal = torch.nn.Transformer.generate_square_subsequent_mask(target.shape[1], dtype=target.dtype)
    return model(source, target, tgt_mask=causal, src_key_padding_mask=padding, memory_key_padding_mask=padding)


def encoder(torch):
    settings = {"dropout": 0.0, "activation": "gelu", "norm_first": True, "bias": False}
    return torch.nn.TransformerEncoder(torch.nn.TransformerEncoderLayer(4, 2, 6, **settings), 2, None, False)


def padding(random):
    return np.array([[False, False, True], [False, False, False]])


SEQUENCE, IMAGE, VOLUME = normal(3, 4, 2), normal(2, 4, 3, 4), normal(1, 2, 3, 4, 3)

MODULES = {
    "Conv3d": (layer("Conv3d", 2, 3, (2, 3, 1), padding="same", dilation=(1, 2, 1)), VOLUME),
    "Conv3d, circular": (layer("Conv3d", 2, 2, 2, padding=(1, 0, 2), groups=2, padding_mode="circular"), VOLUME),
    "ConvTranspose1d": (layer("ConvTranspose1d", 4, 6, 3, 2, 1, 1, 2, False, 2), SEQUENCE),
    "ConvTranspose2d to a size": (
        called(layer("ConvTranspose2d", 4, 2, 3, 3), lambda torch, up, x: up(x, output_size=(2, 2, 11, 12))),
        IMAGE,
    ),
    "ConvTranspose3d": (layer("ConvTranspose3d", 2, 3, 2, (1, 2, 1)), VOLUME),
    "Unfold": (layer("Unfold", (2, 3), padding=1), IMAGE),
    "Fold": (layer("Fold", (2, 3), 2), SEQUENCE),
    "RNN": (layer("RNN", 2, 3, 2, "relu", batch_first=True), SEQUENCE),
    "GRU, unbatched": (layer("GRU", 2, 3, 2, bidirectional=True), normal(5, 2), normal(4, 3)),
    "GRU, large enough for kernels": (layer("GRU", 9, 37), normal(6, 11, 9)),
    "LSTM, projected": (layer("LSTM", 2, 3, 2, bias=False, proj_size=2), SEQUENCE),
    "packed RNN": (called(layer("RNN", 2, 3), packed), SEQUENCE),
    "packed GRU": (called(layer("GRU", 2, 3, bidirectional=True), packed), SEQUENCE, normal(2, 3, 3)),
    "packed LSTM": (called(layer("LSTM", 2, 90, bidirectional=True), packed), SEQUENCE, *[normal(2, 3, 90)] * 2),
    "RNNCell": (layer("RNNCell", 2, 3, False, "relu"), normal(2)),
    "GRUCell": (layer("GRUCell", 2, 3), normal(4, 2), normal(4, 3)),
    "LSTMCell": (layer("LSTMCell", 2, 3), normal(2)),
    "self-attention": (
        called(layer("MultiheadAttention", 2, 2, batch_first=True), lambda torch, attend, x: attend(x, x, x)),
        SEQUENCE,
    ),
    "cross-attention": (
        layer("MultiheadAttention", 4, 2, add_bias_kv=True, add_zero_attn=True, kdim=3, vdim=1),
        *(normal(5, 2, 4), normal(3, 2, 3), normal(3, 2, 1), padding),
    ),
    "TransformerEncoder": (encoder, normal(3, 2, 4), normal(3, 3)),
    "TransformerDecoderLayer": (layer("TransformerDecoderLayer", 4, 2, 6, 0.0), normal(2, 4), normal(3, 4)),
    "Transformer": (
        called(layer("Transformer", 4, 2, 1, 2, 6, 0.0, batch_first=True), translate),
        *(normal(2, 3, 4), normal(2, 5, 4), padding),
    ),
}

INITIALISED = {
    "ConvTranspose2d": fresh("ConvTranspose2d", 2, 4096, (1, 3), groups=2),
    "GRUCell": fresh("GRUCell", 4, 1024),
    "MultiheadAttention": fresh("MultiheadAttention", 128, 2, kdim=64),
    "Transformer": fresh("Transformer", 128, 2, 1, 1, 64, bias=False),
}


def build(torch, name, dtype):
    with mock.patch.object(general, "MODULES", MODULES):
        return general.build(torch, name, dtype)


def record(torch):
    """PyTorch's attention has a subclass of `Linear` that only its quantizer tells apart."""
    with mock.patch.multiple(general, MODULES=MODULES, INITIALISED=INITIALISED):
        recorded = general.record(torch)
    for name in MODULES:
        recorded[name]["repr"] = re.sub(r"NonDynamicallyQuantizable", "", recorded[name]["repr"])
    return recorded
