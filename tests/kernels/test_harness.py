"""The harness kills a kernel that strays by one element, on either side of any kind of memory."""

import faulthandler
import os
import resource
import signal
from dataclasses import dataclass

import numpy as np
import pytest

from tenon.codegen.target import current_target
from tenon.codegen.threads import SCRATCH_BYTES
from tenon.codegen.values import F32
from tenon.kernels.buffer import Buffer
from tests.kernels.harness import Custom, check_kernel, normal

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")

SIZE = 5
LENGTHS = {"input": SIZE, "output": SIZE, "temporary": SIZE, "scratch": SCRATCH_BYTES // F32.itemsize}


@dataclass(frozen=True)
class Touching(Custom):
    """A copy, which first reads or writes one element of some `memory`."""

    memory: str
    position: int
    writes: bool

    def reference(self, x):
        return x

    def shape(self, x):
        return x

    def lower(self, program, outputs, x):
        program.launch(self.task, 1, x, outputs[0], Buffer.dense(x.shape, x.dtype))

    def task(self, k, x, result, temporary):
        starts = {"input": x.start, "output": result.start, "temporary": temporary.start, "scratch": k.scratch(F32)}
        if self.writes:
            starts[self.memory][self.position] = x.start[1]
        else:
            k.scratch(F32)[1] = starts[self.memory][self.position]
        k.keep_order()
        result.start.store(x.start.load(8, SIZE), SIZE)


def is_killed(primitive):
    if not (child := os.fork()):
        try:
            faulthandler.disable()
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            check_kernel(primitive, [normal(SIZE)], current_target(), specialise=False)
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGSEGV, -signal.SIGBUS)
    return status != 0


@pytest.fixture(autouse=True, scope="module")
def _compiled_before_any_fork():
    for memory in LENGTHS:
        check_kernel(Touching(memory, 0, writes=False), [normal(SIZE)], current_target(), specialise=False)


@pytest.mark.parametrize("memory", LENGTHS)
def test_a_read_beyond_either_end_is_caught(memory):
    positions = -1, LENGTHS[memory] - 1, LENGTHS[memory]
    assert [is_killed(Touching(memory, position, writes=False)) for position in positions] == [True, False, True]


@pytest.mark.parametrize(("memory", "position"), [("input", 0), ("output", SIZE), ("temporary", -100_000)])
def test_a_stray_write_is_caught(memory, position):
    assert is_killed(Touching(memory, position, writes=True))


@pytest.mark.parametrize("memory", ["temporary", "scratch"])
def test_a_result_that_comes_from_unwritten_memory_is_caught(memory):
    class Stale(Touching):
        def task(self, k, x, result, temporary):
            stale = temporary.start if self.memory == "temporary" else k.scratch(F32)
            result.start.store(x.start.load(8, SIZE) + stale.load(8, SIZE) * 0.0, SIZE)

    with pytest.raises(AssertionError, match="nan"):
        check_kernel(Stale(memory, 0, False), [np.ones(SIZE, np.float32)], current_target(), specialise=False)
