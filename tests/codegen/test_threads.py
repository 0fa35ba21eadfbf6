"""The thread pool: its size, forks, exit, and several callers at once."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenon
from tenon.codegen import capacity
from tests.kernels.harness import normal


@pytest.fixture(autouse=True)
def _restore_thread_count():
    count = tenon.get_num_threads()
    yield
    tenon.set_num_threads(count)


def work(x):
    return (x @ x.T).softmax(1).sum(0) + x.sum()


@pytest.mark.parametrize(
    ("count", "error"),
    [(0, RuntimeError), (-1, RuntimeError), (2**40, RuntimeError), (2.0, TypeError), ("2", TypeError)],
)
def test_a_bad_count_is_refused_and_changes_nothing(count, error):
    tenon.set_num_threads(3)
    with pytest.raises(error):
        tenon.set_num_threads(count)
    assert tenon.get_num_threads() == 3


@pytest.mark.parametrize("function", [work, tenon.compile(work)], ids=["eager", "compiled"])
def test_any_count_gives_the_same_bits(function):
    x, results = tenon.tensor(normal(301, 517) / 20), set()
    for count in (1, 2, 3, 37, 2, 1):
        tenon.set_num_threads(count)
        results |= {function(x).numpy().tobytes() for _ in range(5)}
    assert len(results) == 1


@pytest.mark.parametrize("function", [work, tenon.compile(work)], ids=["eager", "compiled"])
def test_python_threads_share_the_pool_while_it_is_resized(function):
    inputs = [tenon.tensor(normal(301, 517) / scale) for scale in range(10, 16)]
    wanted = [function(x).numpy() for x in inputs]

    def repeat(number):
        for turn in range(20):
            tenon.set_num_threads(1 + (number + turn) % 4)
            np.testing.assert_array_equal(function(inputs[number]).numpy(), wanted[number])

    with ThreadPoolExecutor(len(inputs)) as callers:
        list(callers.map(repeat, range(len(inputs))))


def test_a_forked_child_has_a_pool_of_its_own(run_python):
    script = """
        import os, signal, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        tenon.set_num_threads(3)
        x, square = tenon.ones(300, 300), tenon.compile(lambda x: x @ x)
        square(x)
        if not os.fork():
            signal.alarm(60)
            print(square(x).min().item(), (x + x).min().item(), flush=True)
            os._exit(0)
        print(os.wait()[1], square(x).min().item())
    """
    assert run_python(script).split() == ["300.0", "2.0", "0", "300.0"]


def test_ctrl_c_ends_a_long_loop_and_leaves_the_pool_working(run_python):
    script = """
        import os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
        tenon.set_num_threads(4)
        x = tenon.ones(300, 300)
        for square in [lambda x: x @ x, tenon.compile(lambda x: x @ x)] * 3:
            square(x)
            try:
                threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGINT)).start()
                while True:
                    square(x)
            except KeyboardInterrupt:
                print(*square(x).unique().tolist())
    """
    assert run_python(script).split() == ["300.0"] * 6


def test_exit_is_clean_while_the_pool_is_running(run_python):
    script = """
        import threading
        tenon.set_num_threads(4)
        x, has_run = tenon.ones(600, 600), threading.Event()
        square = tenon.compile(lambda x: x @ x)

        def keep_busy():
            while True:
                square(x), x @ x, has_run.set()

        for _ in range(3):
            threading.Thread(target=keep_busy, daemon=True).start()
        print(has_run.wait())
    """
    assert run_python(script) == "True"


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="the system has no affinity")
def test_one_core_means_one_thread_and_still_serves_many(run_python):
    script = """
        import os
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(tenon.get_num_threads())
        tenon.set_num_threads(8)
        x = tenon.ones(300, 300)
        print(*{(x @ x).min().item() for _ in range(20)})
    """
    assert run_python(script).split() == ["1", "300.0"]


QUOTAS = {
    "a container": ({"self/cgroup": "0::/", "cpu.max": "100000 100000"}, 1),
    "no quota": ({"self/cgroup": "0::/", "cpu.max": "max 100000"}, 64),
    "an enclosing group": ({"self/cgroup": "0::/a/b", "a/b/cpu.max": "max 100", "a/cpu.max": "250 100"}, 3),
    "version 1": ({"self/cgroup": "3:cpu,cpuacct:/a", "cpu/cpu.cfs_quota_us": "5", "cpu/cpu.cfs_period_us": "10"}, 1),
    "version 1, none": ({"self/cgroup": "3:cpu:/", "cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "10"}, 64),
    "no control groups": ({}, 64),
}


@pytest.mark.parametrize("case", QUOTAS)
def test_a_quota_limits_the_cores(case, tmp_path, monkeypatch):
    files, cores = QUOTAS[case]
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(capacity, "_PROC", tmp_path)
    monkeypatch.setattr(capacity, "_GROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(64), raising=False)
    assert capacity.available_cores() == cores
