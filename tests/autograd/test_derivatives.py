"""Jacobians, Hessians and the checks of gradients, against derivatives worked out by hand."""

import pytest

import tenon
from tenon import autograd
from tenon.autograd import functional
from tenon.autograd.function import once_differentiable

X, V = tenon.tensor([1.0, 2.0]), tenon.tensor([1.0, -1.0])


def vector(x):
    return x * x[0]  # The Jacobian at X is [[2, 0], [2, 1]].


def scalar(x):
    return x[0] ** 2 * x[1]  # The Hessian at X is [[4, 2], [2, 0]].


class Square(autograd.Function):
    @staticmethod
    def forward(ctx, x, slope):
        ctx.save_for_backward(x)
        ctx.slope = slope
        return x * x

    @staticmethod
    @once_differentiable
    def backward(ctx, grad):
        return grad * ctx.slope * ctx.saved_tensors[0], None


def test_products_and_matrices():
    assert functional.jacobian(vector, X).tolist() == [[2, 0], [2, 1]]
    assert functional.hessian(scalar, X).tolist() == [[4, 2], [2, 0]]
    assert [each.tolist() for each in functional.vjp(vector, X, V)] == [[1, 2], [0, -1]]
    assert functional.jvp(vector, X, V)[1].tolist() == [2, 1]
    assert functional.vhp(scalar, X, V)[1].tolist() == functional.hvp(scalar, X, V)[1].tolist() == [2, 2]
    x = X.clone().requires_grad_()
    assert autograd.grad(vector(x), x, tenon.eye(2), is_grads_batched=True)[0].tolist() == [[2, 0], [2, 1]]
    assert functional.jacobian(lambda x: functional.jacobian(scalar, x, True), X).tolist() == [[4, 2], [2, 0]]


def test_an_unused_input_has_zeros_unless_strict():
    blocks = functional.jacobian(lambda x, y: x.sum(), (X, X))
    assert [block.tolist() for block in blocks] == [[1, 1], [0, 0]]
    with pytest.raises(RuntimeError, match="independent"):
        functional.jacobian(lambda x, y: x.sum(), (X, X), strict=True)


@pytest.mark.parametrize("dtype", [tenon.float64, tenon.complex128], ids=str)
def test_right_gradients_pass(dtype):
    x = tenon.testing.make_tensor(2, 2, dtype=dtype, device="cpu", low=1, high=2, requires_grad=True)
    for check in autograd.gradcheck, autograd.gradgradcheck:
        assert check(lambda x, n: ((x @ x.conj()).sin() * n, x.abs().sum()), (x, 2))


def test_wrong_gradients_fail():
    x = X.double().requires_grad_()
    assert autograd.gradcheck(Square.apply, (x, 2))
    assert not autograd.gradcheck(lambda x: x.detach() * 2, x, raise_exception=False)
    assert not autograd.gradcheck(Square.apply, ((X * 1j).cdouble().requires_grad_(), 2), raise_exception=False)
    with pytest.raises(autograd.GradcheckError, match="Jacobian mismatch"):
        autograd.gradcheck(Square.apply, (x, 3))
    with pytest.raises(RuntimeError, match="once_differentiable"):
        autograd.gradgradcheck(Square.apply, (x, 2))
