"""Races `tenon.mx` against MXNet 1.9.1 with oneDNN on real checkpoints, and prints a Markdown table.

    python -m benchmarks.mxnet_race FOLDER PYTHON

FOLDER holds a folder for each checkpoint, and `SOURCES.tsv` beside it gives their input shapes. PYTHON has MXNet.
MXNet runs with and without its graph fusion and its threaded engine, and is credited with the fastest setting that
gives the right outputs. Each contender has a process of its own, and they take short turns, as in `race`.
Run it on an idle machine: beside other work, OpenMP's spinning threads make MXNet look hundreds of times slower.
"""

import argparse
import contextlib
import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.race import PAUSE, RaceError
from benchmarks.report import hardware, mxnet_table

TENON, JUDGE = "Tenon", "unfused"
_UNFUSED, _NAIVE = {"MXNET_SUBGRAPH_BACKEND": "NONE"}, {"MXNET_ENGINE_TYPE": "NaiveEngine"}
SETTINGS = {JUDGE: _UNFUSED, "fused": {}, "unfused, naive engine": _UNFUSED | _NAIVE, "fused, naive engine": _NAIVE}
TOLERANCE = 1e-4


def checkpoints(folder):
    """Yield the name, graph, weights and input shape of each checkpoint that has a graph."""
    with (folder.parent / "SOURCES.tsv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            graph = folder.parent / row["file"]
            if graph.suffix == ".json" and graph.parent.parent == folder:
                shape = [int(size) for size in row["input name and shape"].partition(":")[2].split(",")]
                yield graph.parent.name, str(graph), str(next(graph.parent.glob("*.params"))), shape


@contextlib.contextmanager
def start(python, library, threads, setting):
    """Give the process of a contender. MXNet logs much, so its messages are shown only if it fails."""
    ignored = ("MXNET_",) if library == "tenon.mx" else ("MXNET_", "PYTHONPATH")
    environment = {key: value for key, value in os.environ.items() if not key.startswith(ignored)}
    environment |= {"OMP_NUM_THREADS": str(threads), "MXNET_SUBGRAPH_VERBOSE": "0", **setting}
    command = [python, Path(__file__).with_name("mxnet_runner.py"), library, str(threads)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stderr=log, env=environment, **pipes) as process,
    ):
        process.log = log
        yield process


def failure(process, what):
    """Return an error that ends with the last messages of `process`."""
    process.log.seek(0)
    return RaceError(f"{what}\n{process.log.read()[-2000:]}")


def ask(process, request):
    """Return a contender's answer."""
    print(json.dumps(request), file=process.stdin, flush=True)
    if not (answer := process.stdout.readline()):
        raise failure(process, f"the process of {process.args[2]} died")
    return json.loads(answer)


def agree(outputs, expected):
    """Return whether each output is as expected, to within `TOLERANCE` of its largest value."""
    pairs = zip(map(np.array, outputs or ()), map(np.array, expected), strict=False)
    is_close = all(x.shape == y.shape and np.abs(x - y).max() <= TOLERANCE * np.abs(y).max() for x, y in pairs)
    return is_close and len(outputs or ()) == len(expected)


def race(processes, model, rounds, seconds):
    """Return the median time of each contender whose outputs are right, or None if MXNet refuses the batch size."""
    if (expected := ask(processes[JUDGE], model)) is None:
        return None
    names = [name for name, process in processes.items() if name == JUDGE or agree(ask(process, model), expected)]
    if TENON not in names:
        raise failure(processes[TENON], f"Tenon and MXNet disagree on {model}")
    samples = {name: [] for name in names}
    for round_ in range(rounds):
        first = round_ % len(names)
        for name in names[first:] + names[:first]:
            time.sleep(PAUSE)
            samples[name] += ask(processes[name], seconds)
    return {name: statistics.median(times) for name, times in samples.items()}


def main():
    """Run the race that the command line asks for."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("python")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="race just these checkpoints")
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 16])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.2, help="the length of a turn")
    options = parser.parse_args()
    chosen = [each for each in checkpoints(options.folder.resolve()) if not options.only or each[0] in options.only]
    if not chosen:
        parser.error(f"found no such checkpoints in {options.folder}")

    rows = []
    with contextlib.ExitStack() as stack:
        processes = {TENON: stack.enter_context(start(sys.executable, "tenon.mx", options.threads, {}))}
        for name, setting in SETTINGS.items():
            processes[name] = stack.enter_context(start(options.python, "mxnet", options.threads, setting))
        for name, graph, weights, (_, *sample) in chosen:
            for shape in ([batch, *sample] for batch in options.batches):
                model = {"graph": graph, "weights": weights, "shape": shape}
                if times := race(processes, model, options.rounds, options.seconds):
                    ours, best = times.pop(TENON), min(times, key=times.get)
                    rows.append((name, shape, best, ours, times[best]))
    print(f"{hardware(options.threads)}\n\n{mxnet_table(rows)}")


if __name__ == "__main__":
    main()
