"""The geometry of a window that slides over the trailing axes of a `(batch, channels, ...)` tensor."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenon.core.dims import Shape, require
from tenon.core.dtypes import float32, float64
from tenon.core.spec import Spec
from tenon.kernels.buffer import Buffer
from tenon.kernels.convolution import CHANNELS_LAST
from tenon.kernels.lines import Slide
from tenon.prims.base import Native, Order


class Windowed(Native):
    """A primitive over sliding windows. Its kernels cover two spatial axes, and work channels-last."""

    def has_kernel(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> bool:
        return outputs[0].ndim == 4 and outputs[0].dtype.is_floating_point

    def kernel_order(self, output: Spec, inputs: Sequence[Buffer]) -> Order:
        return CHANNELS_LAST

    def eager_order(self, output: Spec, inputs: Sequence[Buffer]) -> Order:
        """As in PyTorch, an image that is channels-last gives one."""
        image = inputs[0]
        return CHANNELS_LAST if output.ndim == 4 and not image.is_dense() and image.is_dense(CHANNELS_LAST) else None

    def runner(self, inputs: Sequence[Spec], output: Any) -> Callable[..., Any]:
        run = super().runner(inputs, output)
        if run != self.reference:
            return run

        def in_order(*arrays: np.ndarray) -> Any:
            result = run(*arrays)
            spec = output if isinstance(output, Spec) else output[0]
            if arrays[0].flags.c_contiguous or self.eager_order(spec, [Buffer.describing(arrays[0])]) is None:
                return result
            return _channels_last(result) if isinstance(output, Spec) else [_channels_last(x) for x in result]

        return in_order


class Planar(Windowed):
    """A primitive over the planes of any number of spatial axes. Its kernels keep the layout that they are given."""

    def has_kernel(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> bool:
        return outputs[0].dtype in (float32, float64)

    def kernel_order(self, output: Spec, inputs: Sequence[Buffer]) -> Order:
        return self.eager_order(output, inputs)


def _channels_last(image: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(image.transpose(CHANNELS_LAST)).transpose(0, 3, 1, 2)


@dataclass(frozen=True)
class Window:
    """For each spatial axis: the step, the padding before and after, and the distance between taps."""

    stride: tuple[int, ...]
    padding: tuple[tuple[int, int], ...]
    dilation: tuple[int, ...]

    def output_sizes(self, sizes: Shape, kernel: Shape) -> Shape:
        """Return how many positions a window of `kernel` taps takes along each axis of `sizes`."""
        padded = tuple(size + sum(pads) for size, pads in zip(sizes, self.padding, strict=True))
        reach = tuple(gap * (taps - 1) + 1 for gap, taps in zip(self.dilation, kernel, strict=True))
        for room, needed in zip(padded, reach, strict=True):
            require(room >= needed, lambda: f"the kernel spans {reach}, but the padded input is only {padded}")
        return tuple((room - needed) // step + 1 for room, needed, step in zip(padded, reach, self.stride, strict=True))

    def slides(self, kernel: Shape) -> list[Slide]:
        """Return the window as kernels describe it."""
        axes = zip(kernel, self.stride, self.dilation, self.padding, strict=True)
        return [Slide(taps, step, gap, -before) for taps, step, gap, (before, _) in axes]

    def pad(self, x: np.ndarray, value: Any = 0) -> np.ndarray:
        """Return `x` with `value` around its spatial axes."""
        sizes = (size + sum(pads) for size, pads in zip(x.shape[2:], self.padding, strict=True))
        padded = np.full((*x.shape[:2], *sizes), value, x.dtype)
        self.interior(padded)[...] = x
        return padded

    def interior(self, padded: np.ndarray) -> np.ndarray:
        """Return the view of `padded` without its padding."""
        spans = zip(self.padding, padded.shape[2:], strict=True)
        return _cut(padded, (slice(before, size - after) for (before, after), size in spans))

    def taps(self, padded: np.ndarray, kernel: Shape, outputs: Shape) -> Iterator[np.ndarray]:
        """Yield, for each tap in row-major order, the view of `padded` that it sees from all output positions."""
        for tap in itertools.product(*map(range, kernel)):
            axes = zip(tap, self.dilation, self.stride, outputs, strict=True)
            yield _cut(padded, (slice(at * gap, at * gap + count * step, step) for at, gap, step, count in axes))


def _cut(images: np.ndarray, spans: Iterable[slice]) -> np.ndarray:
    return images[:, :, *spans]
