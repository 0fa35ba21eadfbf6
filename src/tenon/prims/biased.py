"""A product of 16-bit floats and its bias, rounded once. A rounded product would lose a sum in which the two cancel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenon.core.dispatch import Call, Gradients
from tenon.core.errors import DTypeError, ShapeError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec, broadcast
from tenon.core.tensor import Tensor
from tenon.kernels.buffer import Buffer
from tenon.kernels.formula import Fused
from tenon.kernels.program import Program
from tenon.prims.arithmetic import widen
from tenon.prims.base import Composite, Order, Producer
from tenon.prims.matmul import Bilinear
from tenon.prims.pointwise import cast


@with_settings
class Biased(Bilinear, Producer, Composite):
    """`product(a, b) + bias`, where `product` is a matrix product or a convolution."""

    product: Any
    is_inlined = False

    def shape(self, a: Spec, b: Spec, bias: Spec) -> Spec:
        output = self.product.shape(a, b)
        if bias.dtype is not output.dtype:
            raise DTypeError(f"bias is {bias.dtype}, but the product is {output.dtype}")
        if broadcast(output.shape, bias.shape) != output.shape:
            raise ShapeError(f"bias {bias.shape} does not broadcast to the output {output.shape}")
        return output

    def composite(self, a: Tensor, b: Tensor, bias: Tensor) -> Tensor:
        return cast(self.product(widen(a), widen(b)) + widen(bias), a.dtype)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        return *self.product.gradient(grad, Call(call.inputs[:2], call.output, call.wanted[:2])), grad

    def saved_for(self, wanted: Sequence[bool]) -> Sequence[int]:
        return super().saved_for(wanted[:2]) if any(wanted[:2]) else ()

    def work(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> int:
        return self.product.work(inputs[:2], outputs)

    def has_kernel(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> bool:
        return self.product.has_kernel(inputs[:2], outputs)

    def eager_order(self, output: Spec, inputs: Sequence[Buffer]) -> Order:
        return self.product.eager_order(output, inputs[:2])

    def kernel_order(self, output: Spec, inputs: Sequence[Buffer]) -> Order:
        return self.product.kernel_order(output, inputs[:2])

    def lower_into(self, program: Program, epilogue: Fused, a: Buffer, b: Buffer, bias: Buffer) -> None:
        self.product.lower_into(program, epilogue.adding(bias), a, b)
