"""Convolutional, recurrent and attention layers do what PyTorch's do."""

import json
import pickle
from pathlib import Path

import pytest

import tenon
from tenon import nn
from tenon.core.abstract import infer
from tenon.core.dims import symbol
from tenon.core.spec import Spec
from tests.nn.scenarios import describe, digests, statistics
from tests.nn.sequences import scenarios

EXPECTED = json.loads((Path(__file__).parent / "expected.json").read_text())
B, T = symbol("B"), symbol("T")


def assert_digests(found, name):
    assert list(found) == list(EXPECTED[name]["digests"])
    for key, (shape, norm, projection) in EXPECTED[name]["digests"].items():
        assert found[key] == [shape, *(pytest.approx(x, abs=1e-7 * (1 + norm)) for x in (norm, projection))], key


@pytest.mark.parametrize("name", scenarios.MODULES)
def test_state_repr_outputs_and_gradients(name):
    module, draw_inputs = scenarios.build(tenon, name, tenon.float64)
    assert (describe(module.state_dict()), repr(module)) == (EXPECTED[name]["state"], EXPECTED[name]["repr"])
    assert_digests(digests(tenon, module, draw_inputs), name)


@pytest.mark.parametrize("name", [name for name in scenarios.MODULES if not name.startswith("packed")])
def test_compiled_form(name):
    module, draw_inputs = scenarios.build(tenon, name, tenon.float64)
    assert_digests(digests(tenon, module, draw_inputs, tenon.compile(module, fullgraph=True)), name)


@pytest.mark.parametrize("name", scenarios.INITIALISED)
def test_initialisation(name):
    tenon.manual_seed(0)
    found, expected = scenarios.INITIALISED[name](tenon), EXPECTED[f"initial {name}"]
    assert found.keys() == expected.keys()
    for key, (deviation, *quantiles) in expected.items():
        assert statistics(found[key]) == pytest.approx([deviation, *quantiles], abs=0.2 * deviation), key


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        (lambda x: nn.functional.conv_transpose1d(x.mT, tenon.ones(4, 2, 4), stride=2, padding=1), (B, 2, 2 * T)),
        (lambda x: nn.functional.unfold(x[:, None], (3, 4), padding=(1, 0)), (B, 12, T)),
        (nn.GRU(4, 3, 2, batch_first=True, bidirectional=True), (B, T, 6)),
        (nn.LSTM(4, 3, proj_size=2), (B, T, 2)),
        (nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), (B, T, 4)),
    ],
)
def test_shapes_with_a_symbolic_batch_and_length(run, expected):
    def first_result(x):
        return result if isinstance(result := run(x), tenon.Tensor) else result[0]

    assert infer(first_result, Spec((B, T, 4), tenon.float32)).shape == expected


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nn.ConvTranspose1d(1, 1, 2, 2)(tenon.ones(1, 3), [8]), ValueError, r"between \(6,\) and \(7,\)"),
        (lambda: nn.ConvTranspose2d(1, 1, 2, padding_mode="reflect"), ValueError, "padding_mode"),
        (lambda: nn.GRU(2, 3, proj_size=1), ValueError, "only an LSTM"),
        (lambda: nn.LSTM(2, 3, proj_size=3), ValueError, "proj_size"),
        (lambda: nn.RNN(2, 3, nonlinearity="gelu"), ValueError, "nonlinearity"),
        (lambda: nn.GRU(2, 3)(tenon.ones(4, 5, 2), tenon.ones(1, 3)), RuntimeError, "hidden states"),
        (lambda: nn.MultiheadAttention(4, 3), AssertionError, "must divide"),
        (lambda: tenon._pad_packed_sequence(tenon.ones(3), tenon.tensor([2, 2]), False, 0, 0), RuntimeError, "add up"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_packed_sequence_converts_and_pickles():
    packed = nn.utils.rnn.pack_sequence([tenon.tensor([1.0]), tenon.tensor([2.0, 3.0])], enforce_sorted=False)
    restored = pickle.loads(pickle.dumps(packed.double()))
    assert restored.data.dtype is tenon.float64
    assert [each.tolist() for each in restored] == [[2, 1, 3], [2, 1], [1, 0], [1, 0]]


@pytest.mark.parametrize(
    ("keys", "is_causal", "mask_shape"), [(900, True, None), (520, True, (520,)), (700, False, (600, 1))]
)
def test_long_attention_is_its_definition(keys, is_causal, mask_shape):
    tenon.manual_seed(0)
    q, k, v = (tenon.randn(7, length, 3, dtype=tenon.float64, requires_grad=True) for length in (600, keys, keys))
    mask = None if mask_shape is None else tenon.randn(mask_shape, dtype=tenon.float64)
    scores = q @ k.mT / 3**0.5 + (0 if mask is None else mask)
    if is_causal:
        scores = scores.masked_fill(tenon.ones(600, keys).triu(1).bool(), float("-inf"))
    found, expected = (
        nn.functional.scaled_dot_product_attention(q, k, v, mask, is_causal=is_causal),
        scores.softmax(-1) @ v,
    )
    results = ([y, *tenon.autograd.grad(y.sin().sum(), (q, k, v))] for y in (found, expected))
    assert all(tenon.allclose(a, b, atol=1e-10) for a, b in zip(*results, strict=True))
