"""Custom functions."""

import pytest

import tenon
from tenon.autograd import Function, grad


def function(forward, backward=None, **others):
    methods = {"forward": forward, "backward": backward, **others}
    return type("Custom", (Function,), {name: staticmethod(method) for name, method in methods.items() if method})


@pytest.fixture
def x():
    return tenon.tensor([1.0, 2.0], requires_grad=True)


class Cube(Function):
    @staticmethod
    def forward(ctx, x):
        assert not tenon.is_grad_enabled()
        cube = x * x * x
        ctx.save_for_backward(x, None, cube)
        return cube

    @staticmethod
    def backward(ctx, grad):
        x, nothing, cube = ctx.saved_tensors
        assert nothing is None
        return grad * 3 * cube / x


class Reverse(Function):
    forward = staticmethod(lambda ctx, x: x)
    backward = staticmethod(lambda ctx, grad: -grad)


class Double(Function):
    @staticmethod
    def forward(ctx, x):
        x.detach().numpy()[...] *= 2
        ctx.mark_dirty(x)
        return x

    backward = staticmethod(lambda ctx, grad: grad * 2)


def test_backward_is_the_gradient_and_differentiates_again(x):
    y = Cube.apply(x)
    (slope,) = grad(y.sum(), x, create_graph=True)
    assert (y.tolist(), y.grad_fn.name(), slope.tolist()) == ([1, 8], "CubeBackward", [3, 12])
    assert grad(slope.sum(), x)[0].tolist() == [6, 12]


@pytest.mark.parametrize("apply", [Cube.apply, Reverse.apply])
def test_there_is_no_history_where_none_is_needed(x, apply):
    assert not apply(x.detach()).requires_grad
    assert tenon.no_grad(apply)(x).grad_fn is None


def test_saved_tensors_are_freed(x):
    y = Cube.apply(x).sum()
    y.backward(retain_graph=True)
    y.backward()
    with pytest.raises(RuntimeError, match="a second time"):
        y.backward()


@pytest.mark.parametrize("position", [0, 1])
def test_overwriting_a_saved_input_or_output_is_an_error(x, position):
    tensors = [y := x * 1, Cube.apply(y)]
    tensors[position].add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        tensors[1].sum().backward()


def test_arguments_need_not_be_tensors_nor_go_by_position(x):
    def forward(ctx, scale, x, offset, unused=None):
        ctx.scale = scale
        assert ctx.needs_input_grad == (False, True, False)
        return x * scale + offset

    scaled = function(forward, lambda ctx, grad: (None, grad * ctx.scale, None, None))
    (scaled.apply(3, x, tenon.ones(2)) + scaled.apply(4, offset=tenon.ones(2), x=x)).sum().backward()
    assert x.grad.tolist() == [7, 7]


def test_setup_context_sees_inputs_with_defaults_and_the_output(x):
    def setup_context(ctx, inputs, output):
        ctx.factor = inputs[1] * output.sum().item()

    custom = function(lambda x, scale=2: x * scale, lambda ctx, g: (g * ctx.factor, None), setup_context=setup_context)
    custom.apply(x).sum().backward()
    assert x.grad.tolist() == [12, 12]


@pytest.mark.parametrize("materializes", [True, False])
def test_several_outputs_of_which_some_have_no_gradient(x, materializes):
    def forward(ctx, x):
        outputs = x * 2, x * 3, x * 4, x.argmax(), "text"
        ctx.mark_non_differentiable(outputs[2])
        ctx.set_materialize_grads(materializes)
        return outputs

    def backward(ctx, *grads):
        received.extend(None if grad is None else grad.tolist() for grad in grads)
        return grads[1] * 3

    received = []
    *outputs, text = function(forward, backward).apply(x)
    assert ([output.requires_grad for output in outputs], text) == ([True, True, False, False], "text")
    outputs[1].sum().backward()
    assert received == ([[0, 0], [1, 1], [0, 0], 0, None] if materializes else [None, [1, 1], None, None, None])
    assert x.grad.tolist() == [3, 3]


def test_an_input_returned_as_it_is_keeps_its_own_history(x):
    y = Reverse.apply(x)
    (y * 3 + x).sum().backward()
    assert x.is_leaf
    assert x.grad.tolist() == [-2, -2]


@pytest.mark.parametrize("custom", [Reverse, function(lambda ctx, x: x.view(2), Reverse.backward)])
def test_no_write_can_bypass_the_backward_of_a_returned_view(x, custom):
    y = x * 1
    view = custom.apply(y)
    with pytest.raises(RuntimeError, match="custom Function"):
        view.mul_(2)
    y.mul_(2)
    with pytest.raises(RuntimeError, match="modified inplace"):
        view.sum().backward()


def test_a_fresh_output_can_be_written(x):
    function(lambda ctx, x: x + 0, Reverse.backward).apply(x).mul_(2).sum().backward()
    assert x.grad.tolist() == [-2, -2]


def test_a_dirty_input_takes_the_new_history_and_a_new_version(x):
    y = x * 1
    stale = y.sin()
    assert Double.apply(y) is y
    assert grad(y.sum(), x, retain_graph=True)[0].tolist() == [2, 2]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        stale.sum().backward()


def test_a_dirty_view_changes_the_history_of_its_base(x):
    y = x * 1
    view = Double.apply(y[1:])
    (y.sum() + 10 * view.sum()).backward()
    assert (y.tolist(), x.grad.tolist()) == ([1, 4], [1, 22])


def test_a_leaf_cannot_be_dirty(x):
    with pytest.raises(RuntimeError, match="leaf"):
        Double.apply(x)


def test_backward_may_run_another_backward(x):
    def forward(ctx, x):
        with tenon.enable_grad():
            inner = x.detach().requires_grad_()
            ctx.save_for_backward(inner, inner * inner)
        return x * x

    def backward(ctx, outer):
        inner, square = ctx.saved_tensors
        square.backward(outer)
        return inner.grad

    function(forward, backward).apply(x).sum().backward()
    assert x.grad.tolist() == [2, 4]


def test_a_gradient_is_summed_and_cast_to_fit_its_input(x):
    function(lambda ctx, x: x.double().expand(3, 2) * 1, lambda ctx, grad: grad).apply(x).sum().backward()
    assert (x.grad.tolist(), x.grad.dtype) == ([3, 3], tenon.float32)


@pytest.mark.parametrize(
    ("backward", "error", "message"),
    [
        (lambda ctx, grad: grad, RuntimeError, "returned 1 gradients, but apply was given 2"),
        (lambda ctx, grad: (grad, None, grad), RuntimeError, "returned 3 gradients"),
        (lambda ctx, grad: (grad, grad), RuntimeError, "argument 1 is not a tensor"),
        (lambda ctx, grad: (tenon.ones(3), None), RuntimeError, r"gradient 0 is \(3,\), but its input is \(2,\)"),
        (lambda ctx, grad: (grad.sum(), None), RuntimeError, r"gradient 0 is \(\)"),
        (lambda ctx, grad: (grad * 1j, None), RuntimeError, "complex64"),
        (lambda ctx, grad: (1.0, None), RuntimeError, "tensor or None"),
        (lambda ctx, grad: {}["own error"], KeyError, "own error"),
        (None, NotImplementedError, "must define backward"),
    ],
)
def test_a_wrong_backward_is_refused(x, backward, error, message):
    with pytest.raises(error, match=message):
        function(lambda ctx, x, scale: x * scale, backward).apply(x, 2).sum().backward()
    assert tenon.is_grad_enabled()


@pytest.mark.parametrize(
    ("forward", "error", "message"),
    [
        (lambda ctx, x: ctx.save_for_backward(3) or x * 1, TypeError, "save_for_backward"),
        (lambda ctx, x: ctx.mark_dirty(x) or x * 1, RuntimeError, "dirty"),
        (None, NotImplementedError, "forward"),
    ],
)
def test_a_wrong_forward_is_refused(x, forward, error, message):
    with pytest.raises(error, match=message):
        function(forward).apply(x * 1)
    assert tenon.is_grad_enabled()
