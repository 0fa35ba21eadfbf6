"""Layers and whole models do what PyTorch's do."""

import json
from pathlib import Path

import numpy as np
import pytest

import tenon
import tenon.nn as nn
import tenon.nn.functional as F
from tenon.core.abstract import infer
from tenon.core.dims import symbol
from tenon.core.spec import Spec
from tenon.prims.activation import Gelu, Silu
from tenon.prims.piecewise import Hardtanh
from tests.nn import scenarios

EXPECTED = json.loads((Path(__file__).parent / "expected.json").read_text())


@pytest.mark.parametrize("name", scenarios.MODULES)
def test_state_and_repr(name):
    module, _ = scenarios.build(tenon, name, tenon.float64)
    assert scenarios.describe(module.state_dict()) == EXPECTED[name]["state"]
    assert repr(module) == EXPECTED[name]["repr"]


@pytest.mark.parametrize(("dtype", "tolerance"), [(tenon.float64, 1e-7), (tenon.float32, 2e-4)], ids=str)
@pytest.mark.parametrize("name", scenarios.MODULES)
def test_outputs_gradients_and_buffers(name, dtype, tolerance):
    found, expected = scenarios.digests(tenon, *scenarios.build(tenon, name, dtype)), EXPECTED[name]["digests"]
    assert list(found) == list(expected)
    for key, (shape, norm, projection) in expected.items():
        assert found[key][0] == shape, key
        assert found[key][1:] == pytest.approx([norm, projection], abs=tolerance * (1 + norm)), key


@pytest.mark.parametrize("name", scenarios.INITIALISED)
def test_initialisation(name):
    tenon.manual_seed(0)
    found = {key: scenarios.statistics(tensor) for key, tensor in scenarios.INITIALISED[name](tenon).items()}
    assert found.keys() == EXPECTED[f"initial {name}"].keys()
    for key, (deviation, *quantiles) in EXPECTED[f"initial {name}"].items():
        assert found[key][0] == pytest.approx(deviation, rel=0.04, abs=1e-9), key
        assert found[key][1:] == pytest.approx(quantiles, abs=0.2 * deviation), key


@pytest.mark.parametrize("shape", [(3, 5), (5, 3)])
def test_orthogonal_weights(shape):
    weight = nn.init.orthogonal_(nn.Parameter(tenon.empty(shape))).detach().numpy()
    np.testing.assert_allclose(np.linalg.svd(weight).S, 1, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "sizes", "dtype", "expected"),
    [
        ("residual network", ("n", 3, "h", "w"), tenon.float32, ("n", 5)),
        ("mobile block", ("n", 3, "h", "w"), tenon.float32, ("n", 3, "h", "w")),
        ("CrossEntropyLoss", ("n", 3), tenon.float32, ()),
        ("GroupNorm", ("n", 4, "h"), tenon.float32, ("n", 4, "h")),
        ("Embedding", ("n", "t"), tenon.int64, ("n", "t", 3)),
    ],
)
def test_shapes_follow_from_named_sizes(name, sizes, dtype, expected):
    def named(shape):
        return tuple(symbol(size) if isinstance(size, str) else size for size in shape)

    module, _ = scenarios.build(tenon, name, tenon.float32)
    labels = [Spec(named(sizes[:1]), tenon.int64)] if name.endswith("Loss") else []
    assert infer(module, Spec(named(sizes), dtype), *labels).shape == named(expected)


@pytest.mark.parametrize("inplace", [False, True])
def test_dropout_keeps_the_mean_and_masks_the_gradient(inplace):
    tenon.manual_seed(0)
    x = tenon.ones(100, 100, requires_grad=True)
    given = x.clone()
    output = nn.Dropout(0.25, inplace)(given)
    output.sum().backward()
    assert (output is given) == inplace
    assert np.unique(output.detach().numpy()) == pytest.approx([0, 4 / 3])
    assert (output == 0).float().mean().item() == pytest.approx(0.25, abs=0.02)
    assert tenon.equal(x.grad, output)


def test_dropout_draws_afresh_and_follows_the_seed():
    x = tenon.ones(100)
    tenon.manual_seed(1)
    first, second = F.dropout(x), F.dropout(x)
    tenon.manual_seed(1)
    assert tenon.equal(F.dropout(x), first)
    assert not tenon.equal(second, first)


def test_dropout2d_drops_whole_channels():
    tenon.manual_seed(0)
    sums = nn.Dropout2d()(tenon.ones(8, 8, 2, 3)).sum((2, 3))
    assert set(sums.flatten().tolist()) == {0, 12}


def test_attention_applies_a_mask_and_causality_together():
    tenon.manual_seed(0)
    x, mask = tenon.randn(1, 1, 4, 2), tenon.rand(4, 4) < 0.7
    both = F.scaled_dot_product_attention(x, x, x, mask, is_causal=True)
    assert tenon.allclose(both, F.scaled_dot_product_attention(x, x, x, mask.tril()))


def test_a_refused_batch_leaves_the_statistics_alone():
    layer = nn.BatchNorm1d(3)
    with pytest.raises(ValueError, match="more than 1 value per channel"):
        layer(tenon.ones(1, 3))
    assert (layer.num_batches_tracked.item(), layer.running_mean.tolist()) == (0, [0, 0, 0])


def test_training_does_not_disturb_an_earlier_evaluation():
    layer, x = nn.BatchNorm1d(1, eps=0.0).eval(), tenon.tensor([[1.0], [3.0]])
    output = layer(x)
    layer.eps = 1e-5
    layer.train()(x)
    output.sum().backward()
    assert layer.weight.grad.tolist() == [4]


def test_pretrained_embeddings():
    table = nn.Embedding.from_pretrained(tenon.tensor([[1.0, 2.0], [3.0, 4.0]]), padding_idx=1)
    assert table(tenon.tensor([1])).tolist() == [[3, 4]]
    assert not table.weight.requires_grad


def test_likely_slips_warn():
    with pytest.warns(UserWarning, match=r"target \(3,\) and input \(3, 1\)") as caught:
        assert F.mse_loss(tenon.ones(3, 1), tenon.zeros(3), reduction="none").shape == (3, 3)
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="takes dim=1"):
        assert F.softmax(tenon.zeros(2, 4)).tolist() == [[0.25] * 4] * 2


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nn.Conv2d(3, 4, 1, groups=2), ValueError, "groups=2 must divide"),
        (lambda: nn.Conv2d(1, 1, 3, stride=2, padding="same"), ValueError, "stride of 1"),
        (lambda: nn.Conv2d(1, 1, 3, padding="full"), ValueError, "'same', 'valid'"),
        (lambda: nn.Conv2d(1, 1, 3, padding_mode="mirror"), ValueError, "padding_mode"),
        (lambda: nn.Linear(2, 3, device="cuda"), RuntimeError, "'cuda' does not exist"),
        (lambda: nn.Linear(2, 3)(tenon.ones(3)), RuntimeError, r"^linear: input \(3,\) has 3 features"),
        (lambda: nn.BatchNorm2d(3)(tenon.ones(2, 3)), ValueError, "must have 4 dimensions"),
        (lambda: nn.GroupNorm(2, 3), ValueError, "must divide"),
        (lambda: nn.Dropout(1.5), ValueError, "between 0 and 1"),
        (lambda: nn.Embedding(3, 2)(tenon.tensor([3])), IndexError, "index 3 is out of range for 3 embeddings"),
        (lambda: nn.LSTM(2, 0), ValueError, "must be positive"),
        (lambda: nn.LSTM(2, 3)(tenon.ones(4, 1, 3)), RuntimeError, "input_size=2"),
        (lambda: nn.LSTM(2, 3)(tenon.ones(4, 1, 2).double()), ValueError, "the weights are tenon.float32"),
        (lambda: nn.LSTM(2, 3)(tenon.ones(4, 1, 2), [tenon.ones(1, 2, 3)] * 2), RuntimeError, r"is \(1, 1, 3\)"),
        (lambda: nn.init.kaiming_normal_(tenon.ones(3)), ValueError, "at least 2 dimensions"),
        (lambda: nn.init.kaiming_normal_(tenon.ones(3, 3), mode="fan"), ValueError, "'fan_in' or 'fan_out'"),
        (lambda: nn.init.calculate_gain("swish"), ValueError, "'swish' is not one of"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("primitive", [Gelu(), Silu(), Hardtanh(-0.3, 6.0)], ids=str)
def test_an_activations_reference_is_its_definition(primitive):
    x = tenon.tensor([*range(-8, 9), -0.0, -1e4, 1e4, -tenon.inf, tenon.inf, tenon.nan])
    np.testing.assert_allclose(primitive(x).numpy(), primitive.composite(x).numpy(), rtol=1e-6, strict=True)


@pytest.mark.parametrize("name", ["Conv1d", "GroupNorm", "AdaptiveAvgPool2d", "MSELoss", "LSTM both ways"])
def test_a_frozen_layers_output_can_be_trained_on_in_place(name):
    module, draw_inputs = scenarios.build(tenon, name, tenon.float32)
    with tenon.no_grad():
        output = scenarios.flat(tenon, module(*draw_inputs()))[0]
    offset = tenon.zeros((), requires_grad=True)
    output += offset
    output.sum().backward()
    assert offset.grad.item() == output.numel()
