"""Arrays and autograd. Expected values are NumPy's or follow from calculus."""

import copy
import pickle

import numpy as np
import pytest

import tenon
import tenon.mx as mx
from tenon.mx import autograd, nd

VALUES = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
s_ = np.s_
KEYS = [1, -1, s_[:1], s_[:, 1], s_[::-1, :, 3:0:-2], s_[..., -1], s_[None, 0], [1, 0], s_[0, :, [1, 2]], s_[:, 2:2]]


def variable(*values, grad_req="write"):
    x = nd.array(values)
    x.attach_grad(grad_req)
    return x


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_subscripts_follow_numpy(key):
    x, expected = nd.array(VALUES), VALUES.copy()
    np.testing.assert_array_equal(x[key].asnumpy(), VALUES[key], strict=True)
    x[key] = expected[key] = -VALUES[key]
    np.testing.assert_array_equal(x.asnumpy(), expected)


def test_an_element_is_a_vector_and_an_index_may_be_float():
    x = nd.array(VALUES)
    assert x[1, 2, 3].shape == (1,)
    assert x[nd.array([1, 0]), 0, 1].asnumpy().tolist() == [13, 1]
    with pytest.raises(IndexError):
        x[2]


def test_only_contiguous_parts_and_reshapes_share_memory():
    x = nd.zeros((2, 2))
    x[0][:] = 1
    x.reshape(-1)[3] = 2
    for apart in (x[:, 0], x.T, nd.reshape(x, (4,)), nd.identity(x), x.flatten(), x.split(2, axis=0)[0]):
        apart[:] = 9
    assert x.asnumpy().tolist() == [[1, 1], [0, 2]]


def test_dtypes_are_float32_and_never_promoted():
    assert nd.array(np.arange(3)).dtype is np.float32
    assert (nd.array([1, 2]) > 1).dtype is np.float32
    assert (np.float32(3) - nd.array([7], dtype="int32") * 0.5).asscalar() == 3
    with pytest.raises(mx.MXNetError, match=r"broadcast_add: .*lhs is float32, rhs is float64"):
        nd.ones(1) + nd.ones(1, dtype="float64")


def test_out_and_positional_parameters():
    x, out = nd.array([-3, 5]), nd.empty(2)
    assert nd.clip(x, -1, 2, out=out, name="ignored") is out
    assert out.asnumpy().tolist() == [-1, 2]
    nd._internal._set_value(4, out=out)
    out += x
    assert out.asnumpy().tolist() == [1, 9]
    with pytest.raises(mx.MXNetError, match=r"relu: out is \(3,\), but must be \(2,\)"):
        nd.relu(x, out=nd.empty(3))


def test_memory_is_shared_with_tenon_both_ways():
    tensor = tenon.zeros(2)
    nd.from_tenon(tensor)[0] = 1
    x = nd.zeros(2)
    x.to_tenon().fill_(3)
    assert (tensor.tolist(), x.asnumpy().tolist()) == ([1, 0], [3, 3])


def test_copies_and_text():
    x = nd.array([[1, 2]], mx.cpu(1))
    for twin in (pickle.loads(pickle.dumps(x)), copy.deepcopy(x), x.copy(), x + 0):
        assert repr(twin) == "\n[[1. 2.]]\n<NDArray 1x2 @cpu(1)>"
    assert x.as_in_context(mx.cpu(1)) is x
    with mx.cpu(2):
        assert nd.ones(1).context == mx.cpu(2)


@pytest.mark.parametrize(("grad_req", "expected"), [("write", [2, 4]), ("add", [4, 8])])
def test_gradients_are_written_or_added(grad_req, expected):
    x = variable(1, 2, grad_req=grad_req)
    for _ in range(2):
        with autograd.record():
            y = x * x
        y.backward()
    assert x.grad.asnumpy().tolist() == expected


def test_a_variable_can_be_updated_in_place_between_steps():
    x = variable(4)
    for _ in range(2):
        with autograd.record():
            y = x * 1
            y *= x
        y.backward()
        x -= 0.25 * x.grad
    assert x.asscalar() == 1


def test_a_blocked_variable_gets_zeros():
    x = variable(1)
    x.grad[:] = 5
    with autograd.record():
        y = nd.BlockGrad(x)
    y.backward()
    assert x.grad.asscalar() == 0


def test_differentiated_history_becomes_a_constant():
    x = variable(3)
    with autograd.record():
        state = x * x
    state.backward()
    with pytest.raises(mx.MXNetError, match="retain_graph"):
        state.backward()
    with autograd.record():
        y = state * x
    y.backward()
    assert x.grad.asscalar() == 9
    with pytest.raises(mx.MXNetError, match="not computed inside"):
        (x * 2).backward()


def test_second_derivatives():
    x = variable(2)
    with autograd.record():
        slope = autograd.grad(x**3, [x], create_graph=True)[0]
    slope.backward()
    assert (slope.asscalar(), x.grad.asscalar()) == (12, 12)


def test_a_function_has_its_own_gradient():
    class Reversed(autograd.Function):
        def forward(self, x):
            self.save_for_backward(x)
            return x

        def backward(self, grad):
            return -grad * self.saved_tensors[0]

    x = variable(1, 2)
    with autograd.record():
        y = Reversed()(x) * 3
    y.backward()
    assert x.grad.asnumpy().tolist() == [-3, -6]


def test_softmax_output_can_be_weighted_by_its_head():
    x = variable([0, 0])  # MXNet 1.9.1 multiplies by the output instead, against its own documentation.
    with autograd.record():
        y = nd.SoftmaxOutput(x, nd.array([1]), out_grad=True)
    y.backward(nd.array([[2, 4]]))
    assert x.grad.asnumpy().tolist() == [[1, -2]]
