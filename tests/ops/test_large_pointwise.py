"""Large tensors take generated kernels and one-pass derivatives. They must agree with the references on small ones."""

import numpy as np
import pytest

import tenon
from tenon.nn import functional as F

REPEATS = 1 << 10
FUNCTIONS = {
    "pow": lambda x, y: x.abs() ** y,
    "atan2": tenon.atan2,
    "logaddexp": tenon.logaddexp,
    "clamp": lambda x, y: x.clamp(-0.5, 0.5) + x.clamp(min=y),
    "addcmul": lambda x, y: x.detach().addcmul(y.detach(), y.detach(), value=2) + x * y,
    "glu": lambda x, y: F.glu(tenon.cat([x, y], 1)),
    "mish": lambda x, y: F.mish(x) + y.sinc(),
    "polar": lambda x, y: tenon.polar(x, y).exp().imag,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_values_and_gradients_do_not_depend_on_size(name):
    def run(repeats):
        rows = np.random.default_rng(0).normal(size=(2, 1, 37)).astype(np.float32)
        inputs = [tenon.tensor(row.repeat(repeats, 0), requires_grad=True) for row in rows]
        result = FUNCTIONS[name](*inputs)
        return [each[-1].tolist() for each in (result, *tenon.autograd.grad(result.sum(), inputs))]

    np.testing.assert_allclose(run(REPEATS), run(1), rtol=1e-5, atol=1e-5)
