"""Matrix products, convolutions, pooling and recurrence against their references, at awkward sizes."""

import random

import numpy as np
import pytest

from tenon.codegen.target import TARGETS
from tenon.core.dtypes import float32
from tenon.core.spec import Spec
from tenon.kernels.blocking import SCRATCH_PART, Problem, choose_blocking, packed_pitch
from tenon.kernels.tiles import choose_tile
from tenon.prims.cells import CELLS
from tenon.prims.convolution import Convolution, ConvolutionInputGrad, ConvolutionWeightGrad
from tenon.prims.matmul import Linear, MatMul
from tenon.prims.pooling import MaxPool, MaxPoolGrad
from tenon.prims.recurrent import Recurrence, RecurrenceGrad
from tenon.prims.windows import Window
from tests.kernels.harness import check_kernel, normal

PRODUCTS = {
    "one element": (normal(1, 1), normal(1, 1)),
    "ragged edges": (normal(37, 19), normal(19, 71)),
    "transposed b": (normal(50, 45), normal(45, 83, order=(1, 0))),
    "transposed a": (normal(23, 70, order=(1, 0)), normal(70, 64)),
    "wide transposed a": (normal(395, 530, order=(1, 0)), normal(530, 70)),
    "both transposed, in batches": (normal(2, 257, 19, order=(0, 2, 1)), normal(2, 19, 33, order=(0, 2, 1))),
    "vector times matrix": (normal(1, 300), normal(300, 128)),
    "matrix times vector": (normal(130, 77), normal(77, 1)),
    "outer product": (normal(33, 1), normal(1, 47)),
    "several blocks of depth": (normal(700, 4200), normal(4200, 70, order=(1, 0))),
    "depth shared between tasks": (normal(9, 20011, order=(1, 0)), normal(20011, 21)),
    "b packed ahead": (normal(1001, 30), normal(30, 150, order=(1, 0))),
    "batches that broadcast": (normal(3, 1, 13, 17), normal(4, 17, 29)),
    "heads cut from a wider tensor": (normal(2, 3, 21, 8, order=(0, 2, 1, 3)), normal(2, 3, 8, 21, order=(0, 3, 1, 2))),
    "negative and wide strides": (normal(20, 30)[::-1, ::2], normal(15, 80)[::-1, ::-3]),
    "broadcast operands": (np.broadcast_to(normal(1, 9), (40, 9)), np.broadcast_to(normal(9, 1), (9, 35))),
    "float64": (normal(31, 40, dtype=np.float64), normal(40, 37, dtype=np.float64, order=(1, 0))),
}


@pytest.mark.parametrize("name", PRODUCTS)
def test_matmul(name, target, specialise):
    check_kernel(MatMul(), PRODUCTS[name], target, specialise)


FEW_ROWS = {
    "a vector": (normal(37), normal(19, 37)),
    "one row of a batch": (normal(1, 1, 4100), normal(3, 4100)),
    "two strided rows": (normal(2, 1, 90)[::-1, :, ::2], normal(70, 50)[::-1, :45]),
}


@pytest.mark.parametrize("name", FEW_ROWS)
def test_linear_of_few_rows(name, target, specialise):
    check_kernel(Linear(), FEW_ROWS[name], target, specialise)


@pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)
def test_blocks_fit_in_scratch_memory_at_any_size(target, specialise):
    r = random.Random(0)
    for _ in range(3000):
        batches, rows, lines, run, columns = (int(2 ** r.uniform(0, r.choice([2, 10, 22]))) for _ in range(5))
        itemsize, packs_a, packs_b = r.choice([4, 8]), r.random() < 0.3, r.random() < 0.3
        tile = choose_tile(target, target.vector_bytes // itemsize, rows, rows, columns, specialise)
        problem = Problem(batches, rows, 1 if packs_a or packs_b else lines, run, columns)
        blocking = choose_blocking(target, tile, itemsize, packs_a, packs_b, *problem)
        task_rows, task_columns = blocking.task_tiles * tile.rows, blocking.task_panels * tile.width
        unfinished = task_rows * task_columns if blocking.task_blocks > 1 else tile.rows * tile.width
        packed_a, packed_b = blocking.block_run * packed_pitch(task_rows), blocking.block_run * task_columns
        assert min(blocking) >= 1
        assert max(unfinished, packed_a * packs_a, packed_b * packs_b) * itemsize <= SCRATCH_PART


@pytest.mark.parametrize("shape", [(19,), (3, 5, 19)])
def test_linear(shape, target, specialise):
    check_kernel(Linear(), [normal(*shape), normal(45, 19)], target, specialise)


def window(stride=1, padding=0, dilation=1):
    stride, padding, dilation = (np.broadcast_to(setting, 2).tolist() for setting in (stride, padding, dilation))
    return Window(tuple(stride), tuple((pad, pad) for pad in padding), tuple(dilation))


CONVOLUTIONS = {
    "3x3": ((2, 19, 9, 11), (35, 19, 3, 3), window(padding=1), 1),
    "a stem": ((1, 3, 30, 29), (16, 3, 7, 7), window(2, 3), 1),
    "1x1": ((3, 24, 7, 7), (40, 24, 1, 1), window(), 1),
    "1x1 that skips pixels": ((2, 8, 9, 8), (16, 8, 1, 1), window(2), 1),
    "dilated, uneven": ((2, 5, 14, 13), (7, 5, 2, 3), Window((3, 2), ((1, 2), (0, 3)), (2, 2)), 1),
    "grouped": ((2, 12, 8, 8), (18, 4, 3, 3), window(1, 1), 3),
    "depthwise": ((2, 53, 9, 10), (53, 1, 3, 3), window(1, 1), 53),
    "depthwise, strided": ((2, 32, 11, 12), (32, 1, 5, 5), window(2, 2), 32),
    "depthwise, too wide to unroll": ((1, 5, 12, 12), (5, 1, 8, 8), window(1, 2), 5),
    "depthwise with a multiplier": ((2, 4, 6, 6), (8, 1, 3, 3), window(), 4),
    "padding wider than the kernel": ((1, 2, 3, 3), (3, 2, 2, 2), window(1, 3), 1),
    "many pixels": ((9, 16, 32, 32), (16, 16, 3, 3), window(1, 1), 1),
}


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_convolution_and_both_gradients(name, target, specialise):
    x_shape, weight_shape, geometry, groups = CONVOLUTIONS[name]
    forward = Convolution(geometry, groups)
    order = (0, 2, 3, 1) if specialise else None
    x, weight = normal(*x_shape, order=order), normal(*weight_shape)
    grad = normal(*forward.shape(Spec(x_shape, float32), Spec(weight_shape, float32)).shape, order=order)
    check_kernel(forward, [x, weight], target, specialise)
    check_kernel(ConvolutionInputGrad(forward, x_shape), [grad, weight], target, specialise)
    check_kernel(ConvolutionWeightGrad(forward, weight_shape), [grad, x], target, specialise)


@pytest.mark.parametrize("pool", [MaxPool(window(2, 1), (3, 3)), MaxPool(window((3, 1), 0, (1, 2)), (2, 2))], ids=str)
def test_max_pool_and_its_gradient(pool, target, specialise):
    x = normal(2, 37, 9, 10).round()  # Rounding makes ties.
    x[0, 0, 3:5, 3], x[1, 1] = np.nan, -np.inf
    check_kernel(pool, [x], target, specialise)
    values, places = pool.reference(x)
    check_kernel(MaxPoolGrad(pool, x.shape), [normal(*values.shape), places], target, specialise)


@pytest.mark.parametrize(("time", "batch", "hidden"), [(1, 1, 3), (5, 7, 21)])
@pytest.mark.parametrize("cell", CELLS.values(), ids=CELLS)
def test_recurrence_and_its_gradient(cell, time, batch, hidden, target, specialise):
    state, weight = normal(batch, hidden), normal(cell.weighted * hidden, hidden) / 4
    inputs = [normal(time, batch, cell.gates * hidden, order=(1, 0, 2)), state, state * 2, weight]
    check_kernel(Recurrence(cell), inputs, target, specialise)
    hiddens, _, cells, gates = Recurrence(cell).reference(*inputs)
    check_kernel(
        RecurrenceGrad(cell), [normal(*hiddens.shape), state, state * 2, cells, gates, weight], target, specialise
    )
