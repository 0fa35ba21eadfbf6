"""What a compiled training step keeps, in bytes as planned, and that keeping less changes no bit."""

import os
import random

import numpy as np
import pytest

import tenon
from tenon import nn
from tenon.graph import lodging, lowering
from tenon.graph.recomputing import Recomputed
from tenon.graph.writeback import last_exit
from tenon.kernels import arena
from tenon.kernels.memory import empty_pool
from tests.graph.twins import assert_as_eager, assert_close, batch, snapshot, strict, training_step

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


def variant_of(compiled):
    (entry,) = compiled._recordings._entries
    return entry.variant


def arena_bytes(compiled):
    return variant_of(compiled).linked.executable.arena_bytes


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
    monkeypatch.setattr(lowering, "recompute", lambda nodes, *others: Recomputed(nodes, {}, {}))
    np.testing.assert_equal(made_again, gradients())


@pytest.mark.parametrize("activation", [nn.GELU, nn.SiLU, nn.Mish])
def test_a_model_that_is_differentiated_from_outside_keeps_one_tensor_for_an_activation(activation):
    model, x = network(lambda: nn.Sequential(linear(), activation()), 8), tenon.randn(ROW_SHAPE)
    compiled = strict(model)
    gradients = [tenon.autograd.grad(each(x).square().sum(), [*model.parameters()]) for each in (compiled, model)]
    assert_close(*gradients)
    variant = variant_of(compiled)
    assert sum(output.memory.nbytes for output in variant.linked.outputs) == (8 + 1) * ACTIVATION
    ((backward, _),) = variant._derivative._linked.values()
    assert backward.executable.arena_bytes < 5 * ACTIVATION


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


STEPS = [
    lambda x, y, w: x @ w,
    lambda x, y, w: x.T @ y / 16,
    lambda x, y, w: nn.functional.gelu(x @ w),
    lambda x, y, w: nn.functional.silu(x @ w) * y,
    lambda x, y, w: (nn.functional.layer_norm(x, (16,), w[0], w[1]) + y).relu() @ w,
    lambda x, y, w: x.sin() * y.T,
    lambda x, y, w: (x * w[2]).clamp(-1, 1).flip(0) @ w,
    lambda x, y, w: x.softmax(1) @ y,
    lambda x, y, w: tenon.cat([x[:5].tanh(), y[5:] * 2]),
    lambda x, y, w: (x + y).mul_(0.5).sigmoid(),
]


@pytest.mark.parametrize("seed", range(200 if os.environ.get("TENON_TEST_THOROUGH") else 2))
def test_no_saving_changes_a_random_program(seed, monkeypatch):
    def train():
        tenon.manual_seed(seed)
        draw = random.Random(seed)
        plan = [(draw.choice(STEPS), draw.randrange(n + 1)) for n in range(9)]
        weights = [(tenon.randn(16, 16) / 4).requires_grad_() for _ in range(4)]
        optimizer = tenon.optim.SGD(weights, lr=0.1)

        @strict
        def step(x):
            optimizer.zero_grad()
            values = [x @ weights[0]]
            for number, (compute, other) in enumerate(plan):
                values.append(compute(values[-1], values[other], weights[number % 4]))
            values[-1].tanh().mean().backward()
            optimizer.step()
            return values[4].detach()

        return snapshot([[step(tenon.randn(16, 16)) for _ in range(3)], [[x, x.grad] for x in weights]])

    monkeypatch.setattr(lodging, "_SMALLEST_LODGER", 1)
    thrifty = train()
    monkeypatch.setattr(lowering, "lodge", lambda *arguments: None)
    monkeypatch.setattr(arena, "can_overwrite", lambda *arguments: False)
    np.testing.assert_equal(thrifty, train())
    monkeypatch.setattr(lowering, "recompute", lambda nodes, *others: Recomputed(nodes, {}, {}))
    assert_close(thrifty, train())  # A double may lie in another order, which a later sum then follows.


def test_activations_lie_where_the_gradients_will(monkeypatch):
    def train():
        model = network(lambda: nn.Sequential(nn.Linear(128, 128), nn.GELU()), 8)
        step = strict(training_step(model, tenon.optim.SGD(model.parameters(), lr=0.1)))
        losses = [step(tenon.randn(128, 128), tenon.randint(0, 128, (128,))) for _ in range(3)]
        return arena_bytes(step), snapshot([losses, [[x, x.grad] for x in model.parameters()]])

    with_lodgers, values = train()
    monkeypatch.setattr(lowering, "lodge", lambda *arguments: None)
    alone, expected = train()
    np.testing.assert_equal(values, expected)
    assert with_lodgers <= alone - 4 * (128 * 128 * 4)


def test_labels_are_checked_first_so_that_statistics_need_no_copy():
    model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Linear(8, 3))
    step, (x, labels) = strict(training_step(model, tenon.optim.SGD(model.parameters(), lr=0.1))), batch()
    step(x, labels)
    steps = variant_of(step).linked.executable.steps
    assert not any("Linear" in each.label.parts for each in steps[: last_exit(steps)])
    before = snapshot([model.state_dict(), [x.grad for x in model.parameters()]])
    with pytest.raises(IndexError, match="cross_entropy"):
        step(x, labels + 3)
    np.testing.assert_equal(snapshot([model.state_dict(), [x.grad for x in model.parameters()]]), before)


def test_checks_keep_their_order():
    model = nn.Sequential(nn.Embedding(10, 4), nn.Linear(4, 3))
    step = strict(training_step(model, tenon.optim.SGD(model.parameters(), lr=0.1)))
    with pytest.raises(IndexError, match="embedding"):
        step(tenon.tensor([10]), tenon.tensor([3]))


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
