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


def test_booleans_in_a_subscript_are_positions():
    x = nd.array([5, 6, 7])
    for key in (x > 5, np.array([False, True, True]), [False, True, True]):
        assert x[key].asnumpy().tolist() == [5, 6, 6]


def test_a_value_that_does_not_fit_is_refused_as_either_error():
    x = nd.zeros((2, 3))
    for kind in (ValueError, mx.MXNetError):
        with pytest.raises(kind, match="assignment"):
            x[0] = nd.ones(2)


def test_methods_that_write_or_view():
    x = nd.zeros((1, 4))
    assert x.slice_assign(nd.array([[1, 2]]), (0, 3), (1, None), (1, -2)) is x
    x.slice_assign_scalar(7, (0, 0), (1, 1), (None, None))
    x.squeeze(0, inplace=True)[2] = 3
    x.squeeze()[:] = 0
    assert x.asnumpy().tolist() == [[7, 2, 3, 1]]
    assert nd.full((2, 2), x[0, :2]).asnumpy().tolist() == [[7, 2], [7, 2]]
    assert x[0].broadcast_like(nd.ones((2, 4))).shape == (2, 4)


def test_dlpack_shares_memory():
    x = nd.array([1, 2])
    other = nd.from_dlpack(x.to_dlpack_for_write())
    x[0] = 5
    assert other.asnumpy().tolist() == [5, 2]


def test_foreach_carries_states_and_gradients():
    x = variable(2, 3)
    with autograd.record():
        (products,), last = nd.contrib.foreach(lambda row, state: ([row * state], row * state), x, nd.array([5]))
    products.backward()
    assert (products.asnumpy().tolist(), last.asscalar()) == ([[10], [30]], 30)
    assert x.grad.asnumpy().tolist() == [5 + 15, 10]
    with pytest.raises(ValueError, match="one length"):
        nd.contrib.foreach(lambda rows, states: (rows, states), [x, nd.ones(3)], [])


def test_while_loop_fills_its_outputs_and_cond_runs_one_branch():
    outputs, (count,) = nd.contrib.while_loop(lambda n: n < 3, lambda n: (n * 2, [n + 1]), [nd.ones(1)], 3)
    assert (outputs.asnumpy().tolist(), count.asscalar()) == ([[2], [4], [0]], 3)
    assert nd.contrib.cond(count > 5, pytest.fail, lambda: count) is count


def test_a_seed_repeats_the_draws_and_out_gives_their_shape():
    def draw():
        mx.random.seed(3)
        return mx.random.normal(0, 2, out=nd.empty((2, 3), dtype="float64")).asnumpy()

    np.testing.assert_array_equal(draw(), draw())
    assert len(set(draw().flat)) == 6
    assert nd.random.randn(2, 1, loc=3).shape == (2, 1)


def test_zipfian_draws_come_as_often_as_they_say():
    mx.random.seed(0)
    drawn, expected, of_drawn = (x.asnumpy() for x in nd.contrib.rand_zipfian(nd.arange(4), 4000, 4))
    np.testing.assert_allclose(expected, 4000 * np.diff(np.log([1, 2, 3, 4, 5])) / np.log(5))
    np.testing.assert_allclose(of_drawn, expected[drawn])
    assert (abs(np.bincount(drawn) - expected) < 5 * expected**0.5).all()


def test_a_drawn_category_has_the_gradient_of_its_log_probability():
    chances = variable(0.25, 0.75)
    with autograd.record():
        drawn, likelihoods = nd.random.multinomial(chances, 6, get_prob=True)
    likelihoods.backward()
    np.testing.assert_allclose(chances.grad.asnumpy(), np.bincount(drawn.asnumpy(), minlength=2) / [0.25, 0.75], 1e-6)


def test_the_norm_of_zeros_has_a_zero_gradient():
    x = variable(0, 0)
    with autograd.record():
        length = x.norm()
    length.backward()
    assert x.grad.asnumpy().tolist() == [0, 0]
