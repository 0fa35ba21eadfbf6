"""`tenon.explain`: the kernels of a compiled call, what was fused into each, and their times."""

from __future__ import annotations

import itertools
from collections import Counter
from typing import Any

import numpy as np

from tenon.codegen.target import current_target
from tenon.codegen.threads import get_num_threads
from tenon.graph.compiled import Compiled, compile
from tenon.graph.recordings import Recordings
from tenon.graph.variant import Variant
from tenon.kernels.executable import Arrays

_RUNS = 5


def explain(function: Any, /, *args: Any, **kwargs: Any) -> None:
    """Call `function` once, compiled, and print each kernel with what was fused into it and the time that it took.

    The call has its usual effects, once, so a training step does train. Each time is the best of several runs. A
    function that cannot be compiled raises a `CompileError` that says why.
    """
    is_dynamic = isinstance(function, Compiled) and function._recordings.dynamic
    Recordings(compile(function).__wrapped__, fullgraph=True, dynamic=is_dynamic).call(args, kwargs, _time_and_print)


def _time_and_print(variant: Variant, arrays: Arrays) -> None:
    """Run the kernels several times, each from the same values, so that only the last run has an effect."""
    originals = {position: arrays[position].copy() for position in variant.written}
    runs = []
    for _ in range(_RUNS):
        for position, original in originals.items():
            np.copyto(arrays[position], original)
        runs.append(variant.linked.executable.time_steps(arrays))
    print(_report(variant, [min(times) for times in zip(*runs, strict=True)]))


def _report(variant: Variant, seconds: list[float]) -> str:
    executable, total = variant.linked.executable, sum(seconds)
    lines = [f"{'us':>9} {'share':>6} {'steps':>5}  {'shape':<22} kernel"]
    for _, group in itertools.groupby(zip(executable.steps, seconds, strict=True), lambda timed: id(timed[0].label)):
        steps, times = zip(*group, strict=True)
        label = steps[0].label
        parts = " + ".join(name if count == 1 else f"{count} {name}" for name, count in Counter(label.parts).items())
        notes = [label.operator] * bool(label.operator) + ["NumPy"] * any(callable(step.action) for step in steps)
        shape = "x".join(map(str, label.shape))
        note = f"  [{', '.join(notes)}]" if notes else ""
        lines.append(f"{sum(times) * 1e6:9.1f} {sum(times) / total:6.1%} {len(steps):5}  {shape:<22} {parts}{note}")
    lines.append(
        f"{total * 1e6:9.1f} us in {len(seconds)} steps, on {get_num_threads()} threads of {current_target().name}; "
        f"{len(executable.prepared_steps)} more run only when weights change; "
        f"{executable.arena_bytes / 2**20:.1f} MiB of temporaries"
    )
    return "\n".join(lines)
