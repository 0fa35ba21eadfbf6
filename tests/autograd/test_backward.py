"""`backward` and `grad`. Expected values are worked by hand."""

import pytest

import tenon
from tenon import autograd


def leaf(*values, dtype=None):
    return tenon.tensor(values, dtype=dtype or tenon.float32, requires_grad=True)


def test_gradients_add_up_over_paths_and_over_calls():
    x = leaf(1, 2)
    y = x * x
    (y * x + y).sum().backward()
    first = x.grad
    assert first.tolist() == [5, 16]
    x.sum().backward()
    assert x.grad is first
    assert first.tolist() == [6, 17]


def test_a_gradient_has_the_shape_and_dtype_of_its_leaf():
    x = leaf(1, 2, dtype=tenon.float16)
    (x * tenon.ones(3, 2, dtype=tenon.float64)).sum().backward()
    assert (x.grad.tolist(), x.grad.dtype) == ([3, 3], tenon.float16)


def test_gradients_share_memory_neither_with_each_other_nor_with_the_seed():
    x, y, seed = leaf(0, 0), leaf(0, 0), tenon.tensor([1.0, 2.0])
    (x + y).backward(seed)
    x.grad.zero_()
    assert y.grad.tolist() == seed.tolist() == [1, 2]


def test_several_outputs_each_take_their_seed():
    x = leaf(1, 2)
    y = x * 3
    autograd.backward([y, y.sum(), x], [tenon.tensor([1.0, 0.0]), None, tenon.tensor([0.0, 10.0])])
    assert x.grad.tolist() == [6, 13]


def test_the_gradient_of_a_complex_leaf_is_conjugate():
    z = leaf(3 + 4j, dtype=tenon.complex128)
    (z * z).abs().sum().backward()
    assert z.grad.item() == pytest.approx(6 + 8j)


def test_inputs_limits_where_gradients_collect():
    x, w = leaf(2), leaf(3)
    y = x * w
    (y * y).sum().backward(inputs=[w, y])
    assert (x.grad, w.grad.item(), y.grad.item()) == (None, 24, 12)


def test_retain_grad_fills_the_gradient_of_an_inner_tensor():
    x = leaf(2)
    y = x * 3
    y.retain_grad()
    y.retain_grad()
    (y * y).sum().backward()
    assert (y.grad.item(), x.grad.item()) == (12, 36)


def test_a_leaf_frozen_after_the_forward_pass_gets_nothing():
    x, w = leaf(2), leaf(3)
    y = (x * w).sum()
    w.requires_grad_(False)
    y.backward()
    assert (x.grad.item(), w.grad) == (3, None)


def test_grad_returns_gradients_of_leaves_and_inner_tensors_and_stores_none():
    x = leaf(2)
    y = x * 3
    assert [gradient.item() for gradient in autograd.grad((y * y).sum(), [x, y, x])] == [36, 12, 36]
    assert x.grad is None


def test_grad_leaves_alone_the_history_that_it_does_not_need():
    x, w = leaf(2), leaf(3)
    square = x * x
    autograd.grad((square * w).sum(), w)
    assert autograd.grad(square.sum(), x)[0].item() == 4


def test_an_unused_input_is_an_error_or_none_or_zeros():
    x, unused = leaf(1), leaf(1, 2)
    with pytest.raises(RuntimeError, match="allow_unused"):
        autograd.grad(x.sum(), unused)
    assert autograd.grad(x.sum(), unused, allow_unused=True) == (None,)
    assert autograd.grad(x.sum(), unused, materialize_grads=True)[0].tolist() == [0, 0]
    with pytest.raises(ValueError, match="allow_unused"):
        autograd.grad(x.sum(), unused, materialize_grads=True, allow_unused=False)


def test_create_graph_differentiates_to_any_order():
    x = leaf(2)
    value, derivatives = x * x * x * x, []
    for _ in range(4):
        (value,) = autograd.grad(value.sum(), x, create_graph=True)
        derivatives.append(value.item())
    assert derivatives == [32, 48, 48, 24]


def test_create_graph_follows_a_saved_output_and_the_seed():
    x, seed = leaf(0), leaf(5)
    (x * 2).exp().backward(seed, create_graph=True)
    assert [gradient.item() for gradient in autograd.grad(x.grad.sum(), [x, seed])] == [20, 2]


def test_without_create_graph_a_gradient_has_no_history():
    x = leaf(2)
    assert not autograd.grad((x * x).sum(), x)[0].requires_grad


def test_a_second_backward_needs_retain_graph():
    x = leaf(2)
    y = (x * x).sum()
    y.backward(retain_graph=True)
    y.backward()
    with pytest.raises(RuntimeError, match="retain_graph=True"):
        y.backward()
    assert x.grad.item() == 8


def test_a_history_that_saved_nothing_can_run_again():
    x = leaf(2)
    y = (x + 1).sum()
    y.backward()
    y.backward()
    assert x.grad.item() == 2


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: (x * 2).backward(), RuntimeError, "scalar outputs"),
        (lambda x: (x * 1j).sum().backward(), RuntimeError, "real scalar"),
        (lambda x: x.detach().sum().backward(), RuntimeError, "does not require grad"),
        (lambda x: (x * 2).backward(tenon.ones(3)), RuntimeError, r"gradient 0 is \(3,\)"),
        (lambda x: autograd.backward([x.sum()], [1.0]), TypeError, "tensor or None"),
        (lambda x: autograd.grad(x.sum(), tenon.ones(2)), RuntimeError, "input 0 does not require grad"),
        (lambda x: x.sum().backward(inputs=[]), RuntimeError, "empty"),
        (lambda x: (x * 2).requires_grad_(False), RuntimeError, "leaf"),
        (lambda x: x.long().requires_grad_(), RuntimeError, "floating-point"),
        (lambda x: x.numpy(), RuntimeError, "detach"),
    ],
)
def test_misuse_is_refused(call, error, message):
    x = leaf(1, 2)
    with pytest.raises(error, match=message):
        call(x)
    assert x.grad is None
