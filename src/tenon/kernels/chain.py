"""A depthwise convolution or a pooling with the convolutions before and after it, as one pass down the image.

    for each line of the output:
        make the lines that its windows reach, in a ring, by the convolution before
        slide the windows along the ring
        multiply that line by the pointwise convolution after

The images in between are the widest of such networks, and never leave the cache. Images are channels-last.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from tenon.algebra.varying import size_rule
from tenon.codegen.language import part
from tenon.codegen.target import Target
from tenon.codegen.threads import get_num_threads
from tenon.codegen.values import Index, ceil_div, greatest, least
from tenon.kernels import sliding
from tenon.kernels.buffer import Buffer, merge_axes
from tenon.kernels.formula import Fused
from tenon.kernels.inner import Weights, multiply, pack_weights
from tenon.kernels.lines import Line, Slides
from tenon.kernels.program import Operand, Program, Task, unravel

_NARROWEST = 12  # A shorter line uses each weight too few times to pay for fetching it.
_PLENTY = 4  # Images for each thread, with which none need be cut.


class Dense(NamedTuple):
    """A convolution of one group: the view `(batch, height, width, *depth)` of its windows, and `(*depth, filters)`."""

    windows: Any
    filters: Any
    epilogue: Fused


class Middle(NamedTuple):
    """A depthwise convolution of `x`, or with no `weight` its max pooling, whose epilogue can only store."""

    x: Any
    slides: Slides
    weight: Any
    epilogue: Fused


def is_worthwhile(target: Target, x: Buffer, output: Buffer, slides: Slides, weight_count: int, is_exact: bool) -> bool:
    """Return whether a chain around windows that slide over `x` stays in cache, and saves traffic by it."""
    pitch = _whole_vectors(x.shape[3], target.vector_bytes // x.dtype.itemsize)
    resident = weight_count + (slides[0].reach * x.shape[2] + output.shape[2]) * pitch  # So it fits in the scratch too.
    fits = resident * x.dtype.itemsize <= 1.5 * target.panel_bytes
    if not is_exact:  # Small weights go with a network's large images. A rule of sizes would lower it for each bound.
        return fits and weight_count * x.dtype.itemsize <= target.panel_bytes // 8
    return fits and output.shape[2] >= _NARROWEST and x.size * x.dtype.itemsize >= target.panel_bytes // 2


def run(program: Program, before: Dense | None, middle: Middle, after: Dense | None) -> None:
    """Append the chain. What one layer stores for the next is only a shape: that memory is never touched."""
    batch, height, width, channels = middle.epilogue.outputs[0].shape
    task_rows = ceil_div(height, _strips(batch, get_num_threads()))  # No sum spans two lines, so the bits are alike.
    sizes = *middle.x.shape[1:3], height, width, channels
    if before:
        before = _packed(program, before._replace(epilogue=before.epilogue._replace(outputs=())))
        middle = middle._replace(x=None)
    if after:
        after = _packed(program, after)._replace(windows=None)
        middle = middle._replace(epilogue=middle.epilogue._replace(outputs=()))
    program.launch(_task, batch * ceil_div(height, task_rows), before, middle, after, sizes, task_rows)


@size_rule
def _strips(batch: int, threads: int) -> int:
    """Return how many tasks share an image. Each strip repeats some of its neighbour's work."""
    return 1 if batch >= _PLENTY * threads else threads // math.gcd(batch, threads)


def _whole_vectors(channels: Index, lanes: int) -> Index:
    return ceil_div(channels, lanes) * lanes


def _packed(program: Program, layer: Dense) -> Dense:
    """Return the layer with its filters as `Weights`, and its depth in as few axes as can be."""
    windows, (columns, panels) = layer.windows, pack_weights(program, layer.filters, layer.windows.shape[2])
    seen, depth = merge_axes([windows.permute(range(3, len(windows.shape))), panels.select(0, 0)])
    windows = windows.restride(windows.shape[:3] + seen.shape, windows.strides[:3] + seen.strides)
    panels = panels.restride((panels.shape[0], *depth.shape, panels.shape[-1]), (panels.strides[0], *depth.strides, 1))
    return Dense(windows, Weights(columns, panels), layer.epilogue)


def _task(
    k: Task, before: Dense | None, middle: Middle, after: Dense | None, sizes: tuple[Index, ...], task_rows: Index
) -> None:
    (x_height, x_width, height, width, channels), down = sizes, middle.slides[0]
    dtype = (before or after).filters.panels.start.dtype  # type: ignore[union-attr]
    channels = before.filters.columns.count if before else channels
    pitch = _whole_vectors(channels, k.lanes(dtype))
    ring = Operand(k.scratch(dtype) + width * pitch, (x_height, x_width, channels), (x_width * pitch, pitch, 1))
    passed = Operand(k.scratch(dtype), (width, channels), (pitch, 1))

    sample, strip = unravel(k.number, (None, ceil_div(height, task_rows)))
    first_row, row_count = part(height, task_rows, strip)
    unmade = k.variable(0)
    with k.loop(first_row + row_count, first_row) as row:
        if before:
            top = k.index(row * down.stride + down.origin)
            bottom = least(top + down.reach, x_height)
            with k.loop(bottom, greatest(top, unmade.value)) as made:
                store = before.epilogue.select(sample, made)._replace(outputs=(ring.select(made % down.reach),))
                multiply(k, before.windows.select(sample, made), before.filters, store)
            unmade.value = greatest(bottom, 0)
        line = Line(k, middle.slides, [ring if before else middle.x.select(sample)], row, before and down.reach)
        store = middle.epilogue.select(sample, row)
        store = store._replace(outputs=(passed,)) if after else store
        if middle.weight:
            sliding.depthwise_line(k, line, middle.weight, store)
        else:
            sliding.max_pool_line(k, line, x_width, store.outputs[0], None)
        if after:
            multiply(k, passed, after.filters, after.epilogue.select(sample, row))
