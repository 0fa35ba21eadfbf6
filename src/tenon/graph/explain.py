"""`tenon.explain`: the kernels of a compiled call, what was fused into each, and their times."""

from __future__ import annotations

import itertools
from collections import Counter
from typing import Any

from tenon.codegen.target import current_target
from tenon.codegen.threads import get_num_threads
from tenon.graph.compiled import Compiled
from tenon.graph.variant import Variant
from tenon.kernels.executable import Arrays


def explain(function: Any, *args: Any, **kwargs: Any) -> None:
    """Call `function` once, compiled, and print each kernel with what was fused into it and the time that it took.

    The call has its usual effects, so a training step does train. A function that cannot be compiled raises a
    `CompileError` that says why.
    """
    original = function.__wrapped__ if isinstance(function, Compiled) else function

    def observe(variant: Variant) -> Any:
        def execute(arrays: Arrays) -> None:
            arrays[-1].fill(0)  # Fresh pages would charge their faults to the first kernel that touches them.
            print(_report(variant, variant.linked.executable.time_steps(arrays)))

        return execute

    Compiled(original, fullgraph=True)._recordings.call(args, kwargs, observe)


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
