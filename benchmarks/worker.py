"""The loop that serves a contender in a process of its own."""

import contextlib
import dataclasses
import os
import signal
import sys
import time
import traceback

import numpy as np

from benchmarks import memory
from benchmarks.contenders import CONTENDERS

_CHECKED_STEPS = 3
_SHORTEST_SAMPLE = 1e-3


class _Worker:
    def __init__(self, contender, threads, environment):
        os.environ.update(environment, BENCHMARK_LIBRARY=contender.library)
        sys.dont_write_bytecode = False  # pip writes it for what it installs, but a checkout has none until imported.
        from benchmarks import catalogue, library  # Only now is it known which library they are to import.

        library.torch.set_num_threads(threads)
        self._contender, self._torch, self._workloads = contender, library.torch, catalogue.BY_NAME

    def prepare(self, name):
        """Set a workload up and warm it, and return its output: for training, the first losses."""
        workload = self._set_up(name)
        kind = type(workload).__name__
        if kind == "Operator":
            # Each part on its own scale, so that a small gradient is checked as closely as a large result.
            parts = [_as_array(part).ravel() * (not workload.is_random) for part in self._call()]
            return np.concatenate([part / 2.0 ** np.frexp(np.abs(part).max() * 1.2345)[1] for part in parts])
        results = [_as_array(self._call()) for _ in range(_CHECKED_STEPS)]
        return np.stack(results) if kind.endswith("Training") else results[-1]

    def first_call(self, name):
        """Set a workload up, and return the seconds that its first call takes."""
        self._set_up(name)
        return self._time(1)

    def outcome(self, name, is_double=False):
        """Return, by name, the output of a workload's first call or, for training, its gradients."""
        workload = self._set_up(name, is_double=is_double)
        result = self._call()
        if not workload.needs_grad:
            return {"output": _as_array(result)}
        gradients = [each.grad for each in self._function.model.parameters()]
        return {"all gradients": _as_array(gradients), "last two gradients": _as_array(gradients[-2:])}

    def take_turn(self, seconds):
        """Call the workload for about this long, and return samples of the seconds that one call takes."""
        count = 1
        while self._time(count) < _SHORTEST_SAMPLE:  # This also wakes the threads and refills the caches.
            count *= 2
        samples, deadline = [], time.perf_counter() + seconds
        while not samples or time.perf_counter() < deadline:
            samples.append(self._time(count) / count)
        return samples

    def peak_bytes(self, name):
        """Return the memory that a call needs, with that of its inputs. It leaves the allocator slower."""
        grown = memory.growth(self._call)
        return None if grown is None else grown + sum(array.nbytes for array in self._workloads[name].arrays())

    def footprint(self, name):
        """Return the peak memory of a warm call, with all that is kept between calls. Ask only a new process."""
        self.prepare("tiny-train")  # What the library needs whatever the model, such as its compiler, is left out.
        before = memory.held()
        self.prepare(name)
        return before and memory.held() - before + memory.growth(self._call)

    def call(self, function, *arguments):
        """Return the result of a function that takes the library first."""
        return function(self._torch, *arguments)

    def _set_up(self, name, **changes):
        changes |= {"is_tuned": self._contender.is_tuned, "is_mixed": self._contender.is_mixed}
        workload = dataclasses.replace(self._workloads[name], **changes)
        self._torch.set_grad_enabled(True)
        self._function = workload.function()
        self._call = self._contender.prepare(self._torch, workload, self._function)
        if workload.is_tuned and not workload.needs_grad:
            self._call = self._torch.inference_mode()(self._call)
        self._torch.set_grad_enabled(workload.needs_grad)
        return workload

    def _time(self, count):
        call = self._call
        start = time.perf_counter()
        for _ in range(count):
            call()
        return time.perf_counter() - start


def _as_array(result):
    if isinstance(result, list):
        return np.concatenate([_as_array(part).ravel() for part in result])
    return np.array(result if isinstance(result, np.ndarray) else result.detach().numpy())


def serve(name, threads, environment, pipe):
    """Answer each request on `pipe` with (result, None) or (None, traceback), and sleep on it in between."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent ends this process.
    worker = None
    with contextlib.suppress(EOFError):
        while True:
            method, *arguments = pipe.recv()
            try:
                worker = worker or _Worker(CONTENDERS[name], threads, environment)
                pipe.send((getattr(worker, method)(*arguments), None))
            except Exception:
                pipe.send((None, traceback.format_exc()))
