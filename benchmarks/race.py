"""Has the contenders take turns at a workload, once their results are known to agree.

A shared machine's speed drifts, so short turns are interleaved and the drift reaches all contenders alike. Only one
runs at a time: the others sleep on their pipes, and a pause between turns lets spinning threads go to sleep too.
"""

import multiprocessing
import os
import statistics
import subprocess
import sys
import time

import numpy as np

from benchmarks.contenders import CONTENDERS
from benchmarks.worker import serve

PAUSE = 0.25
"""Seconds. Of the thread pools here, OpenMP's can spin longest: 0.2 s."""


class RaceError(Exception):
    """A contender failed, or gave another result than the rest."""


class Race:
    """A process for each contender, started when it is first needed and ended on leaving the `with` block.

    `environment` holds further environment variables for those processes.
    """

    def __init__(self, threads, rounds, seconds, **environment):
        self._threads, self._rounds, self._seconds = threads, rounds, seconds
        self._environment = environment
        self._processes, self._pipes = [], {}

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        for pipe in self._pipes.values():
            pipe.close()
        for process in self._processes:
            process.join(10 if error is None else 0)
            process.kill()

    def anew(self, threads=None, **environment):
        """Return a race like this one with processes of its own, and perhaps other threads or variables."""
        return Race(threads or self._threads, self._rounds, self._seconds, **self._environment | environment)

    def ask(self, name, *request):
        """Call a method of this contender's worker, and return its result."""
        self._pipe(name).send(request)
        return self._answer(name)

    def run(self, workload, contenders, each_round=lambda: None):
        """Return the median seconds of a call, for each of `contenders` that runs this kind of workload."""
        samples = self.sample(workload, contenders, each_round)
        return {name: statistics.median(times) for name, times in samples.items()}

    def sample(self, workload, contenders, each_round=lambda: None):
        """Return all the times that `run` takes its medians from."""
        names = [name for name in contenders if type(workload).__name__ in CONTENDERS[name].kinds]
        for name in names:
            self._pipe(name).send(("prepare", workload.name))
        check_agreement(workload.name, {name: self._answer(name) for name in names}, workload.tolerance)

        samples = {name: [] for name in names}
        for round_ in range(self._rounds if names else 0):
            first = round_ % len(names)
            for name in names[first:] + names[:first]:
                time.sleep(PAUSE)
                samples[name] += self.ask(name, "take_turn", self._seconds)
            time.sleep(PAUSE)
            each_round()
        return samples

    def peak_bytes(self, workload, contenders):
        """Return the peak memory of a call for each of `contenders`. Time nothing in this race afterwards."""
        peaks = {}
        for name in contenders:
            self.ask(name, "prepare", workload.name)
            peaks[name] = self.ask(name, "peak_bytes", workload.name)
        return peaks

    def footprint(self, workload, name):
        """Return the peak memory of a call with all that is kept between calls, as a new process finds it."""
        with self.anew() as race:
            return race.ask(name, "footprint", workload.name)

    def _pipe(self, name):
        if name not in self._pipes:
            context = multiprocessing.get_context("spawn")
            self._pipes[name], far_end = context.Pipe()
            self._processes.append(
                context.Process(target=serve, args=(name, self._threads, self._environment, far_end))
            )
            self._processes[-1].start()
            far_end.close()
        return self._pipes[name]

    def _answer(self, name):
        try:
            result, failure = self._pipes[name].recv()
        except (EOFError, ConnectionError):
            raise RaceError(f"the process of {CONTENDERS[name].title} died") from None
        if failure is not None:
            raise RaceError(f"{CONTENDERS[name].title} failed:\n{failure}")
        return result


def check_agreement(workload, results, tolerance):
    """Raise unless every result is finite and close to that of eager PyTorch or, without it, the last contender."""
    judge = "torch" if "torch" in results else next(reversed(results), None)
    for name, result in results.items():
        expected, pair = results[judge], f"{workload}: {CONTENDERS[name].title} and {CONTENDERS[judge].title}"
        if result.shape != expected.shape:
            raise RaceError(f"{pair} give the shapes {result.shape} and {expected.shape}")
        difference, scale = np.abs(result - expected).max(), np.abs(expected).max()
        if not difference <= tolerance * scale:
            raise RaceError(f"{pair} differ by {difference:.3g}, in values of up to {scale:.3g}")


def import_seconds(libraries, rounds):
    """Return the median seconds that importing each library takes in a new interpreter."""
    samples = {library: [] for library in libraries}
    # pip writes bytecode for what it installs, but a checkout has none until it is imported.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    for _ in range(rounds + 1):
        for library, times in samples.items():
            program = f"import time; start = time.perf_counter(); import {library}; print(time.perf_counter() - start)"
            times.append(float(subprocess.check_output([sys.executable, "-c", program], env=environment)))
    # The first round may have had to write bytecode and read the disk.
    return {library: statistics.median(times[1:]) for library, times in samples.items()}
