"""A checkpoint gives the same gradients from less memory."""

import tracemalloc

import pytest

import tenon
from tenon import nn
from tenon.utils.checkpoint import checkpoint, checkpoint_sequential
from tests.graph.twins import as_eager, mlp


@pytest.mark.parametrize(
    "run",
    [checkpoint, lambda model, x: checkpoint_sequential(model, 2, x), lambda *args: checkpoint(checkpoint, *args)],
)
def test_gradients_and_random_draws_are_those_of_a_plain_call(run):
    def outcome(run):
        tenon.manual_seed(0)
        model = mlp(nn.Dropout(0.5))
        loss = run(model, tenon.randn(5, 4)).square().sum()
        between = tenon.rand(1)
        (slope,) = tenon.autograd.grad(loss, model[0].weight, create_graph=True)
        (loss + slope.square().sum()).backward()
        return [x.grad for x in model.parameters()], between, tenon.rand(1)

    tenon.testing.assert_close(outcome(run), outcome(lambda model, x: model(x)), rtol=0, atol=0)


def test_memory_is_saved():
    def held(run):
        tracemalloc.start()
        _result = run(nn.Sequential(*[nn.Tanh()] * 20), x)
        size, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return size

    x = tenon.ones(8000, requires_grad=True)
    assert held(checkpoint) < held(lambda model, x: model(x)) / 5


def test_a_changed_parameter_or_function_is_noticed():
    model, steps = mlp(), [tenon.sin, tenon.exp]
    loss = checkpoint(model, tenon.ones(4)).sum()
    nn.init.zeros_(model[0].weight)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()
    with pytest.raises(RuntimeError, match="other steps"):
        checkpoint(lambda x: steps.pop()(x), tenon.ones(1, requires_grad=True)).backward()


@as_eager(count=1)
def test_it_compiles(compile):
    model = mlp()
    compile(lambda x: checkpoint_sequential(model, 2, x).sum())(tenon.ones(4)).backward()
    yield model[0].weight.grad
