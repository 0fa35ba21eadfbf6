"""Jobs under a real `mpiexec`. The checks themselves run on the ranks: see `all_checks`."""

import re
import sys
from pathlib import Path

import pytest

import tenon
from tenon import distributed as dist
from tenon import nn
from tests.distributed.all_checks import CHECKS
from tests.distributed.launching import MPIEXEC, launch

needs_mpi = pytest.mark.skipif(not (dist.is_available() and MPIEXEC), reason="needs the extra 'mpi'")


@needs_mpi
@pytest.mark.parametrize(
    ("ranks", "chosen"),
    [(None, "every_dtype|objects|eager|store"), (2, ""), (4, "^(?!.*(gluon|module|no_sync|set_off|buffers))")],
    ids=["without mpiexec", "2 ranks", "4 ranks"],
)
def test_the_checks_pass_on_every_rank(ranks, chosen):
    """`make test-hosts` runs them all on 4."""
    job = launch(ranks, "all_checks", chosen)
    assert (job.returncode, job.stderr) == (0, ""), job.stdout + job.stderr
    assert re.findall(r"passed (\w+)", job.stdout) == [name for name in CHECKS if re.search(chosen, name)]


@needs_mpi
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("raises", r"KeyError: 'no such sample'.*Rank 1 of 2 failed"),
        ("raises early", r"FileNotFoundError: no data on this host"),
        ("exits", r"out of patience.*all_reduce: rank 1 has exited"),
        ("is killed", r"Killed|signal 9"),
    ],
)
def test_a_failing_rank_ends_the_job_and_leaves_no_shared_memory(failure, message):
    job = launch(2, "failing", failure)
    assert job.returncode != 0 and "TIMED OUT" not in job.stdout + job.stderr
    assert re.search(message, job.stderr + job.stdout, re.DOTALL)
    assert [path for path in re.findall(r"/dev/shm/\w+", job.stdout) if Path(path).exists()] == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (dist.get_rank, "get_rank: the default process group has not been initialized"),
        (lambda: nn.parallel.DistributedDataParallel(nn.Linear(1, 1)), "call init_process_group"),
        (lambda: dist.init_process_group("nccl"), "backend must be 'mpi' or 'gloo'"),
        (lambda: nn.SyncBatchNorm(2)(tenon.ones(2)), "2 or more dimensions"),
    ],
)
def test_refusals_outside_a_job(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_without_mpi4py_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    with pytest.raises(ImportError, match=r"tenon-ml\[mpi\]"):
        dist.job.mpi.__wrapped__()


def test_converting_to_sync_batch_norm_keeps_the_tensors_and_the_mode():
    model = nn.Sequential(nn.Sequential(norm := nn.BatchNorm2d(2, momentum=None)), nn.InstanceNorm2d(2)).eval()
    assert nn.SyncBatchNorm.convert_sync_batchnorm(model) is model
    synced = model[0][0]
    assert (type(synced), type(model[1])) == (nn.SyncBatchNorm, nn.InstanceNorm2d)
    assert synced.weight is norm.weight and synced.running_var is norm.running_var
    assert (synced.training, synced.momentum) == (False, None)
    x = tenon.randn(3, 2, 2, 2)
    assert synced.train()(x).equal(nn.BatchNorm2d(2)(x))
