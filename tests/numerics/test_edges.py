"""Edge values in tensors that are large enough for kernels, empty products, and buffers that hold old NaNs."""

import math
import os

import numpy as np
import pytest

import tenon
import tenon.nn.functional as F
from tenon.prims.base import Native
from tests.ops import outcomes
from tests.ops.cases import table

ROWS = table("edges")
# Each row compiles kernels of its own, so every third runs unless TENON_TEST_THOROUGH is set, as by `make edges`.
ACCEPTED = [case for case in ROWS if not case.is_refused][:: 1 if os.environ.get("TENON_TEST_THOROUGH") else 3]
SIZES = pytest.mark.parametrize("side", [3, 200])


def lengthened(case):
    """Return the row as a function that puts many copies before each tensor, and keeps the end of each result."""

    def call(*tensors):
        copies = Native.least_work // min(x.numel() for x in tensors) + 1
        longer = [tenon.cat([x.detach().repeat(copies, *[1] * (x.ndim - 1)), x]) for x in tensors]
        return [result[-len(tensors[0]) :] for result in outcomes.leaves(tenon, case.call(tenon, *longer))]

    return call


@pytest.mark.parametrize("case", ACCEPTED, ids=str)
def test_kernels_give_what_pytorch_does(run, case):
    wanted, call = outcomes.expected(case), lambda *tensors: run(lengthened(case), *tensors)
    if case.orders and wanted.get("gradients"):
        results = []
        found = outcomes.gradients(tenon, case, 1, lambda *tensors: results.extend(call(*tensors)) or results)
        outcomes.assert_same(found, wanted["gradients"][0], case.slack)
    else:
        results = call(*case.inputs(tenon))
    outcomes.assert_same(outcomes.results(tenon, case, results), wanted["results"], case.slack)


@pytest.mark.parametrize("case", [case for case in ROWS if case.is_refused], ids=str)
def test_dividing_many_integers_by_zero_is_refused(run, case):
    with pytest.raises(RuntimeError, match=r"(?i)zero"):
        run(lengthened(case), *case.inputs(tenon))


@SIZES
@pytest.mark.parametrize("dtype", [tenon.int32, tenon.int64], ids=str)
def test_the_least_integer_by_minus_one_wraps(run, dtype, side):
    """The CPU's own division would kill the process."""

    def divide(x, y):
        return x // y, x.div(y, rounding_mode="trunc"), x % y, x.fmod(y)

    least = tenon.iinfo(dtype).min
    results = run(divide, tenon.full((side, side), least, dtype=dtype), tenon.full((side, side), -1, dtype=dtype))
    assert [result.unique().item() for result in results] == [least, least, 0, 0]


@SIZES
@pytest.mark.parametrize("dtype", [tenon.float32, tenon.bfloat16, tenon.int64], ids=str)
def test_an_empty_inner_dimension_gives_zeros(run, dtype, side):
    def products(a, b, bias):
        return a @ b + bias, F.linear(a, b.t(), bias), tenon.addmm(bias, a, b), (a[None] @ b[None])[0] + bias

    a, b = tenon.ones(side, 0, dtype=dtype), tenon.ones(0, side, dtype=dtype)
    for result in run(products, a, b, tenon.full((side,), 2, dtype=dtype)):
        assert result.tolist() == [[2] * side] * side


@SIZES
def test_an_empty_batch_gives_a_gradient_of_zeros(run, side):
    weight = tenon.ones(side, side, requires_grad=True)
    run(lambda x, weight: F.linear(x, weight).sum(), tenon.ones(0, side), weight).backward()
    assert weight.grad.tolist() == [[0] * side] * side


# Each overwrites `out`, given a square of ones, and then what every element should be for a side of n.
OVERWRITES = {
    "mul": (lambda x, out: tenon.mul(x, 0, out=out), lambda n: 0),
    "sum": (lambda x, out: tenon.sum(x.expand(2, -1, -1), 0, out=out), lambda n: 2),
    "an empty sum": (lambda x, out: tenon.sum(x.expand(0, -1, -1), 0, out=out), lambda n: 0),
    "amax": (lambda x, out: tenon.amax(x.expand(2, -1, -1), 0, out=out), lambda n: 1),
    "cumprod": (lambda x, out: tenon.cumprod(x, 0, out=out), lambda n: 1),
    "mm": (lambda x, out: tenon.mm(x, x, out=out), lambda n: n),
    "mm into a transpose": (lambda x, out: tenon.mm(x, x, out=out.t()), lambda n: n),
    "an empty mm": (lambda x, out: tenon.mm(x[:, :0], x[:0], out=out), lambda n: 0),
    "addmm": (lambda x, out: tenon.addmm(out, x, x, beta=0, out=out), lambda n: n),
    "an empty addmm_": (lambda x, out: out.addmm_(x[:, :0], x[:0], beta=0), lambda n: 0),
    "baddbmm_": (lambda x, out: out[None].baddbmm_(x[None], x[None], beta=0), lambda n: n),
    "addbmm_": (lambda x, out: out.addbmm_(x[None], x[None], beta=0), lambda n: n),
    "addmv_": (lambda x, out: out.view(-1).addmv_(x.view(-1, 1), x[0, :1], beta=0), lambda n: 1),
    "addr_": (lambda x, out: out.addr_(x[0], x[0], beta=0), lambda n: 1),
    "zero_": (lambda x, out: out.zero_(), lambda n: 0),
}


@SIZES
@pytest.mark.parametrize("name", OVERWRITES)
def test_old_nans_in_the_output_are_never_read(run, name, side):
    (write, wanted), out = OVERWRITES[name], tenon.full((side, side), math.nan)
    run(write, tenon.ones(side, side), out)
    np.testing.assert_array_equal(out.numpy(), wanted(side))


def test_trigamma_far_below_zero_tends_to_its_reflection():
    x = tenon.tensor(-1e12 - 0.25, dtype=tenon.float64)
    assert x.polygamma(1).item() == pytest.approx(2 * np.pi**2)
