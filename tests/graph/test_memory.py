"""What a compiled training step keeps, in bytes as planned, and that keeping less changes no bit."""

import numpy as np
import pytest

import tenon
from tenon import nn
from tenon.graph import lowering
from tenon.graph.recomputing import Recomputed
from tenon.kernels.memory import empty_pool
from tests.graph.twins import assert_as_eager, snapshot, strict, training_step

ROWS, WIDTH = 512, 16
ACTIVATION = ROWS * WIDTH * 4


class Residual(nn.Sequential):
    def forward(self, x):
        return (x + super().forward(x)).relu()


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate, self.value = linear(), linear()

    def forward(self, x):
        return nn.functional.silu(self.gate(x)) * self.value(x)


def linear():
    return nn.Linear(WIDTH, WIDTH)


def convolution(kernel=1):
    return nn.Conv2d(WIDTH, WIDTH, kernel, padding=kernel // 2, bias=False)


ROW_SHAPE, IMAGE_SHAPE = (ROWS, WIDTH), (8, WIDTH, 8, 8)

# Each layer, the shape of its input, and how many tensors of that size its backward pass needs.
LAYERS = {
    "GELU": (lambda: nn.Sequential(linear(), nn.GELU()), ROW_SHAPE, 1),
    "SiLU": (lambda: nn.Sequential(linear(), nn.SiLU()), ROW_SHAPE, 1),
    "tanh, whose input is not kept": (lambda: nn.Sequential(linear(), nn.Tanh()), ROW_SHAPE, 1),
    "layer norm": (lambda: nn.Sequential(linear(), nn.LayerNorm(WIDTH)), ROW_SHAPE, 1),
    "dropout, with a mask": (lambda: nn.Sequential(linear(), nn.GELU(), nn.Dropout(0.25)), ROW_SHAPE, 2),
    "gated": (Gated, ROW_SHAPE, 2),
    "batch norm": (lambda: nn.Sequential(convolution(), nn.BatchNorm2d(WIDTH), nn.ReLU6()), IMAGE_SHAPE, 1),
    "residual": (lambda: Residual(convolution(), nn.BatchNorm2d(WIDTH)), IMAGE_SHAPE, 1.5),
}


def network(layer, depth):
    tenon.manual_seed(0)
    return nn.Sequential(*(layer() for _ in range(depth)))


def backward_pass(model):
    def step(x):
        model.zero_grad()
        model(x).square().mean().backward()

    return step


def arena_bytes(compiled):
    (entry,) = compiled._recordings._entries
    return entry.variant.linked.executable.arena_bytes


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_keeps_only_what_cannot_be_made_again_cheaply(name):
    layer, shape, kept = LAYERS[name]
    sizes = []
    for depth in (6, 12):
        step = strict(backward_pass(network(layer, depth)))
        step(tenon.randn(shape))
        sizes.append(arena_bytes(step))
    assert sizes[1] - sizes[0] <= 6 * (kept + 0.2) * ACTIVATION


@pytest.mark.parametrize("name", LAYERS)
def test_a_value_made_again_has_the_bits_of_one_that_is_kept(name, monkeypatch):
    layer, shape, _ = LAYERS[name]

    def gradients():
        model = network(layer, 6)
        strict(backward_pass(model))(tenon.randn(shape))
        return snapshot([parameter.grad for parameter in model.parameters()])

    made_again = gradients()
    monkeypatch.setattr(lowering, "recompute", lambda nodes, results: Recomputed(nodes, {}, {}))
    np.testing.assert_equal(made_again, gradients())


def test_a_value_is_made_again_from_the_weights_that_first_made_it():
    def program(decorator):
        scale = tenon.randn(WIDTH)
        layers = [linear() for _ in range(5)]

        @decorator
        @tenon.no_grad()
        def call(x):
            source = layers[0](x)
            x = waiting = (source * scale).tanh()
            scale.mul_(2)
            for layer in layers[1:]:
                x = layer(x)
            return x @ waiting.T, source * x

        for _ in range(2):
            yield call(tenon.randn(8, WIDTH)), scale

    assert_as_eager(program, count=1)


@pytest.fixture
def trained():
    """A step that has been called twice, its weight with a gradient of 64 KiB, and its arguments."""
    model = nn.Sequential(nn.Embedding(10, 128), nn.Linear(128, 128), nn.Tanh(), nn.Linear(128, 3))
    step = strict(training_step(model, tenon.optim.SGD(model.parameters(), lr=0.1)))
    arguments = tenon.randint(0, 10, (6,)), tenon.randint(0, 3, (6,))
    step(*arguments)
    step(*arguments)
    return step, model[1].weight, arguments


@pytest.mark.parametrize("is_pooled", [True, False])
def test_a_step_writes_its_gradients_over_the_last_ones(trained, is_pooled):
    step, weight, arguments = trained
    for _ in range(4):
        address, before = weight.grad.data_ptr(), snapshot(weight)
        if not is_pooled:
            empty_pool()
        step(*arguments)
        assert weight.grad.data_ptr() == address
        np.testing.assert_allclose(snapshot(weight), before - 0.1 * snapshot(weight.grad), atol=1e-7)


@pytest.mark.parametrize("is_pooled", [True, False])
@pytest.mark.parametrize(
    "hold",
    [lambda x: x, tenon.Tensor.detach, lambda x: x[3], tenon.Tensor.numpy, lambda x: x.numpy().T, np.from_dlpack],
    ids=["itself", "detached", "view", "array", "array's view", "DLPack"],
)
def test_a_gradient_that_is_still_held_is_left_alone(trained, hold, is_pooled):
    step, weight, arguments = trained
    held = hold(weight.grad)
    before = np.array(held.tolist())
    if not is_pooled:
        empty_pool()
    step(*arguments)
    np.testing.assert_array_equal(held.tolist(), before)
    assert not np.array_equal(hold(weight.grad).tolist(), before)


def test_a_gradient_in_another_order_is_not_written_over(trained):
    step, weight, arguments = trained
    weight.grad, before = tenon.zeros(128, 128).T, snapshot(weight)
    step(*arguments)
    np.testing.assert_allclose(snapshot(weight), before - 0.1 * snapshot(weight.grad), atol=1e-7)


def test_a_step_that_refuses_its_data_late_leaves_the_gradients():
    model = nn.Linear(128, 128)

    @strict
    def step(x, index):
        model.zero_grad()
        model(x).square().sum().backward()
        return model.weight.grad.index_select(0, index)

    step(tenon.randn(4, 128), tenon.tensor([1]))
    before = snapshot(model.weight.grad)
    with pytest.raises(IndexError):
        step(tenon.randn(4, 128), tenon.tensor([128]))
    np.testing.assert_array_equal(snapshot(model.weight.grad), before)
