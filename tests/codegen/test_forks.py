"""A child of `fork` works, whatever the parent's other threads were doing."""

import pytest

SCRIPT = """
import gc, os, signal, threading, warnings
from tenon.codegen.locks import llvm_lock
from tenon.kernels import memory
from tenon.prims.matmul import one_blas_thread

warnings.simplefilter("ignore")
x, weight, is_inside, is_forking = tenon.ones(20, 20), tenon.ones(20, 20), threading.Event(), threading.Event()
has_forked, parent = threading.Event(), os.getpid()
os.register_at_fork(before=is_forking.set)

def hold(lock, until):
    with lock:
        is_inside.set()
        until.wait()

def linger(x):
    if os.getpid() == parent:
        is_inside.set()
        has_forked.wait()
    return x + 1

lingering, product = tenon.compile(linger), tenon.compile(lambda x: x @ (weight * 2), dynamic=True)
product(x)
weight.add_(1)
thread = threading.Thread(target=lambda: {activity})
thread.start()
is_inside.wait()
if not os.fork():
    signal.alarm(60)
    results = lingering(x), product(x), x @ x.T, tenon.ones(300, 300) * 3
    print(*(result.min().item() for result in results), gc.isenabled(), flush=True)
    os._exit(0)
has_forked.set()
thread.join()
print(os.wait()[1], gc.isenabled())
"""

ACTIVITIES = {
    "recording": "lingering(x)",
    "preparing weights": "hold(product._recordings._workspace._lock, has_forked)",
    "in LLVM": "hold(llvm_lock, is_forking)",
    "in BLAS": "hold(one_blas_thread(), is_forking)",
    "allocating": "hold(memory._lock, is_forking)",
}


@pytest.mark.parametrize("activity", ACTIVITIES)
def test_a_fork_while_another_thread_is_busy(activity, run_python):
    printed = run_python(SCRIPT.format(activity=ACTIVITIES[activity]))
    assert printed.split() == ["2.0", "80.0", "20.0", "3.0", "True", "0", "True"]
