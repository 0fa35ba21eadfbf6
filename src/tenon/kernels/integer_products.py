"""Exact sums of products of bytes: matrix products, and convolutions restated as such.

    for each group, row and filter:
        epilogue(sum((x[group, row, depth] - zero_point[row]) * weight[group, filter, depth] for each depth))

The sums are int32, and the epilogue turns them into whatever is stored. Weights are packed once and stay int8, so a
whole panel of them fits in the cache, and a tile goes through all of the depth at once.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from tenon.algebra.varying import larger, smaller
from tenon.codegen.language import Pointer, Variable, part
from tenon.codegen.pages import CACHE_LINE
from tenon.codegen.values import I8, I32, Index, Type, ceil_div, is_constant, least
from tenon.kernels import integer_sliding
from tenon.kernels.buffer import Buffer, merge_axes
from tenon.kernels.convolution import channels_last
from tenon.kernels.formula import Fused
from tenon.kernels.hoisting import feeder
from tenon.kernels.integer_dots import Dot
from tenon.kernels.integer_staging import converted, corrected, packed, padded, shift
from tenon.kernels.lines import MOST_UNROLLED_TAPS, Slides, tap_count
from tenon.kernels.program import Operand, Program, Task, unravel
from tenon.kernels.tiles import Tile, choose_tile
from tenon.kernels.windows import by_group, margins_of, windows_of

_TASK_WORK = 1 << 23  # Multiplications: some tens of microseconds.
_SMALLEST_TASK = 1 << 18
_ENOUGH_TASKS = 32
_UNROLLED_STEPS = 4
_FEW_ROWS = 256


@dataclass(frozen=True)
class _Nest:
    """What a kernel's code depends on, beyond its operands."""

    dot: Dot
    tile: Tile
    row_rank: int
    fetch_bytes: int
    """How much of the next panel each step in depth asks for, where so few rows use a panel that it would come late."""


def linear(program: Program, x: Buffer, weight: Buffer, zero_point: Buffer, epilogue: Fused) -> None:
    """Append `epilogue((x - zero_point) @ weight.T)`, for `x` of two axes or more."""
    dot = Dot.of(program.target)
    epilogue = corrected(program, epilogue, zero_point, shift(x.dtype, dot.dtype), weight)
    if x.shape[-1] % dot.depth:  # The last word of the last row would reach past the end.
        x = padded(program, x.split(0, 1), dot.dtype, None, ((0, 0),) * (len(x.shape) - 1))
    else:
        x = converted(program, x, dot.dtype).split(0, 1)
    _contract(program, dot, x, weight.split(0, 1), epilogue.map(lambda y: y.split(0, 1)))


def convolve(
    program: Program, x: Buffer, weight: Buffer, zero_point: Buffer, slides: Slides, groups: int, epilogue: Fused
) -> None:
    """Append `epilogue` of the convolution of `x - zero_point` with `weight`. All are in PyTorch's axis order."""
    dot, order = Dot.of(program.target), channels_last(len(x.shape))
    zero_point = zero_point.expand((x.shape[0], *[1] * (len(order) - 1)))
    x, weight, epilogue = x.permute(order), weight.permute(order), epilogue.map(lambda y: y.permute(order))
    epilogue = corrected(program, epilogue, zero_point, shift(x.dtype, dot.dtype), weight)
    outputs, depth = epilogue.outputs[0].shape[1:-1], weight.shape[-1]
    margins = margins_of(x, slides, outputs)
    if any(map(any, margins)) or depth % dot.depth or depth == 1:  # The last two read past a window's end.
        image = padded(program, x, dot.dtype, zero_point.permute((0,)), margins)
    else:
        image = converted(program, x, dot.dtype)

    windows = windows_of(image, slides, margins, outputs)
    if (weight.shape[0], depth) == (groups, 1) and tap_count(slides) <= MOST_UNROLLED_TAPS:
        integer_sliding.depthwise(program, dot, windows, weight, epilogue)
    else:
        grouped = epilogue.map(lambda y: by_group(y, groups))
        _contract(program, dot, by_group(windows, groups), weight.split(0, groups), grouped)


def _contract(program: Program, dot: Dot, a: Buffer, weight: Buffer, epilogue: Fused) -> None:
    """`a` is `(groups, *rows, *depth)`, `weight` `(groups, filters, *depth)`, the result `(groups, *rows, filters)`."""
    groups, *row_shape, filters = epilogue.outputs[0].shape
    row_axes = range(1, 1 + len(row_shape))
    (rows,), (depth,) = merge_axes([a], row_axes), merge_axes([a], range(row_axes.stop, len(a.shape)))
    if depth.strides[-1] != 1:  # A word must hold neighbours.
        depth = depth.restride((*depth.shape, 1), (*depth.strides, 1))
    tile = choose_tile(program.target, program.lanes(I32), rows.size, rows.shape[-1], filters, program.specialise)
    panels = packed(program, dot, weight, depth.shape[-1], tile.width)

    tiles, tile_work = ceil_div(rows.size, tile.rows), tile.rows * tile.width * depth.size
    work = groups * panels.shape[0] * tiles * tile_work
    share = larger(smaller(larger(work // _ENOUGH_TASKS, _SMALLEST_TASK), _TASK_WORK) // tile_work, 1)
    # While all the weights stay in cache, a task takes whole rows of the result. Otherwise it keeps to few panels.
    is_cached = filters * depth.size <= program.target.panel_bytes
    task_panels = _even_share(panels.shape[0], larger(share // (smaller(tiles, 4) if is_cached else tiles), 1))
    task_tiles = _even_share(tiles, larger(share // task_panels, 1))

    is_cold = program.specialise and rows.size <= _FEW_ROWS
    fetch_bytes = min(ceil_div(tile.width * dot.depth, tiles), CACHE_LINE) if is_cold else 0

    store_rows = merge_axes(epilogue.operands, row_axes)
    program.launch(
        _task,
        groups * ceil_div(panels.shape[0], task_panels) * ceil_div(tiles, task_tiles),
        _Nest(dot, tile, len(rows.shape), fetch_bytes),
        a.restride((groups, *rows.shape, *depth.shape[:-1]), (a.strides[0], *rows.strides, *depth.strides[:-1])),
        panels,
        epilogue.over(
            y.restride((groups, *own.shape, filters), (y.strides[0], *own.strides, y.strides[-1]))
            for y, own in zip(epilogue.operands, store_rows, strict=True)
        ),
        task_panels,
        task_tiles,
    )


def _even_share(total: int, most: int) -> int:
    return ceil_div(total, ceil_div(total, most))


def _task(k: Task, nest: _Nest, a: Operand, b: Operand, store: Fused, task_panels: Index, task_tiles: Index) -> None:
    """`a` holds where each line starts, as `(groups, *rows, *lines)`, and `b` is as `packed` returns it."""
    tile, (panels, groups, lines, steps, _) = nest.tile, b.shape
    row_shape, line_shape = a.shape[1 : 1 + nest.row_rank], a.shape[1 + nest.row_rank :]
    rows = math.prod(row_shape)
    tiles = ceil_div(rows, tile.rows)
    # Rows vary fastest, so that a thread's next task finds the same panels still in its cache.
    grid = groups, ceil_div(panels, task_panels), ceil_div(tiles, task_tiles)
    group, panel_group, tile_group = unravel(k.number, grid)
    first_panel, panel_count = part(panels, task_panels, panel_group)
    first_tile, tile_count = part(tiles, task_tiles, tile_group)

    with k.loop(panel_count) as panel, k.loop(tile_count) as tile_number:
        row, panel = (first_tile + tile_number) * tile.rows, first_panel + panel
        if tile.is_even:
            first = a.at(group, *unravel(row, row_shape))
            starts = [first + i * a.strides[nest.row_rank] for i in range(tile.rows)]
        else:  # Rows past the edge repeat the last, and are never stored.
            starts = [a.at(group, *unravel(least(row + i, rows - 1), row_shape)) for i in range(tile.rows)]
        k.vacate_registers()
        sums = [[k.variable(k.constant(0, Type(I32, tile.lanes))) for _ in range(tile.vectors)] for _ in starts]
        with k.loop(lines) as line:
            offset = a.offset(unravel(line, line_shape), 1 + nest.row_rank)
            coming = Pointer(k, b.at(panel + 1, group).name, I8)
            coming += ((first_tile + tile_number) * lines + line) * steps * nest.fetch_bytes
            _add_line(k, nest, sums, [start + offset for start in starts], b.at(panel, group, line), coming, steps)
        spilled = k.scratch(I32)
        for place, total in enumerate(total for own in sums for total in own):
            (spilled + place * tile.lanes).store(total.value)
        k.vacate_registers()
        _finish(k, tile, store, spilled, group, row, panel)


def _add_line(
    k: Task,
    nest: _Nest,
    sums: Sequence[Sequence[Variable]],
    rows: Sequence[Pointer],
    panel: Pointer,
    coming: Pointer,
    steps: Index,
) -> None:
    dot, tile = nest.dot, nest.tile

    def add(step: Index) -> None:
        weights = [dot.weights(panel + (step * tile.width + j * tile.lanes), tile.lanes) for j in range(tile.vectors)]
        for row, own in zip(rows, sums, strict=True):
            activations = dot.activations(row + step * dot.depth, tile.lanes)
            for weight, total in zip(weights, own, strict=True):
                total.value = dot.add(total.value, activations, weight)
        if nest.fetch_bytes:
            (coming + step * nest.fetch_bytes).prefetch()
        k.keep_order()

    # Where adding is an instruction of its own, LLVM would regroup an unrolled loop's sums and run out of registers.
    unrolled = _UNROLLED_STEPS if dot.depth == 4 else 1
    for start, count in k.spans(steps, unrolled):
        if count is None or isinstance(count, int):
            for extra in range(count or unrolled):
                add(start + extra)
        else:
            with k.loop(count) as extra:
                add(start + extra)


def _finish(k: Task, tile: Tile, store: Fused, sums: Pointer, group: Index, row: Index, panel: Index) -> None:
    """Emit the epilogue over one tile's `sums`."""
    _, *row_shape, filters = store.outputs[0].shape
    rows, (column, width) = math.prod(row_shape), part(filters, tile.width, panel)
    height = tile.rows if is_constant(rows % tile.rows, 0) else least(rows - row, tile.rows)
    store = store.select(group)
    for j, count in k.spans(width, tile.lanes, is_even=is_constant(filters % tile.lanes, 0)):
        feed = feeder(k, store, column + j, tile.lanes, count)
        with k.loop(height) as i:
            feed((sums + (i * tile.width + j)).load(tile.lanes), unravel(row + i, row_shape))
