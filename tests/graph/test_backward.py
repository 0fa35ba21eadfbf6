"""Gradients through a compiled function, from outside it and within it."""

import pytest

import tenon
from tenon import nn
from tests.graph.twins import as_eager, mlp, strict


def grads(model):
    return [parameter.grad for parameter in model.parameters()]


@as_eager(count=1)
def test_two_forwards_and_then_backward(compile):
    model = mlp(nn.BatchNorm1d(8), nn.Dropout())
    f = compile(model)
    for _ in range(2):
        first, second = f(tenon.randn(6, 4)), f(tenon.randn(6, 4))
        (first * second).sum().backward()
        yield first, second, grads(model), model.state_dict()


@as_eager(count=1)
def test_training_with_the_optimizer_outside(compile):
    model = nn.Sequential(nn.Conv2d(2, 4, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(16, 3))
    f, optimizer = compile(model), tenon.optim.SGD(model.parameters(), 0.1)
    for _ in range(3):
        optimizer.zero_grad()
        f(tenon.randn(2, 2, 6, 6)).square().mean().backward()
        optimizer.step()
        yield model.state_dict()


@as_eager(count=1)
def test_an_unused_result_gives_its_inputs_no_gradient(compile):
    f = compile(lambda a, b: (a.exp(), b.log() * a, a.argmax(), b.detach() * 2))
    for used in ([0], [1], [0, 1]):
        a, b = tenon.rand(3, requires_grad=True), tenon.rand(3, requires_grad=True)
        results = f(a, b)
        sum(results[n].sum() for n in used).backward()
        yield a.grad, b.grad, [result.requires_grad for result in results]


@as_eager()
def test_inputs_with_histories_of_their_own(compile):
    f, x = compile(lambda a, b: (a * b).tanh()), tenon.randn(3, requires_grad=True)
    for a, b in ((x * 2, x), (y := x.exp(), y), (y := x.exp(), y * 2), (x[:2], x[1:])):
        f(f(a, b), b).sum().backward()
        yield x.grad


@as_eager(count=1)
def test_results_that_are_inputs_or_views_of_them(compile):
    x = tenon.randn(2, 3, requires_grad=True)
    same, view, y, part = compile(lambda x: (x, x.T, (y := x * x), y[0]))(x)
    (same.sum() + view[0].sum() + y.sum() + 3 * part.sum()).backward()
    yield same is x, x.grad


@as_eager(count=1)
def test_a_result_written_in_place_before_backward(compile):
    x = tenon.randn(3, requires_grad=True)
    compile(lambda x: x * x)(x).mul_(3).relu_().sum().backward()
    yield x.grad


@as_eager(count=1)
def test_retain_graph_and_a_second_backward(compile):
    x = tenon.randn(3, requires_grad=True)
    y = compile(lambda x: (x * x).sum())(x)
    yield tenon.autograd.grad(y, x, retain_graph=True)
    y.backward(retain_graph=True)
    y.backward()
    with pytest.raises(RuntimeError, match="second time"):
        y.backward()
    yield x.grad


@as_eager(count=1)
def test_a_saved_input_that_was_overwritten(compile):
    f, x, w = compile(lambda x, w: x * w), tenon.ones(3), tenon.ones(3, requires_grad=True)
    y = f(x, w)
    x.add_(1)
    with pytest.raises(RuntimeError, match="inplace"):
        y.sum().backward()
    yield w.grad


@as_eager()
def test_a_compiled_write_is_noticed_by_an_eager_history(compile):
    f, x, w = compile(lambda x: x.add_(1)), tenon.ones(3), tenon.ones(3, requires_grad=True)
    f(x)
    y = (x * w).sum()
    f(x.data)
    y.backward(retain_graph=True)
    f(x)
    with pytest.raises(RuntimeError, match="inplace"):
        y.backward()
    yield w.grad


@as_eager(count=2)
def test_under_no_grad(compile):
    f, x = compile(mlp()), tenon.randn(2, 4)
    with tenon.no_grad():
        yield (y := f(x)), y.requires_grad, y.grad_fn
    yield f(x).requires_grad


@as_eager(count=2)
def test_a_gradient_penalty_inside(compile):
    model = mlp()

    def penalty(x):
        x = x.detach().requires_grad_()
        (slope,) = tenon.autograd.grad(model(x).sum(), x, create_graph=True)
        return slope.square().sum()

    inside, outside = compile(lambda x: penalty(x).backward()), compile(penalty)
    inside(tenon.randn(5, 4))
    yield grads(model)
    outside(tenon.randn(5, 4)).backward()
    yield grads(model)


@as_eager(count=1)
def test_the_gradient_of_an_argument(compile):
    f = compile(lambda x: (x * x).sum().backward())
    for _ in range(2):
        f(x := tenon.randn(3, requires_grad=True))
        yield x.grad


@as_eager(count=3)
def test_a_custom_function(compile):
    slope = 2

    class Rounded(tenon.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x.round()

        @staticmethod
        def backward(ctx, grad):
            return grad * ctx.saved_tensors[0] * slope

    x = tenon.randn(3, requires_grad=True)
    outside = compile(lambda x: Rounded.apply(x * 3))
    yield compile(lambda x: tenon.autograd.grad(Rounded.apply(x).sum(), x))(x)
    for slope in (2, 3):
        outside(x).sum().backward()
        yield x.grad, slope


@as_eager(count=1)
def test_a_function_with_no_backward_fails_only_when_it_is_needed(compile):
    class Forward(tenon.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 2

    y = compile(lambda x: Forward.apply(x))(tenon.ones(2, requires_grad=True))
    with pytest.raises(NotImplementedError):
        y.sum().backward()
    yield y


def test_backward_inside_through_a_history_from_outside_runs_eagerly():
    x = tenon.ones(2, requires_grad=True)
    with pytest.warns(tenon.CompileWarning, match="from before the call"):
        tenon.compile(lambda y: (y * y).sum().backward())(x * 3)
    assert x.grad.tolist() == [18, 18]


def test_create_graph_from_outside_is_refused():
    x = tenon.ones(2, requires_grad=True)
    with pytest.raises(RuntimeError, match="take the gradient inside"):
        tenon.autograd.grad(strict(lambda x: (x * x).sum())(x), x, create_graph=True)
