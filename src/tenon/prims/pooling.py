"""Max pooling and its gradient."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenon.core import dtypes
from tenon.core.dims import Shape, require
from tenon.core.dispatch import Call, Gradients
from tenon.core.errors import OperationError, UnsupportedError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.kernels import convolution, maxima
from tenon.kernels.buffer import Buffer
from tenon.kernels.formula import Fused
from tenon.kernels.program import Program
from tenon.prims.arithmetic import where
from tenon.prims.base import Native, Producer
from tenon.prims.creation import full, positions
from tenon.prims.indexing import CheckIndex, Put, Take
from tenon.prims.pointwise import REAL
from tenon.prims.views import reshape
from tenon.prims.windows import Window, Windowed


@with_settings
class MaxPool(Windowed):
    """Each window's largest element, and its int32 position in the flattened plane: the first, or the last NaN."""

    window: Window
    kernel: tuple[int, ...]
    optional_outputs = (1,)
    saves = (~1,)  # Not the values, which an in-place activation may overwrite.

    def shape(self, x: Spec) -> list[Spec]:
        if x.dtype._kind not in REAL:
            raise UnsupportedError(f"not defined for {x.dtype}")
        require(math.prod(x.shape[2:]) < 2**31, lambda: f"a plane of input {x.shape} has 2**31 elements or more")
        shape = (*x.shape[:2], *self.window.output_sizes(x.shape[2:], self.kernel))
        return [Spec(shape, x.dtype), Spec(shape, dtypes.int32)]

    def reference(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        outputs = self.window.output_sizes(x.shape[2:], self.kernel)
        lowest = np.iinfo(x.dtype).min if x.dtype.kind in "iu" else -np.inf
        places = np.arange(math.prod(x.shape[2:]), dtype=np.int32).reshape(1, 1, *x.shape[2:])
        best = np.full((*x.shape[:2], *outputs), lowest, x.dtype)
        best_place = np.full(best.shape, -1, np.int32)
        values = self.window.taps(self.window.pad(x, lowest), self.kernel, outputs)
        for value, place in zip(
            values, self.window.taps(self.window.pad(places, -1), self.kernel, outputs), strict=True
        ):
            wins = (value > best) | (value != value) | (best_place < 0)
            np.copyto(best, value, where=wins)
            np.copyto(best_place, place, where=wins)
        return best, best_place

    def gradient(self, grad: tuple[Tensor, None], call: Call) -> Gradients:
        return (MaxPoolGrad(self, tuple(call.inputs[0].shape))(grad[0], call.output[1]),)

    def lower(self, program: Program, outputs: Sequence[Any], x: Buffer) -> None:
        convolution.max_pool(program, x, self.window.slides(self.kernel), *outputs)


@with_settings
class MaxPoolGrad(Windowed, Producer):
    """The gradient of `forward` for an input of `sizes`, from the output's gradient and the chosen positions."""

    forward: MaxPool
    sizes: Shape
    saves = (1,)

    def shape(self, grad: Spec, places: Spec) -> Spec:
        x = Spec(self.sizes, grad.dtype)
        expected = self.forward.shape(x)
        require([grad, places] == expected, lambda: f"the gradient and the indices must be {expected[0].shape}")
        return x

    def reference(self, grad: np.ndarray, places: np.ndarray) -> np.ndarray:
        plane_size = math.prod(self.sizes[2:])
        starts = np.arange(math.prod(self.sizes[:2])).reshape(*self.sizes[:2], *[1] * (grad.ndim - 2)) * plane_size
        is_real = places >= 0  # A dilated window can miss the input altogether.
        total = np.bincount((starts + places)[is_real], grad[is_real].astype(np.float64), math.prod(self.sizes))
        return total.astype(grad.dtype).reshape(self.sizes)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        places = call.inputs[1]
        plane = positions(places.shape, 0) * self.sizes[1] + positions(places.shape, 1)
        return Take(0)(reshape(grad, (grad.numel(),)), plane * math.prod(self.sizes[2:]) + places), None

    def lower_into(self, program: Program, epilogue: Fused, grad: Buffer, places: Buffer) -> None:
        convolution.max_pool_grad(program, grad, places, self.forward.window.slides(self.forward.kernel), epilogue)


@with_settings
class BoxMax(Native):
    """The maxima of boxes in `(planes, depth, height, width)`, and their int64 positions, as `MaxPool` picks them.

    For each spatial axis it takes the boxes' starts and then their stops, as `(planes, count)`. Taps are `gaps` apart.
    """

    gaps: tuple[int, ...]
    saves = (~1,)
    least_work = 1 << 12  # The reference takes several calls for each tap.

    def shape(self, x: Spec, *bounds: Spec) -> list[Spec]:
        if x.dtype._kind not in REAL:
            raise UnsupportedError(f"not defined for {x.dtype}")
        shape = (x.shape[0], *(starts.shape[1] for starts in bounds[::2]))
        return [Spec(shape, x.dtype), Spec(shape, dtypes.int64)]

    def reference(self, x: np.ndarray, *bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shape = (len(x), *(starts.shape[1] for starts in bounds[::2]))
        best, best_place = np.full(shape, maxima.lowest(x.dtype), x.dtype), np.full(shape, -1)
        axes = []
        for axis, (gap, size) in enumerate(zip(self.gaps, x.shape[1:], strict=True)):
            others = [other for other in (1, 2, 3) if other != axis + 1]
            starts, stops = (np.expand_dims(each.clip(0, size), others) for each in bounds[2 * axis : 2 * axis + 2])
            steps = range(0, (stops - starts).max(initial=0), gap)
            axes.append([(np.minimum(starts + step, size - 1), starts + step < stops) for step in steps])
        planes = np.arange(len(x)).reshape(-1, 1, 1, 1)
        for (layer, in_depth), (row, in_height), (column, in_width) in itertools.product(*axes):
            value = x[planes, layer, row, column]
            wins = ((value > best) | (value != value) | (best_place < 0)) & in_depth & in_height & in_width
            np.copyto(best, value, where=wins)
            np.copyto(best_place, (layer * x.shape[2] + row) * x.shape[3] + column, where=wins)
        return best, best_place

    def gradient(self, grad: tuple[Tensor, None], call: Call) -> Gradients:
        values, places = grad[0], call.output[1]
        if max(self.gaps) > 1:  # A dilated window can miss the input altogether.
            values, places = where(places < 0, 0, values), where(places < 0, 0, places)
        return unpool(values, places, call.inputs[0].shape, 3, accumulate=True), *[None] * 6

    def lower(self, program: Program, outputs: Sequence[Buffer], x: Buffer, *bounds: Buffer) -> None:
        maxima.box_max(program, x, bounds, self.gaps, *outputs)


def unpool(values: Tensor, places: Tensor, shape: Shape, rank: int, accumulate: bool) -> Tensor:
    """Return zeros of `shape` with `values` put, or added, at `places` in the planes of its last `rank` axes."""
    index = _flat_index(places, shape, rank)
    zeros = full((math.prod(shape),), 0, values.dtype)
    return reshape(Put(0, accumulate)(zeros, index, reshape(values, index.shape)), shape)


def pick(x: Tensor, places: Tensor, rank: int) -> Tensor:
    """Return the elements at `places` in the planes of the last `rank` axes of `x`: the gradient of `unpool`."""
    return Take(0)(reshape(x, (x.numel(),)), reshape(_flat_index(places, x.shape, rank), places.shape))


def _flat_index(places: Tensor, shape: Shape, rank: int) -> Tensor:
    size, flat = math.prod(shape[-rank:]), (math.prod(shape[:-rank]), math.prod(places.shape[-rank:]))
    checked = CheckIndex(size, "index {index} lies outside a plane of {size} elements", OperationError)(places)
    return reshape(checked, flat) + positions(flat, 0) * size
