"""The ways to run a workload, and the loop that serves one of them in a process of its own."""

import contextlib
import functools
import io
import os
import signal
import time
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from benchmarks import memory

_CHECKED_STEPS = 3
_SHORTEST_SAMPLE = 1e-3


def _eager(torch, workload, kind):
    return functools.partial(workload.function(), *workload.tensors())


def _tenon_compiled(tenon, workload, kind):
    return functools.partial(tenon.compile(workload.function(), fullgraph=True), *workload.tensors())


def _torch_compiled(torch, workload, kind):
    torch.compiler.reset()  # Or it would take this workload for the last one with new shapes, and generalise.
    # Freezing lets it fold and pack weights, as Tenon and ONNX Runtime do.
    compiled = torch.compile(workload.function(), dynamic=False, options={"freezing": kind == "Inference"})
    return functools.partial(compiled, *workload.tensors())


def _onnx_runtime(torch, workload, kind):
    import onnxruntime

    exported = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(workload.function(), tuple(workload.tensors()), exported, dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(exported.getvalue(), options, providers=["CPUExecutionProvider"])
    feed = {input.name: array for input, array in zip(session.get_inputs(), workload.arrays(), strict=True)}
    return lambda: session.run(None, feed)[0]


@dataclass(frozen=True)
class Contender:
    """A library, how it prepares a workload as a call without arguments, and the kinds of workload that it runs."""

    title: str
    library: str
    prepare: Callable
    kinds: tuple[str, ...] = ("Training", "Inference", "Operation", "Operator")


CONTENDERS = {
    "tenon": Contender("Tenon compiled", "tenon", _tenon_compiled, ("Training", "Inference")),
    "tenon-eager": Contender("Tenon eager", "tenon", _eager),
    "torch": Contender("PyTorch eager", "torch", _eager),
    "torch-compile": Contender("torch.compile", "torch", _torch_compiled, ("Training", "Inference")),
    "onnxruntime": Contender("ONNX Runtime", "torch", _onnx_runtime, ("Inference",)),
}


class _Worker:
    def __init__(self, contender, threads):
        os.environ["BENCHMARK_LIBRARY"] = contender.library
        from benchmarks import catalogue, library  # Only now is it known which library they are to import.

        library.torch.set_num_threads(threads)
        self._contender, self._torch, self._workloads = contender, library.torch, catalogue.BY_NAME

    def prepare(self, name):
        """Set a workload up and warm it, and return its output: for training, the first losses."""
        workload = self._workloads[name]
        kind = type(workload).__name__
        self._torch.set_grad_enabled(True)
        self._call = self._contender.prepare(self._torch, workload, kind)
        self._torch.set_grad_enabled(kind != "Inference")
        if kind == "Operator":
            # Each part on its own scale, so that a small gradient is checked as closely as a large result.
            parts = [_as_array(part).ravel() * (not workload.is_random) for part in self._call()]
            return np.concatenate([part / 2.0 ** np.frexp(np.abs(part).max() * 1.2345)[1] for part in parts])
        results = [_as_array(self._call()) for _ in range(_CHECKED_STEPS)]
        return np.stack(results) if kind == "Training" else results[-1]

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
        return grown and grown + sum(array.nbytes for array in self._workloads[name].arrays())

    def _time(self, count):
        call = self._call
        start = time.perf_counter()
        for _ in range(count):
            call()
        return time.perf_counter() - start


def _as_array(result):
    return np.array(result if isinstance(result, np.ndarray) else result.detach().numpy())


def serve(name, threads, pipe):
    """Answer each request on `pipe` with (result, None) or (None, traceback), and sleep on it in between."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent ends this process.
    worker = None
    with contextlib.suppress(EOFError):
        while True:
            method, argument = pipe.recv()
            try:
                worker = worker or _Worker(CONTENDERS[name], threads)
                pipe.send((getattr(worker, method)(argument), None))
            except Exception:
                pipe.send((None, traceback.format_exc()))
