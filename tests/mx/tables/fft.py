"""MXNet runs these only on a GPU."""

import numpy as np

from tests.mx.cases import Case, normal, values

H, S = values([2, 0, 2, 1]), values([1, -1, -1, 1])


def waves(length):
    return np.exp(-2j * np.pi * np.outer(range(length), range(length)) / length)


def transform(x):
    return (x @ waves(x.shape[-1])).view(float).astype(x.dtype)


def inverse(x):
    return (x.astype(float).view(complex) @ waves(x.shape[-1] // 2).conj()).real.astype(x.dtype)


def sketch(x, h, s):
    return (x * s) @ (np.arange(3) == h.T).astype(x.dtype)


CASES = [
    Case("contrib.fft", "rows", normal(2, 5)).defined_by(transform),
    Case("contrib.fft", "images", normal(1, 2, 2, 4), compute_size=1).defined_by(transform),
    Case("contrib.ifft", "rows", normal(2, 6)).defined_by(inverse).compiled(),
    Case("contrib.ifft", "half a pair", normal(2, 5)).defined_by(inverse).refused(),
    Case("contrib.count_sketch", "rows", normal(2, 4), H, S, out_dim=3).defined_by(sketch).constant(1, 2),
    Case("contrib.count_sketch", "images", normal(1, 2, 2, 4), H, S, out_dim=3).defined_by(sketch).constant(1, 2),
    Case("contrib.count_sketch", "a hash outside", normal(2, 4), H, S, out_dim=2).defined_by(sketch).refused(),
]
