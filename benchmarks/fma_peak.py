"""The rate of multiply-adds that this CPU can sustain, from a loop that does nothing else."""

import functools
import time

import numpy as np

import tenon
from tenon.codegen.jit import shared_library
from tenon.codegen.target import current_target
from tenon.codegen.values import F32, multiply_add
from tenon.kernels.buffer import Buffer
from tenon.kernels.executable import Executable
from tenon.kernels.program import Program

_STEPS = 20_000
_TASKS_PER_THREAD = 64


def rates():
    """Return float32 GFLOP/s on all of Tenon's threads, for several runs of some milliseconds each."""
    run, flops = _prepare(tenon.get_num_threads())
    seconds = []
    for _ in range(15):
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    return [flops / each / 1e9 for each in seconds]


@functools.cache
def _prepare(threads):
    target = current_target()
    program, tasks = Program(target, specialise=True), threads * _TASKS_PER_THREAD
    array = np.full((tasks, target.registers - 4, program.lanes(F32)), 1e-3, np.float32)
    sums = Buffer.describing(array)
    program.launch(_task, tasks, sums)
    executable = Executable(program, [sums.memory], shared_library(target))
    arrays = (array, executable.prepare((array,)), executable.new_arena())
    return functools.partial(executable.run, arrays), 2 * array.size * _STEPS


def _task(k, sums):
    _, chains, lanes = sums.shape
    totals = [k.variable(sums.at(k.number, chain).load(lanes)) for chain in range(chains)]
    factor = k.vector(np.linspace(0.3, 0.7, lanes), F32)
    with k.loop(_STEPS):
        for total in totals:
            total.value = multiply_add(total.value, factor, factor)
    for chain, total in enumerate(totals):
        sums.at(k.number, chain).store(total.value)
