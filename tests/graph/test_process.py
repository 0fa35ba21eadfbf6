"""Eager and compiled programs among threads, under Ctrl-C, and over a long life."""

import ctypes
import gc
import itertools
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import tenon
from scripts import soak
from tenon import nn
from tenon.codegen import threads
from tenon.codegen.jit import Library
from tenon.codegen.language import Kernel
from tenon.codegen.target import current_target
from tenon.graph import collector
from tests.graph.twins import assert_close, batch, mlp, strict, training_step


@pytest.mark.parametrize("dynamic", [False, True])
def test_eight_threads_share_a_model_each_in_its_own_grad_mode(dynamic):
    model, start = mlp(), threading.Barrier(8)
    compiled = tenon.compile(model, fullgraph=True, dynamic=dynamic)
    inputs = [tenon.randn(6 + number % 3 * dynamic, 4) for number in range(8)]

    def serve(function, number):
        with tenon.set_grad_enabled(number % 2 == 1):
            start.wait()
            outputs = [function(inputs[number]) for _ in range(10)]
            assert {y.requires_grad for y in outputs} == {number % 2 == 1}
            return outputs, [tenon.autograd.grad(y.sum(), model[0].weight) for y in outputs if y.requires_grad]

    with ThreadPoolExecutor(8) as pool:
        assert_close(*(list(pool.map(serve, [function] * 8, range(8))) for function in (compiled, model)))
    assert gc.isenabled()


def test_the_collector_waits_for_the_last_recording():
    collector.pause("first")
    collector.pause("second")
    collector.resume("first")
    was_enabled = gc.isenabled()
    collector.resume("second")
    assert (was_enabled, gc.isenabled()) == (False, True)


def interrupt(number, function, *arguments):
    """Press Ctrl-C as the call with this `number` begins, where Python looks for signals. Return the count of calls."""
    calls, earlier = itertools.count(), sys.gettrace()

    def trace(frame, event, argument):
        if next(calls) == number:
            signal.raise_signal(signal.SIGINT)

    sys.settrace(trace)
    try:
        function(*arguments)
    except KeyboardInterrupt:
        pass
    finally:
        sys.settrace(earlier)
    return next(calls)


@pytest.fixture
def ctrl_c(monkeypatch):
    """Make the signal raise, though a background job ignores it. Python drops one that arrives in a finaliser."""
    monkeypatch.setattr(sys, "unraisablehook", lambda dropped: None)
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, earlier) is signal.default_int_handler


def test_ctrl_c_anywhere_in_llvm(ctrl_c):
    k = Kernel(current_target(), 1)
    k.finish(k.parameters[0] * 7)

    def load():
        library = Library(k.target)
        return ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(*library.load([k.source()]))(6)

    load()
    for number in range(interrupt(None, load)):
        interrupt(number, load)
    with ThreadPoolExecutor(1) as other:  # So no lock is left held.
        assert other.submit(load).result(60) == 42


@pytest.mark.parametrize("stage", ["eager", "recording", "compiled"])
def test_ctrl_c_anywhere_leaves_everything_usable(stage, ctrl_c):
    model, (x, labels) = nn.Linear(4, 3), batch()
    step = training_step(model, tenon.optim.SGD(model.parameters(), 0.1))
    compiled, hook = strict(step), sys.getprofile()
    compiled(x, labels), step(x, labels)

    def attempt(number):
        function = {"eager": step, "recording": strict(step), "compiled": compiled}[stage]
        count = interrupt(number, function, x, labels)
        assert (sys.getprofile(), gc.isenabled(), tenon.is_grad_enabled()) == (hook, True, True)
        assert_close(nn.functional.cross_entropy(model(x), labels), function(x, labels))
        return count

    count = attempt(None)
    for number in range(0, count, count // 20 if stage == "recording" else 1):
        attempt(number)


def test_a_write_that_ctrl_c_follows_is_noticed(monkeypatch):
    weight, x, run_steps = tenon.ones(8), tenon.ones(3, 8), threads.run_steps
    read, update = strict(lambda x: x @ weight.exp().log()), strict(lambda: weight.add_(1))
    update(), read(x)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(threads, "run_steps", lambda *step: run_steps(*step) or signal.default_int_handler(2, None))
        update()
    assert_close(read(x), tenon.full((3,), 24.0))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_dropped_functions_leave_no_memory_behind():
    def libraries():
        return sum(type(thing) is Library for thing in gc.get_objects())

    soak.compile_and_drop(0)
    gc.collect()
    before = libraries()
    assert soak.growth(soak.compile_and_drop, 40, warm_up=5) < soak.SLACK_BYTES
    assert libraries() == before
