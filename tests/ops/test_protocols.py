"""What `tables/protocols.py` cannot hold: refusals that name no operator, and text that is Tenon's own."""

import operator

import numpy as np
import pytest

import tenon
from tenon.core import printing


@pytest.mark.parametrize(
    ("function", "tensor", "error"),
    [
        (bool, tenon.ones(2), RuntimeError),
        (bool, tenon.ones(0), RuntimeError),
        (int, tenon.ones(2), ValueError),
        (float, tenon.ones(0), ValueError),
        (operator.index, tenon.ones(()), TypeError),
        (len, tenon.ones(()), TypeError),
        (iter, tenon.ones(()), TypeError),
        ("{:.2f}".format, tenon.ones(2), TypeError),
        (lambda x: x ** "2", tenon.ones(2), TypeError),
    ],
)
def test_refusals(function, tensor, error):
    with pytest.raises(error):
        function(tensor)


def test_repr_shows_history():
    x = tenon.ones(2, requires_grad=True)
    assert repr(x) == "tensor([1., 1.], requires_grad=True)"
    assert repr(x * 2) == "tensor([2., 2.], grad_fn=<MulBackward>)"


def test_print_options(monkeypatch):
    monkeypatch.setattr(printing, "_options", printing._Options())
    tenon.set_printoptions(precision=1, threshold=4, edgeitems=1, sci_mode=False)
    assert repr(tenon.tensor([1e-5, 0, 0, 0, 1.26])) == "tensor([0.0,  ..., 1.3])"
    tenon.set_printoptions(profile="short")
    assert repr(tenon.tensor([0, 0, 0, 0, 1.26])) == "tensor([0.00, 0.00, 0.00, 0.00, 1.26])"


def test_numpy_operands_give_tensors():
    x = tenon.tensor([1.0, 2.0])
    assert (np.float64(2) ** x).tolist() == (np.array([2.0, 2.0]) * x).tolist() == [2, 4]


def test_tensor_types():
    assert tenon.LongTensor([1.5, 2]).tolist() == [1, 2]
    assert tenon.FloatTensor(2, 3).shape == (2, 3)
    assert isinstance(tenon.ones(1), tenon.FloatTensor) and not isinstance(tenon.ones(1), tenon.LongTensor)
    assert tenon.ones(1).type(tenon.BoolTensor([]).type()).dtype is tenon.bool


def test_limits():
    assert (tenon.finfo().eps, tenon.finfo(tenon.bfloat16).eps) == (2.0**-23, 2.0**-7)
    assert (tenon.finfo(tenon.half).min, tenon.finfo(tenon.complex128).tiny) == (-65504, 2.0**-1022)
    assert (tenon.iinfo(tenon.int8).min, tenon.iinfo(tenon.uint64).max) == (-128, 2**64 - 1)
    with pytest.raises(TypeError, match="finfo"):
        tenon.finfo(tenon.long)
    with pytest.raises(TypeError, match="iinfo"):
        tenon.iinfo(tenon.float)
