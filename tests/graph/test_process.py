"""Eager and compiled programs among threads, under Ctrl-C, and over a long life."""

import contextlib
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


@contextlib.contextmanager
def ctrl_c_at_call(number):
    """Interrupt on entering a function, which is one of the places where Python looks for signals."""
    calls, earlier = itertools.count(), sys.gettrace()

    def trace(frame, event, argument):
        if frame.f_code.co_name not in ("__exit__", "__del__") and next(calls) == number:
            raise KeyboardInterrupt

    with contextlib.suppress(KeyboardInterrupt):
        sys.settrace(trace)
        try:
            yield calls
        finally:
            sys.settrace(earlier)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # Python drops one in a finaliser.
@pytest.mark.parametrize("stage", ["eager", "recording", "compiled"])
def test_ctrl_c_anywhere_leaves_everything_usable(stage):
    model, (x, labels) = nn.Linear(4, 3), batch()
    step = training_step(model, tenon.optim.SGD(model.parameters(), 0.1))
    compiled, hook = strict(step), sys.getprofile()
    compiled(x, labels), step(x, labels)

    def attempt(number):
        function = {"eager": step, "recording": strict(step), "compiled": compiled}[stage]
        with ctrl_c_at_call(number) as calls:
            function(x, labels)
        assert (sys.getprofile(), gc.isenabled(), tenon.is_grad_enabled()) == (hook, True, True)
        assert_close(nn.functional.cross_entropy(model(x), labels), function(x, labels))
        return next(calls)

    count = attempt(None)
    for number in range(0, count, count // 20 + 1):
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
    assert soak.growth(soak.compile_and_drop, 40) < soak.SLACK_BYTES
