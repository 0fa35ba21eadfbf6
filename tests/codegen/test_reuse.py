"""What is used again: pooled memory once it is free, and eager kernels at other sizes."""

import numpy as np
import pytest

import tenon
from tenon.codegen.jit import shared_library
from tenon.codegen.target import current_target
from tenon.nn import functional as F

HOLDERS = {
    "a view": lambda x: x[3:, ::2].T,
    "a detached tensor": lambda x: x.detach(),
    "a NumPy view": lambda x: x.numpy()[3:].view(np.int32).view(np.float32),
    "a memoryview": lambda x: memoryview(x.numpy()),
    "a round trip": lambda x: tenon.from_numpy(x.numpy()[3]),
    "DLPack": lambda x: np.from_dlpack(x.numpy()),
}


def increment(x):
    return x + 1


@pytest.mark.parametrize("function", [increment, tenon.compile(increment)], ids=["eager", "compiled"])
@pytest.mark.parametrize("holder", HOLDERS)
def test_memory_is_not_handed_out_while_anything_views_it(holder, function):
    held = HOLDERS[holder](function(tenon.zeros(300, 300)))
    others = [function(tenon.ones(300, 300)) for _ in range(70)]
    assert (np.asarray(held) == 1).all()
    assert all((other == 2).all() for other in others)


def test_free_memory_is_used_again():
    x = tenon.zeros(300, 300)
    assert len({(x + 1).numpy().ctypes.data for _ in range(20)}) == 1


OPERATIONS = {
    "elementwise": lambda n: F.gelu(tenon.ones(n, n + 3) + tenon.ones(n + 3)),
    "reductions": lambda n: [tenon.ones(n, n + 3).sum(axes) for axes in (0, 1, (0, 1))],
    "softmax": lambda n: tenon.ones(n, n + 3).softmax(1),
    "transposing": lambda n: tenon.ones(n, n + 3).T.contiguous(),
    "product": lambda n: F.linear(tenon.ones(n, n + 3), tenon.ones(n + 5, n + 3)),
    "convolution": lambda n: F.conv2d(tenon.ones(2, n // 9, n // 10, 30), tenon.ones(n // 7, n // 9, 3, 3), padding=1),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_new_sizes_of_an_eager_operation_need_almost_no_new_kernels(name):
    loaded = shared_library(current_target())._addresses
    OPERATIONS[name](300)
    before = len(loaded)
    for size in range(301, 600, 23):
        OPERATIONS[name](size)
    assert len(loaded) - before <= 2
