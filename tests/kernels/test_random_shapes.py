"""Kernels on seeded random shapes, strides and geometries, between guard pages."""

import math
import os
import random

import numpy as np
import pytest

from tenon.codegen.target import runnable_targets
from tenon.core import dtypes
from tenon.core.errors import ShapeError
from tenon.core.spec import Spec
from tenon.prims import normalization, pointwise, softmax
from tenon.prims.convolution import Convolution, ConvolutionInputGrad, ConvolutionWeightGrad
from tenon.prims.creation import Fill
from tenon.prims.indexing import Put, Take
from tenon.prims.matmul import MatMul
from tenon.prims.pooling import MaxPool, MaxPoolGrad
from tenon.prims.reduction import ArgExtreme, Max, Min, Sum
from tenon.prims.views import Concat
from tenon.prims.windows import Window
from tests.kernels.harness import check_kernel, normal

SEEDS = range(300 if os.environ.get("TENON_TEST_THOROUGH") else 6)
SIZES = (1, 1, 2, 3, 5, 7, 8, 9, 16, 17, 31, 33, 64, 65, 130, 513, 2051, 40001)
FLOATS = (np.float32, np.float32, np.float64)
EVERY_KIND = (*FLOATS, np.bool_, np.uint8, np.int8, np.int16, np.int32, np.int64)


def shape_of(r, rank, most=200_000):
    while math.prod(shape := r.choices(SIZES, k=rank)) > most:
        pass
    return tuple(shape)


def strided(r, shape, dtype):
    """Return values in any memory order, perhaps with gaps, backwards or repeated along some axes."""
    steps = [r.choice((1, -1, 2, 0)) if r.random() < 0.25 else 1 for _ in shape]
    order = r.sample(range(len(shape)), len(shape)) if r.random() < 0.5 else None
    whole = normal(*(size * abs(step) or 1 for size, step in zip(shape, steps, strict=True)), order=order)
    whole = whole if dtype in FLOATS else whole > 0 if dtype is np.bool_ else (whole * 40).astype(np.int64)
    return np.broadcast_to(whole.astype(dtype)[tuple(slice(None, None, step or 1) for step in steps)], shape)


def window_of(r, most_padding):
    padding = tuple((r.randint(0, most), r.randint(0, most)) for most in most_padding)
    return Window((r.randint(1, 3), r.randint(1, 3)), padding, (r.choice((1, 1, 2, 3)), r.choice((1, 1, 2))))


def elementwise(r):
    shape, dtype = shape_of(r, r.randint(1, 4)), r.choice(EVERY_KIND)
    x, y = strided(r, shape, dtype), strided(r, shape[r.randrange(len(shape)) :], dtype)
    yield r.choice((pointwise.add, pointwise.maximum, pointwise.less)), x, y
    yield Fill(shape), x
    yield pointwise.select, strided(r, shape, np.bool_), x, y
    yield Concat(r.randrange(len(shape))), x, strided(r, shape, dtype)
    if dtype not in FLOATS:
        yield pointwise.Cast(r.choice((dtypes.bool_, dtypes.uint8, dtypes.int16, dtypes.int64, dtypes.float32))), x


def reductions(r):
    shape, dtype = shape_of(r, r.randint(1, 4)), r.choice(EVERY_KIND)
    axes = tuple(sorted(r.sample(range(len(shape)), r.randint(1, len(shape)))))
    yield r.choice((Max, Min))(axes), strided(r, shape, dtype)
    yield Sum(axes), np.abs(strided(r, shape, r.choice((*FLOATS, np.int64))))
    yield ArgExtreme(axes[0], r.random() < 0.5), strided(r, shape, r.choice((*FLOATS, np.int32)))
    yield softmax.Softmax(axes[0]), strided(r, shape, r.choice(FLOATS))
    yield normalization.Standardize(axes, 0.1), strided(r, shape, np.float64)


def products(r):
    *batch, rows, depth, columns = shape_of(r, r.choice((3, 3, 4, 5)), 10_000_000)
    dtype, b_batch = r.choice(FLOATS), batch[r.randint(0, len(batch)) :]
    yield MatMul(), np.abs(strided(r, (*batch, rows, depth), dtype)), strided(r, (*b_batch, depth, columns), dtype)


def convolutions(r):
    groups, dtype = r.choice((1, 1, 2, 3, 19)), r.choice(FLOATS)
    channels, filters = r.choice((1, 1, 3, 17)), r.choice((1, 1, 2, 9, 35))
    forward = Convolution(window_of(r, r.choice(((0, 0), (3, 3)))), groups)
    x = strided(r, (r.randint(1, 3), groups * channels, r.randint(1, 20), r.randint(1, 20)), dtype)
    weight = strided(r, (groups * filters, channels, r.randint(1, 4), r.randint(1, 4)), dtype)
    grad = strided(r, forward.shape(*(Spec(a.shape, dtypes.float32) for a in (x, weight))).shape, dtype)
    yield forward, x, weight
    yield ConvolutionInputGrad(forward, x.shape), grad, weight
    yield ConvolutionWeightGrad(forward, weight.shape), grad, x


def pools(r):
    kernel, dtype = (r.randint(1, 4), r.randint(1, 4)), r.choice(FLOATS)
    pool = MaxPool(window_of(r, [size // 2 for size in kernel]), kernel)
    x = strided(r, (r.randint(1, 3), r.choice(SIZES[:14]), r.randint(1, 20), r.randint(1, 20)), dtype)
    values, places = pool.reference(x)
    yield pool, x
    yield MaxPoolGrad(pool, x.shape), strided(r, values.shape, dtype), places


def indexing(r):
    shape, dtype = shape_of(r, r.randint(1, 3), 20_000), r.choice(EVERY_KIND)
    x, axis = strided(r, shape, dtype), r.randrange(len(shape))
    index = strided(r, shape_of(r, r.randint(1, 2), 40), np.int64) % shape[axis]
    yield Take(axis), x, index
    yield Put(axis, r.random() < 0.5), x, index, strided(r, np.take(x, index, axis).shape, dtype)


@pytest.mark.parametrize("family", [elementwise, reductions, products, convolutions, pools, indexing])
@pytest.mark.parametrize("seed", SEEDS)
def test_kernel_matches_reference(family, seed):
    r, calls = random.Random(f"{family.__name__} {seed}"), None
    while calls is None:
        try:
            calls = list(family(r))
        except ShapeError:  # The window does not fit in the image.
            continue
    targets = runnable_targets()
    for primitive, *arrays in calls:
        check_kernel(primitive, arrays, targets[seed % len(targets)], specialise=r.random() < 0.5)
