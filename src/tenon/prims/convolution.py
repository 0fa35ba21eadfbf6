"""Convolution over any number of spatial axes, and its two gradients. Each one's gradients are the other two."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tenon.core import dtypes
from tenon.core.dims import Shape
from tenon.core.dispatch import Call, Gradients
from tenon.core.errors import ShapeError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.kernels import convolution
from tenon.kernels.buffer import Buffer
from tenon.kernels.formula import Fused
from tenon.kernels.program import Program
from tenon.prims.base import Order, Producer
from tenon.prims.matmul import Bilinear, serial_matmul
from tenon.prims.pointwise import conjugate
from tenon.prims.windows import Window, Windowed


class _Convolving(Bilinear, Windowed):
    """Its kernels cover any number of spatial axes."""

    def kernel_order(self, output: Spec, inputs: Sequence[Buffer]) -> Order:
        return convolution.channels_last(output.ndim)


@with_settings
class Convolution(_Convolving, Producer):
    """The cross-correlation of `(batch, channels, ...)` with `(filters, channels / groups, ...)`."""

    window: Window
    groups: int

    def shape(self, x: Spec, weight: Spec) -> Spec:
        self.check_dtypes(x, weight)
        if weight.shape[0] % self.groups != 0:
            raise ShapeError(f"weight {weight.shape} has filters that do not divide into {self.groups} groups")
        if x.shape[1] != weight.shape[1] * self.groups:
            raise ShapeError(
                f"input {x.shape} has {x.shape[1]} channels, "
                f"but weight {weight.shape} with groups={self.groups} takes {weight.shape[1] * self.groups}"
            )
        return Spec((x.shape[0], weight.shape[0], *self.window.output_sizes(x.shape[2:], weight.shape[2:])), x.dtype)

    def reference(self, x: np.ndarray, weight: np.ndarray) -> np.ndarray:
        outputs = self.window.output_sizes(x.shape[2:], weight.shape[2:])
        result = serial_matmul(self.filters(weight), self.columns(x, weight.shape[2:], outputs))
        return result.reshape(len(x), len(weight), *outputs)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        x, weight = call.inputs
        x_wanted, weight_wanted = call.wanted
        return (
            ConvolutionInputGrad(self, tuple(x.shape))(grad, conjugate(weight)) if x_wanted else None,
            ConvolutionWeightGrad(self, tuple(weight.shape))(grad, conjugate(x)) if weight_wanted else None,
        )

    def work(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> int:
        return _multiplications(outputs[0], inputs[1])

    def lower_into(self, program: Program, epilogue: Fused, x: Buffer, weight: Buffer) -> None:
        convolution.convolve(program, x, weight, self.window.slides(weight.shape[2:]), self.groups, epilogue)

    def filters(self, weight: np.ndarray) -> np.ndarray:
        """Return the weight as `(groups, filters, channels * taps)`."""
        return weight.reshape(self.groups, len(weight) // self.groups, math.prod(weight.shape[1:]))

    def planes(self, y: np.ndarray) -> np.ndarray:
        """Return an output as `(batch, groups, filters, positions)`."""
        return y.reshape(len(y), self.groups, y.shape[1] // self.groups, math.prod(y.shape[2:]))

    def columns(self, x: np.ndarray, kernel: Shape, outputs: Shape) -> np.ndarray:
        """Return what each window sees, as `(batch, groups, channels * taps, positions)`."""
        seen = np.stack(list(self.window.taps(self.window.pad(x), kernel, outputs)), axis=2)
        return seen.reshape(len(x), self.groups, x.shape[1] // self.groups * math.prod(kernel), math.prod(outputs))


@with_settings
class ConvolutionInputGrad(_Convolving, Producer):
    """The gradient of `forward` for an input of `sizes`, from the output's gradient and the weight."""

    forward: Convolution
    sizes: Shape

    def shape(self, grad: Spec, weight: Spec) -> Spec:
        x = Spec(self.sizes, grad.dtype)
        _check_output(grad, self.forward.shape(x, weight))
        return x

    def reference(self, grad: np.ndarray, weight: np.ndarray) -> np.ndarray:
        forward, kernel, outputs = self.forward, weight.shape[2:], grad.shape[2:]
        wide = dtypes.widened(dtypes.from_numpy_dtype(grad.dtype))._numpy
        columns = serial_matmul(forward.filters(weight).mT.astype(wide), forward.planes(grad).astype(wide))
        columns = columns.reshape(*self.sizes[:2], math.prod(kernel), *outputs)
        padded = forward.window.pad(np.zeros(self.sizes, wide))
        for tap, seen in enumerate(forward.window.taps(padded, kernel, outputs)):
            seen += columns[:, :, tap]
        return forward.window.interior(padded).astype(grad.dtype, order="C")

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        output_grad, weight = call.inputs
        output_wanted, weight_wanted = call.wanted
        by_weight = ConvolutionWeightGrad(self.forward, tuple(weight.shape))
        return (
            self.forward(grad, conjugate(weight)) if output_wanted else None,
            by_weight(conjugate(output_grad), grad) if weight_wanted else None,
        )

    def work(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> int:
        return _multiplications(*inputs)

    def lower_into(self, program: Program, epilogue: Fused, grad: Buffer, weight: Buffer) -> None:
        slides = self.forward.window.slides(weight.shape[2:])
        convolution.convolve_input_grad(program, grad, weight, slides, self.forward.groups, epilogue)


@with_settings
class ConvolutionWeightGrad(_Convolving):
    """The gradient of `forward` for a weight of `sizes`, from the output's gradient and the input."""

    forward: Convolution
    sizes: Shape

    def shape(self, grad: Spec, x: Spec) -> Spec:
        weight = Spec(self.sizes, grad.dtype)
        _check_output(grad, self.forward.shape(x, weight))
        return weight

    def reference(self, grad: np.ndarray, x: np.ndarray) -> np.ndarray:
        wide = dtypes.widened(dtypes.from_numpy_dtype(grad.dtype))._numpy
        columns = self.forward.columns(x.astype(wide, copy=False), self.sizes[2:], grad.shape[2:])
        by_sample = serial_matmul(self.forward.planes(grad).astype(wide, copy=False), columns.mT)
        return by_sample.sum(0).astype(grad.dtype, copy=False).reshape(self.sizes)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        output_grad, x = call.inputs
        output_wanted, x_wanted = call.wanted
        return (
            self.forward(conjugate(x), grad) if output_wanted else None,
            ConvolutionInputGrad(self.forward, tuple(x.shape))(conjugate(output_grad), grad) if x_wanted else None,
        )

    def work(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> int:
        return _multiplications(inputs[0], outputs[0])

    def eager_order(self, output: Spec, inputs: Sequence[Buffer]) -> Order:
        return None

    def kernel_order(self, output: Spec, inputs: Sequence[Buffer]) -> Order:
        return convolution.weight_grad_order(output.shape)

    def lower(self, program: Program, outputs: Sequence[Buffer], grad: Buffer, x: Buffer) -> None:
        slides = self.forward.window.slides(self.sizes[2:])
        convolution.convolve_weight_grad(program, grad, x, slides, self.forward.groups, outputs[0])


def _multiplications(output: Spec, weight: Spec) -> int:
    return output.numel() * math.prod(weight.shape[1:])


def _check_output(grad: Spec, output: Spec) -> None:
    if grad.shape != output.shape:
        raise ShapeError(f"the gradient is {grad.shape}, but the convolution's output is {output.shape}")
