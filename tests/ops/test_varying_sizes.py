"""A row that has been compiled for other sizes does just what it would if these were its first.

The tables hold that first compilation to PyTorch. Here its sizes vary, so each number that an operator or a kernel
takes from them must be followed, and each branch on them noted.
"""

import os
import zlib

import pytest

import tenon
from tests.ops import outcomes
from tests.ops.test_tables import ACCEPTED, RECORDABLE

ONE_IN = 1 if os.environ.get("TENON_TEST_THOROUGH") else 40
ROWS = [
    case
    for case in dict.fromkeys(ACCEPTED).keys() & RECORDABLE
    if zlib.crc32(str(case).encode()) % ONE_IN == 0 and any(max(data.shape, default=0) > 1 for data in case.data)
]
# The third and those after it can reuse the recording of the second. Sizes that were equal stay so.
RESIZINGS = [lambda n: n, lambda n: n + 1, lambda n: n + 3, lambda n: n - 1, lambda n: 4]


def resized(tensor, resize):
    for axis, size in enumerate(tensor.shape):
        if size > 1:
            tensor = tensor.index_select(axis, tenon.arange(resize(size)) % size)
    return tensor


def outcome(case, call, resize):
    """Return the results, the arguments afterwards and the gradients, or else the error."""
    tensors = [resized(tensor, resize) for tensor in case.inputs(tenon)]
    sources = [x.requires_grad_() for x, data in zip(tensors, case.data, strict=True) if is_followed(case, data)]
    tenon.manual_seed(0)
    try:
        results = outcomes.leaves(tenon, call(*tensors))
        tracked = [result for result in results if getattr(result, "requires_grad", False)]
        seeds = [tenon.randn_like(result) for result in tracked]
        grads = tenon.autograd.grad(tracked, sources, seeds, allow_unused=True) if tracked else ()
    except tenon.TenonError as error:
        return repr(error)
    return [exactly(each) for each in (*results, *tensors, *grads)]


def is_followed(case, data):
    return data.is_differentiable and case.orders and outcomes.expected(case).get("gradients")


def exactly(value):
    return (value.dtype, value.shape, repr(value.tolist())) if isinstance(value, tenon.Tensor) else repr(value)


def compiled(case):
    def call(*tensors):  # A compiled function cannot change the history of its arguments.
        return case.call(tenon, *(x.clone() if x.requires_grad else x for x in tensors))

    return tenon.compile(call, fullgraph=True, dynamic=True)


@pytest.mark.parametrize("case", sorted(ROWS, key=str), ids=str)
def test_a_row_at_other_sizes(case):
    call = compiled(case)
    found = [outcome(case, call, resize) for resize in RESIZINGS]
    assert found[1:] == [outcome(case, compiled(case), resize) for resize in RESIZINGS[1:]]
