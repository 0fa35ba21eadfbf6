"""`set_flush_denormal` reaches every thread, and nothing but Tenon's arithmetic."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenon


@pytest.fixture(autouse=True)
def _four_threads():
    count = tenon.get_num_threads()
    tenon.set_num_threads(4)
    yield
    tenon.set_flush_denormal(False)
    tenon.set_num_threads(count)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [3, 1 << 20], ids=["reference", "pool"])
@pytest.mark.parametrize("decorator", [lambda function: function, tenon.compile], ids=["eager", "compiled"])
def test_it_switches_on_and_off_for_threads_that_already_run(decorator, size, dtype):
    least = np.finfo(dtype).smallest_normal
    normal, subnormal = (tenon.tensor(np.full(size, value, dtype)) for value in (least, least / 4))
    function = decorator(lambda: (normal * 0.25, subnormal * 8))
    with ThreadPoolExecutor(1) as other:
        for mode in (False, True, False):
            assert tenon.set_flush_denormal(mode) is True
            for result, from_operand in (function(), other.submit(function).result()):
                assert (result.numpy() == (0 if mode else least / 4)).all()
                assert (from_operand.numpy() == (0 if mode else least * 2)).all()


@pytest.mark.parametrize("rows", [2, 300], ids=["reference", "pool"])
@pytest.mark.parametrize(
    "decorator",
    [lambda function: function, tenon.compile, tenon.compile(dynamic=True)],
    ids=["eager", "compiled", "dynamic"],
)
def test_subnormal_weights_count_unless_they_are_flushed(decorator, rows):
    weight, x = tenon.full((64, 64), 2.0**-130), tenon.full((rows, 64), 2.0**100)
    # A compiled function doubles the weights ahead, once for many calls.
    function = decorator(lambda x: (x @ weight, x @ (weight * 2)))
    for mode in (True, False, True):
        tenon.set_flush_denormal(mode)
        assert [result.unique().item() for result in function(x)] == ([0, 0] if mode else [2.0**-24, 2.0**-23])


def test_other_arithmetic_is_left_alone_even_after_an_error():
    tenon.set_flush_denormal(True)
    with pytest.raises(IndexError):
        tenon.ones(2)[tenon.tensor([2])]
    assert np.finfo(np.float64).smallest_normal / 4 > 0


def test_only_a_bool_will_do():
    with pytest.raises(RuntimeError, match="expected a bool"):
        tenon.set_flush_denormal("off")
