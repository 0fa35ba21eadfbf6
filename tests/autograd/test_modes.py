"""Turning history off: `no_grad`, its relatives, and `detach`."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import tenon


def is_recording():
    return (tenon.ones(1, requires_grad=True) * 2).requires_grad


def test_modes_nest():
    with tenon.no_grad():
        with tenon.enable_grad():
            assert is_recording()
            with tenon.set_grad_enabled(False):
                assert not is_recording()
            assert tenon.is_grad_enabled()
        assert not is_recording()
    assert is_recording()


def test_an_exception_restores_the_mode():
    with pytest.raises(KeyError), tenon.no_grad():
        raise KeyError
    assert is_recording()


@pytest.mark.parametrize("decorator", [lambda: tenon.no_grad, tenon.no_grad, lambda: tenon.set_grad_enabled(False)])
def test_a_decorator_acts_only_while_its_function_runs(decorator):
    decorated = decorator()(is_recording)
    assert (is_recording(), decorated(), is_recording()) == (True, False, True)
    assert decorated.__name__ == "is_recording"


def test_a_decorated_generator_leaves_its_callers_mode_alone():
    @tenon.no_grad()
    def modes():
        sent = yield is_recording()
        yield sent, is_recording()

    generator = modes()
    assert (next(generator), is_recording(), generator.send("sent")) == (False, True, ("sent", False))


def test_set_grad_enabled_acts_when_called():
    tenon.set_grad_enabled(False)
    try:
        assert not is_recording()
    finally:
        tenon.set_grad_enabled(True)


def test_each_thread_has_its_own_mode():
    with tenon.no_grad(), ThreadPoolExecutor(1) as pool:
        assert pool.submit(is_recording).result()


def test_backward_works_under_no_grad_and_keeps_the_mode():
    x = tenon.tensor(3.0, requires_grad=True)
    y = x * x
    with tenon.no_grad():
        y.backward()
        assert not is_recording()
    assert x.grad.item() == 6


def test_detach_shares_memory_but_stops_the_gradient():
    x = tenon.tensor(3.0, requires_grad=True)
    (x * x.detach()).backward()
    x.detach().zero_()
    assert (x.grad.item(), x.item()) == (3, 0)
