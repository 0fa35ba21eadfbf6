"""The magnitude of complex numbers. Its gradient works on their parts, which kernels can compute with."""

from __future__ import annotations

import numpy as np

from tenon.core import dtypes
from tenon.core.dispatch import OUTPUT, Call, Gradients, Primitive
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.prims.arithmetic import where
from tenon.prims.one_pass import in_one_pass
from tenon.prims.reinterpret import Reinterpret
from tenon.prims.views import reshape


@with_settings
class Modulus(Primitive):
    """The distance of each complex number from 0, where the gradient is 0."""

    saves = (0, OUTPUT)

    def shape(self, z: Spec) -> Spec:
        return Spec(z.shape, dtypes.real_of(z.dtype))

    def reference(self, z: np.ndarray) -> np.ndarray:
        return np.abs(z)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        (z,) = call.inputs
        grad, size = (reshape(x, (*z.shape, 1)) for x in (grad, call.output))
        return (Reinterpret(z.dtype).cut(in_one_pass(_outwards, grad, Reinterpret(size.dtype).cut(z), size)),)


def _outwards(grad: Tensor, parts: Tensor, size: Tensor) -> Tensor:
    return grad * (parts / where(size == 0, 1, size))
