"""Clipping gradients, and normalising weights."""

import math

import pytest

import tenon
from tenon import nn
from tenon.core.abstract import infer
from tenon.core.spec import Spec


def with_gradients(*grads):
    parameters = [nn.Parameter(tenon.zeros(len(grad))) for grad in grads]
    for parameter, grad in zip(parameters, grads, strict=True):
        parameter.grad = tenon.tensor(grad)
    return parameters


@pytest.mark.parametrize(("order", "norm"), [(2, 13), (1, 19), (3, 1819 ** (1 / 3)), (math.inf, 12)])
def test_gradients_are_scaled_as_one_vector(order, norm):
    first, second = with_gradients([3.0, -4.0], [-12.0])
    found = nn.utils.clip_grad_norm_(iter([first, nn.Parameter(tenon.ones(1)), second]), 2.0, order)
    assert found.item() == pytest.approx(norm)
    assert first.grad.tolist() + second.grad.tolist() == pytest.approx([6 / norm, -8 / norm, -24 / norm])


def test_small_or_absent_gradients_are_left_alone():
    (parameter,) = with_gradients([3.0, 4.0])
    assert nn.utils.clip_grad_norm_(parameter, 6.0).item() == 5
    assert parameter.grad.tolist() == [3, 4]
    assert nn.utils.clip_grad_norm_([], 1.0).item() == 0


def test_an_infinite_norm_can_be_refused():
    parameters = with_gradients([math.inf], [1.0])
    with pytest.raises(RuntimeError, match="cannot be clipped"):
        nn.utils.clip_grad_norm_(parameters, 1.0, error_if_nonfinite=True)
    assert parameters[1].grad.tolist() == [1]


def test_clipping_reads_no_values():
    def clip(parameter, grad):
        parameter.grad = grad
        return nn.utils.clip_grad_norm_(parameter, 1.0)

    spec = Spec((3,), tenon.float32)
    assert infer(clip, spec, spec) == Spec((), tenon.float32)


def test_clipping_by_value():
    (parameter,) = with_gradients([-3.0, 0.5, 4.0])
    nn.utils.clip_grad_value_([parameter], 1.0)
    assert parameter.grad.tolist() == [-1, 0.5, 1]


@pytest.mark.parametrize("weight_norm", [nn.utils.weight_norm, nn.utils.parametrizations.weight_norm])
@pytest.mark.parametrize(
    ("dtype", "row", "length"),
    [(tenon.float16, [300, 400], 500), (tenon.float16, [3e-5, 4e-5], 5e-5), (tenon.complex64, [1j, 1], math.sqrt(2))],
    ids=["squares would overflow", "squares would vanish", "squares would cancel"],
)
def test_weight_norm_finds_the_length_and_keeps_the_weight(weight_norm, dtype, row, length):
    layer = nn.Linear(2, 1, bias=False, dtype=dtype)
    layer.weight.data = tenon.tensor([row], dtype=dtype)
    lengths, _ = weight_norm(layer).parameters()
    assert lengths.item() == pytest.approx(length, rel=2e-3)
    assert layer.weight[0].tolist() == pytest.approx(row, rel=2e-3)
