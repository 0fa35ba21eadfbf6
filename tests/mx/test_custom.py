"""What the table of `Custom` cannot show: inferred parameters, losses, and how long an operator lives."""

import numpy as np
import pytest

import tenon.mx as mx
from tests.mx.custom_operators import register_all


class Residual(mx.operator.CustomOp):
    """A loss that adds how often it has run to its output."""

    calls = 0

    def forward(self, is_train, req, in_data, out_data, aux):
        self.assign(out_data[0], req[0], in_data[0] + self.calls)
        self.calls += 1

    def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
        self.assign(in_grad[0], req[0], in_data[0] - in_data[1])


@mx.operator.register("residual")
class ResidualProp(mx.operator.CustomOpProp):
    def __init__(self):
        super().__init__(need_top_grad=False)

    def list_arguments(self):
        return ["data", "label"]

    def infer_shape(self, in_shape):
        return [in_shape[0]] * 2, [in_shape[0]]

    def create_operator(self, ctx, shapes, dtypes):
        return Residual()


def test_missing_inputs_become_variables_whose_shapes_are_inferred():
    register_all(mx)
    hidden = mx.sym.FullyConnected(mx.sym.var("x"), num_hidden=3, no_bias=True, name="fc")
    symbol = mx.sym.load_json(mx.sym.Custom(data=hidden, op_type="scaled_product", factor=2, name="p").tojson())
    assert symbol.list_arguments() == ["x", "fc_weight", "p_weight"]
    assert symbol.list_auxiliary_states() == ["p_seen"]
    assert symbol.infer_shape(x=(2, 5)) == ([(2, 5), (3, 5), (3,)], [(2, 3), (2,)], [(1,)])
    assert symbol.infer_shape_partial()[1] == [(), ()]


def test_a_loss_emits_its_own_gradient():
    loss = mx.sym.Custom(3 * mx.sym.var("x"), op_type="residual", name="loss")
    executor = loss.simple_bind(mx.cpu(), x=(2,))
    executor.forward(is_train=True, x=mx.nd.array([1, 2]), loss_label=mx.nd.array([1, 1]))
    executor.backward()
    np.testing.assert_array_equal(executor.grad_dict["x"].asnumpy(), [6, 15])
    np.testing.assert_array_equal(executor.grad_dict["loss_label"].asnumpy(), [0, 0])


def test_each_node_of_an_executor_keeps_its_operator_but_arrays_get_a_new_one():
    twice = mx.sym.Custom(mx.sym.Custom(mx.sym.var("x"), op_type="residual"), op_type="residual")
    for executor in (twice.simple_bind(mx.cpu(), x=(1,)) for _ in range(2)):
        assert [executor.forward()[0].asscalar() for _ in range(3)] == [0, 2, 4]
    zero = mx.nd.zeros(1)
    assert [mx.nd.Custom(zero, zero, op_type="residual").asscalar() for _ in range(2)] == [0, 0]


def test_a_file_names_the_operator_that_is_not_registered():
    text = mx.sym.Custom(mx.sym.var("x"), op_type="residual", name="loss").tojson().replace("residual", "proposal")
    with pytest.raises(mx.MXNetError, match=r"'loss'.*'proposal'"):
        mx.sym.load_json(text)
