"""One of a contender's two ranks in the suite `ranks`. It sleeps on a socket until it is asked to take some steps."""

import contextlib
import dataclasses
import os
import sys
import time
from multiprocessing.connection import Client

import numpy as np

from benchmarks.contenders import CONTENDERS

_CHECKED_STEPS = 3


def serve(connection, folder):
    """Set up the workload that `connection` names, alone and in parallel, and then time steps of either."""
    name, workload_name, position, core = connection.recv()
    contender = CONTENDERS[name]
    os.sched_setaffinity(0, {core})
    os.environ.update(BENCHMARK_LIBRARY=contender.library, GLOO_SOCKET_IFNAME="lo")
    from benchmarks import catalogue  # Only now is it known which library it is to import.
    from benchmarks.library import nn, torch

    torch.set_num_threads(1)
    if contender.library == "tenon":
        torch.distributed.init_process_group()
    else:
        torch.distributed.init_process_group("gloo", f"file://{folder}/store", world_size=2, rank=position)
    workload, own_data = catalogue.BY_NAME[workload_name], np.random.default_rng(torch.distributed.get_rank())
    inputs = [lambda _, array=array: array for array in (draw(own_data) for draw in workload.inputs)]
    alone = dataclasses.replace(workload, inputs=inputs, is_tuned=contender.is_tuned)
    parallel = dataclasses.replace(alone, wrapper=nn.parallel.DistributedDataParallel)
    step = parallel.function()
    calls = [contender.prepare(torch, alone, alone.function()), contender.prepare(torch, parallel, step)]
    losses = [[call().item() for _ in range(_CHECKED_STEPS)] for call in calls]
    connection.send((losses[1], _messages(step.model) if contender.library == "tenon" else None))

    with contextlib.suppress(EOFError):
        while True:
            is_parallel, steps = connection.recv()
            marks = []
            for _ in range(steps + 1):  # The first brings the ranks into step, and refills the caches.
                calls[is_parallel]()
                marks.append(time.perf_counter())
            connection.send(np.diff(marks).tolist())
    torch.distributed.destroy_process_group()


def _messages(model):
    """Return the bytes of each all-reduce of a step, and of each broadcast."""
    from tenon.distributed.reducer import plan_buckets
    from tenon.distributed.replicas import by_dtype

    kinds = plan_buckets(model.parameters(), *model._reducer.bucket_bytes), by_dtype(list(model.buffers())).values()
    return [[sum(x.numel() * x.element_size() for x in tensors) for tensors in kind] for kind in kinds]


if __name__ == "__main__":
    with Client(f"{sys.argv[1]}/socket") as driver:
        serve(driver, sys.argv[1])
