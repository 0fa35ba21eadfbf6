"""Faults in and around worker processes."""

import multiprocessing
import os
import pickle
import select
import signal
import subprocess
import sys
import time

import pytest

from tenon.utils.data import DataLoader
from tests.data.samples import Computed


def failing_at_five(action):
    return Computed(lambda index: action() if index == 5 else index)


@pytest.mark.parametrize("workers", [0, 2])
def test_an_error_arrives_in_its_turn_with_its_index_and_the_pass_goes_on(workers):
    batches = iter(DataLoader(failing_at_five(lambda: {}["label"]), 4, num_workers=workers))
    assert next(batches).tolist() == [0, 1, 2, 3]
    with pytest.raises(KeyError, match="loading the sample at index 5") as caught:
        next(batches)
    assert not workers or '{}["label"]' in str(caught.value)
    assert [batch.tolist() for batch in batches] == [[8, 9]]
    assert multiprocessing.active_children() == []


class Demanding(ValueError):
    def __init__(self, first, second):
        super().__init__(first + second)


def raise_(error):
    raise error


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda: raise_(Demanding("a", "b")), ValueError, "Demanding: ab"),
        (lambda: raise_(StopIteration), RuntimeError, "raised StopIteration"),
        (lambda: lambda: 0, pickle.PicklingError if sys.version_info >= (3, 14) else AttributeError, "local object"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), RuntimeError, r"worker 1 .*indices 5\. .*signal 9"),
        (lambda: os._exit(0), RuntimeError, "exited unexpectedly.*exit code 0"),
    ],
)
def test_no_fault_hangs_or_passes_for_the_end(action, error, message):
    with pytest.raises(error, match=message):
        list(DataLoader(failing_at_five(action), num_workers=2, collate_fn=list))


def test_a_stuck_worker_times_out_and_is_ended():
    batches = iter(DataLoader(Computed(lambda _: time.sleep(600)), num_workers=1, timeout=0.05))
    with pytest.raises(RuntimeError, match=r"timed out after 0\.05 seconds.*indices 0"):
        next(batches)
    assert multiprocessing.active_children() == []
    with pytest.raises(RuntimeError, match="earlier error"):
        next(batches)


def test_an_error_in_worker_init_fn_reaches_the_caller():
    with pytest.raises(ZeroDivisionError, match="worker process 0"):
        list(DataLoader([0], num_workers=1, worker_init_fn=lambda worker: 1 / worker))


ENDLESS = """
import time, numpy, tenon.utils.data
class Slow(tenon.utils.data.IterableDataset):
    def __iter__(self):
        yield numpy.ones(99999)
        time.sleep(600)
for batch in tenon.utils.data.DataLoader(Slow(), num_workers=2):
    print(flush=True)
"""


@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)])
def test_no_worker_outlives_ctrl_c_or_the_death_of_its_parent(send, number):
    program = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler){ENDLESS}"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], start_new_session=True, bufsize=0, **pipes) as process:
        assert process.stdout.readline() + process.stdout.readline() == b"\n\n"
        send(process.pid, number)
        assert select.select([process.stdout], [], [], 120)[0]  # The workers hold this pipe for as long as they live.
        assert process.stdout.read() == b""
        assert process.stderr.read().count(b"Traceback") == (number == signal.SIGINT)


SPAWNING = """
import collections, torch, torchvision
from torch.utils.data import DataLoader
Sample = collections.namedtuple("Sample", "noise origin")
class Noise(torch.utils.data.Dataset):
    def __len__(self): return 3
    def __getitem__(self, index): return Sample(torch.rand(9999), f"{torch.__version__} {torchvision.__name__}")
def run(**options):
    torch.manual_seed(0)
    return [(batch.noise.sum().item(), batch.origin) for batch in DataLoader(Noise(), **options)]
if __name__ == "__main__":
    print(run() == run(num_workers=1, multiprocessing_context="spawn"))
"""


def test_a_spawned_worker_finds_tenon_under_pytorchs_name(tmp_path):
    (tmp_path / "script.py").write_text(SPAWNING)
    assert subprocess.check_output([sys.executable, "-m", "tenon", tmp_path / "script.py"], text=True) == "True\n"
