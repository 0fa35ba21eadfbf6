"""Attention's kernels against its definition, at sizes that are no multiple of a vector, a tile or a block."""

import numpy as np
import pytest

from tenon.core.dispatch import run_quietly
from tenon.prims.attention import Attention, AttentionGrad
from tests.kernels.harness import check_kernel, normal, run_kernel

PROJECTED, TRANSPOSED = [0, 2, 1, 3], [0, 1, 3, 2]


def operands(queries, keys, features, outputs, mask=None, order=PROJECTED, dtype=np.float32, batch=(2, 3)):
    sizes = (queries, features), (keys, features), (keys, outputs)
    query, key, value = (normal(*batch, *size, dtype=dtype, order=order) for size in sizes)
    arrays = [query, key[:, :, ::-1], value[::-1], np.array(features**-0.5, dtype)]
    return arrays if mask is None else [*arrays, mask]


def hiding(*shape):
    """Return an additive mask that hides about half, and everything from its first row."""
    mask = np.where(normal(*shape) > 0, normal(*shape), -np.inf).astype(np.float32)
    mask[(0,) * (len(shape) - 1)] = -np.inf
    return mask


CASES = {
    "odd": (False, operands(67, 101, 13, 7)),
    "causal": (True, operands(131, 131, 32, 32)),
    "causal with more keys": (True, operands(21, 200, 5, 80)),
    "causal with more queries, in parts": (True, operands(530, 103, 24, 3, batch=(1, 2))),
    "bool mask": (False, operands(19, 99, 8, 9, hiding(19, 99) > -np.inf)),
    "additive and causal": (True, operands(70, 70, 9, 17, hiding(3, 70, 70))),
    "padding": (False, operands(5, 97, 64, 1, hiding(2, 1, 1, 97) > -np.inf)),
    "transposed": (False, operands(17, 11, 10, 18, hiding(11, 17).T, TRANSPOSED)),
    "float64": (True, operands(66, 99, 7, 10, hiding(66, 99) > -np.inf, dtype=np.float64)),
    "one of everything": (False, operands(1, 1, 1, 1)),
}
DECODING = {
    "one query": (False, operands(1, 203, 64, 64)),
    "odd": (False, operands(2, 97, 13, 141, hiding(2, 1, 1, 97) > -np.inf)),
    "causal": (True, operands(3, 9, 5, 3, hiding(3, 1))),
    "float64": (False, operands(2, 101, 7, 9, hiding(2, 101), dtype=np.float64)),
    "transposed": (False, operands(1, 30, 6, 6, order=TRANSPOSED)),
}


def with_gradient(arrays, results):
    return [*arrays[:4], normal(*results[0].shape, dtype=results[0].dtype, order=PROJECTED), *results, *arrays[4:]]


@pytest.mark.parametrize("name", CASES)
def test_forward_and_backward(name, target, specialise):
    is_causal, arrays = CASES[name]
    check_kernel(Attention(is_causal, True), arrays, target, specialise)
    results = run_kernel(Attention(is_causal, True), arrays, target, specialise)
    check_kernel(AttentionGrad(is_causal), with_gradient(arrays, results), target, specialise)


@pytest.mark.parametrize("name", DECODING)
def test_few_queries(name, target, specialise):
    is_causal, arrays = DECODING[name]
    check_kernel(Attention(is_causal, False), arrays, target, specialise)


@pytest.mark.parametrize("queries", [2, 20])
def test_extreme_scores_give_what_the_definition_does(queries, target):
    mask = np.zeros((2, 3, queries, 200), np.float32)
    mask[0, 0, 0], mask[0, 0, 1, :150], mask[0, 1, 0, 100:] = np.finfo(np.float32).min, -np.inf, -np.inf
    mask[0, 1, 1, 120], mask[0, 2, 0, 3], mask[0, 2, 1, 199] = 1e30, np.inf, np.nan
    arrays = operands(queries, 200, 8, 8, mask)
    arrays[0][1] *= 1e12
    results = run_kernel(Attention(False, True), arrays, target, False)
    for primitive, inputs in [
        (Attention(False, False), arrays),
        (AttentionGrad(False), with_gradient(arrays, results)),
    ]:
        expected = run_quietly(primitive.reference, *inputs)
        for found, wanted in zip(run_kernel(primitive, inputs, target, False), expected, strict=True):
            np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-5)
