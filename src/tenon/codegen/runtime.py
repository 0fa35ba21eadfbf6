"""The native half of the thread pool: it runs a table of steps, each cut into tasks, with Python out of the way.

Each thread starts with a contiguous share of a step's tasks, so it meets the data that it wrote in the step before. A
thread that runs out steals from the far end of another's share, so a descheduled thread delays only the task it holds.
A thread reads a job's description only after claiming one of its tasks, which keeps that job from ending under it.
"""

from __future__ import annotations

from tenon.codegen.denormals import read_mode, write_mode
from tenon.codegen.language import Kernel, Pointer
from tenon.codegen.target import Target
from tenon.codegen.values import I32, I64, Index, Type

# Offsets in words into the pool's state, two cache lines apart so that no two are fetched together.
LINE = 16
BUSY, EPOCH, SLEEPERS, UNFINISHED, THREADS, MUTEX, WAKE, SHARES = (LINE * line for line in range(8))
_FUNCTION, _ARGUMENTS, _ARRAYS, _MODE = EPOCH + 1, EPOCH + 2, EPOCH + 3, EPOCH + 4

STEP_WORDS = 3
"""A step is a kernel's address, its number of tasks, and the address of its arguments."""

_SPINS = 4000  # Some 50 to 200 microseconds: longer than a step's imbalance, shorter than a time slice.
_HALF = 1 << 32  # A share is one word: the next task in its low half, and the end in its high half.


def leader_source(target: Target) -> str:
    """`run(steps, count, arrays, state, scratch)` returns 0, or 1 more than the number of a step that refused."""
    k = Kernel(target, 5)
    steps, count, arrays, state_address, scratch = k.parameters
    state = k.pointer(state_address, I64)
    threads = (state + THREADS).atomic_load()
    with k.loop(count) as number:
        step = k.pointer(steps, I64) + number * STEP_WORDS
        function, tasks, arguments = step[0], step[1], step[2]
        is_shared = k.variable((tasks > 1) & (threads > 1))
        with k.when(is_shared.value):
            is_shared.value = (state + BUSY).atomic_replace(0, 1)  # Another Python thread may have the pool.
        with k.when(~is_shared.value), k.loop(tasks) as task:
            has_refused = k.call_address(function, arguments, arrays, task, scratch) != 0
            with k.when(has_refused):
                k.finish(number + 1)
        with k.when(is_shared.value):
            state[_FUNCTION], state[_ARGUMENTS], state[_ARRAYS], state[UNFINISHED] = function, arguments, arrays, tasks
            state[_MODE] = read_mode(k)
            with k.loop(threads) as thread:
                start, end = ((tasks * edge + threads - 1) // threads for edge in (thread, thread + 1))
                (state + SHARES + thread * LINE).atomic_store(start + end * _HALF)
            (state + EPOCH).atomic_add(1)
            with k.when((state + SLEEPERS).atomic_load() > 0):
                _libc(k, "pthread_mutex_lock", state + MUTEX)
                _libc(k, "pthread_mutex_unlock", state + MUTEX)
                _libc(k, "pthread_cond_broadcast", state + WAKE)
            _drain(k, state, 0, threads, scratch)
            _await_tasks(k, state)
            (state + BUSY).atomic_store(0)
    return k.source()


def worker_source(target: Target) -> str:
    """`work(record)` never returns. Its record holds the pool's state, its own number and its scratch memory."""
    k = Kernel(target, 1)
    record = k.pointer(k.parameters[0], I64)
    state, me, scratch = k.pointer(record[0], I64), record[1], record[2]
    with k.forever():
        epoch = (state + EPOCH).atomic_load()
        threads = (state + THREADS).atomic_load()
        with k.when(me < threads):
            _drain(k, state, me, threads, scratch)
            spins = k.variable(0)
            with k.forever() as leave_if:
                leave_if(((state + EPOCH).atomic_load() != epoch) | (spins.value >= _SPINS))
                spins.value += 1
                _pause(k)
        with k.when((state + EPOCH).atomic_load() == epoch):
            _libc(k, "pthread_mutex_lock", state + MUTEX)
            (state + SLEEPERS).atomic_add(1)
            with k.when((state + EPOCH).atomic_load() == epoch):
                _libc(k, "pthread_cond_wait", state + WAKE, state + MUTEX)
            (state + SLEEPERS).atomic_add(-1)
            _libc(k, "pthread_mutex_unlock", state + MUTEX)
    return k.source()


def _drain(k: Kernel, state: Pointer, me: Index, threads: Index, scratch: Index) -> None:
    """Run tasks until no share has any left."""
    finished = k.variable(0)
    with k.loop(threads) as distance:
        share = state + SHARES + (me + distance) % threads * LINE
        is_stolen = (distance != 0).to(I64)
        with k.forever() as leave_if:
            word = share.atomic_load()
            start, end = word % _HALF, word // _HALF
            leave_if(start >= end)
            with k.when(share.atomic_replace(word, word + 1 - is_stolen * (_HALF + 1))):
                task = start + is_stolen * (end - 1 - start)
                with k.when(read_mode(k) != state[_MODE]):  # Or a result would depend on who ran its task.
                    write_mode(k, state[_MODE])
                k.call_address(state[_FUNCTION], state[_ARGUMENTS], state[_ARRAYS], task, scratch)
                finished.value += 1
    with k.when(finished.value > 0):
        (state + UNFINISHED).atomic_add(-finished.value)


def _await_tasks(k: Kernel, state: Pointer) -> None:
    spins = k.variable(0)
    with k.forever() as leave_if:
        leave_if((state + UNFINISHED).atomic_load() == 0)
        spins.value += 1
        _pause(k)
        with k.when(spins.value > _SPINS // 4):
            _libc(k, "sched_yield")  # The thread that we wait for may need this very core.


def _pause(k: Kernel) -> None:
    if k.target.architecture == "x86_64":
        k.call("llvm.x86.sse2.pause", None)
    else:
        k.call("llvm.aarch64.isb", None, k.constant(15, Type(I32)))  # `yield` is a no-op on most cores.


def _libc(k: Kernel, name: str, *arguments: Pointer) -> None:
    k.call(name, Type(I32), *arguments)
