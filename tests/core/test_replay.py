"""A small composite gives the same bits, layouts and errors before and after it is traced."""

import numpy as np
import pytest

import tenon
from tenon.nn import functional as F

CALLS = {
    "softmax": lambda x: x.softmax(0),
    "layer_norm": lambda x: F.layer_norm(x, x.shape[1:]),
    "cross_entropy": lambda x: F.cross_entropy(x, tenon.arange(len(x)) % 3),
    "a scalar's softplus": lambda x: F.softplus(x[0, 0]),
}


@pytest.mark.parametrize("dtype", [tenon.float32, tenon.bfloat16], ids=str)
@pytest.mark.parametrize("name", CALLS)
def test_later_calls_repeat_the_first(name, dtype):
    x, seen = tenon.randn(13, 23).to(dtype).T.requires_grad_(), []
    for _ in range(6):
        result = CALLS[name](x)
        (grad,) = tenon.autograd.grad(result.square().sum(), x)
        seen.append((result.stride(), result.detach().float().numpy().copy(), grad.float().numpy().copy()))
        result.detach().zero_()
    for later in seen[1:]:
        np.testing.assert_equal(later, seen[0])
