"""The suites that begin in a new process: the first result, and a stream of sizes that it has not seen."""

import tempfile
import time
from pathlib import Path

from benchmarks import catalogue, markdown
from benchmarks.contenders import CONTENDERS

_CACHES = ("TENON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TMPDIR")  # torch.compile keeps headers in the last.


def first_results(race, names, options):
    """Return a table of the time from the start of a process to its first result."""
    rows = []
    for name in names:
        for contender in _among(options, "tenon", "torch-compile", "torch"):
            seconds, _, _ = _cold_and_warm(race, contender, name)
            rows.append([name, CONTENDERS[contender].title, *map(markdown.duration, seconds)])
    table = markdown.table(["Workload", "Contender", "Empty cache", "Warm cache"], rows)
    return f"Time from the start of a process to its first result, imports and the model included. One run.\n\n{table}"


def streams(race, names, options):
    """Return a table of the time that a hundred inputs of different sizes take."""
    rows = []
    for name in names:
        for contender, later in race.run(catalogue.BY_NAME[name], _among(options, "tenon", "onnxruntime")).items():
            _, passes, files = _cold_and_warm(race, contender, name)
            compiled = str(files) if contender == "tenon" else ""
            rows.append([name, CONTENDERS[contender].title, *map(markdown.duration, (*passes, later)), compiled])
    header = ["Stream", "Contender", "First, empty cache", "First, warm cache", "Later", "Files cached"]
    return f"Time of a pass over 100 inputs of different sizes, with dynamic shapes.\n\n{markdown.table(header, rows)}"


def _among(options, *contenders):
    return [name for name in contenders if name in options.contenders]


def _cold_and_warm(race, contender, name):
    """Run two processes on one new cache. Return their times to the first result, those of its call, and the files."""
    totals, calls = [], []
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(2):
            with race.anew(**dict.fromkeys(_CACHES, cache)) as fresh:
                start = time.perf_counter()
                calls.append(fresh.ask(contender, "first_call", name))
                totals.append(time.perf_counter() - start)
        return totals, calls, sum(path.is_file() for path in Path(cache).rglob("*"))
