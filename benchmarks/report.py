"""Turns median times into Markdown tables."""

import contextlib
import importlib.metadata
import os
import platform
import re
import statistics
from pathlib import Path

from benchmarks.contenders import CONTENDERS


def hardware(threads):
    """Return a sentence that says what the figures were measured on."""
    versions = [f"Python {platform.python_version()}"]
    for package in ("tenon-ml", "llvmlite", "torch", "onnxruntime"):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions.append(f"{package} {importlib.metadata.version(package)}")
    forced = f", TENON_TARGET={target}" if (target := os.environ.get("TENON_TARGET")) else ""
    return f"{_processor()}, {threads} threads{forced}; {platform.system()}, {', '.join(versions)}."


def models_table(times, averaged):
    """Return each model's times and Tenon's speed-ups, with their geometric mean over the workloads in `averaged`."""
    contenders = _contenders(times)
    hero = next((name for name in contenders if CONTENDERS[name].library == "tenon"), None)
    rivals = [name for name in contenders if hero and CONTENDERS[name].library != "tenon"]
    rows = []
    for workload, seconds in times:
        ratios = [_ratio(seconds[name] / seconds[hero]) if name in seconds else "" for name in rivals]
        name = workload.name if workload in averaged else f"{workload.name} (not in the mean)"
        rows.append([name, workload.description, *(_duration(seconds.get(name)) for name in contenders), *ratios])
    counted = [seconds for workload, seconds in times if workload in averaged]
    if rivals and counted:
        ratios = [[seconds[name] / seconds[hero] for seconds in counted if name in seconds] for name in rivals]
        means = [f"**{_ratio(statistics.geometric_mean(column))}**" if column else "" for column in ratios]
        rows.append(["**Geometric mean**", "", *[""] * len(contenders), *means])
    speed_ups = [f"Speed-up over {CONTENDERS[name].title}" for name in rivals]
    table = _table(["Workload", "Model", *_titles(contenders), *speed_ups], rows)
    whose = f" Speed-ups are those of {CONTENDERS[hero].title}." if rivals else ""
    return f"Median time of a training step or a forward pass.{whose}\n\n{table}"


def kernels_table(times, peaks):
    """Return each kernel's share of the FMA peak: its median over the peak's median, and its best over the best.

    The two differ on a shared machine, where a neighbour on the same core slows a kernel more than the bare FMA loop.
    """
    contenders, typical, best = _contenders(times), statistics.median(peaks), max(peaks)
    rows = []
    for workload, samples in times:
        rates = [[workload.flops / seconds / 1e9 for seconds in samples[name]] for name in contenders]
        shares = (f"{statistics.median(each) / typical:.0%} / {max(each) / best:.0%}" for each in rates)
        rows.append([workload.name, workload.description, *shares])
    table = _table(["Kernel", "Work", *_titles(contenders)], rows)
    return f"Share of the measured FMA peak, median / best. The peak is {typical:.0f} / {best:.0f} GFLOP/s.\n\n{table}"


def overhead_table(costs):
    """Return the seconds that each thing costs in Tenon and in PyTorch, where measured, and their ratio."""
    rows = [
        [f"`{code}`", _duration(ours), _duration(theirs), _ratio(ours / theirs) if ours and theirs else ""]
        for code, ours, theirs in costs
    ]
    return _table(["Code", "Tenon", "PyTorch", "Tenon's cost"], rows, text_columns=1)


def operators_table(measured):
    """Return each operator's time and peak memory in Tenon and in PyTorch, and the mean and worst of their ratios."""
    rows, speeds, sizes = [], [], []
    for workload, seconds, peaks in measured:
        (ours, theirs), (our_peak, their_peak) = ((each["tenon-eager"], each["torch"]) for each in (seconds, peaks))
        speeds.append(theirs / ours)
        rows.append(
            [f"`{workload.name[4:]}`", workload.description, *map(_duration, (ours, theirs)), _ratio(speeds[-1])]
        )
        if our_peak and their_peak:
            sizes.append(our_peak / their_peak)
        rows[-1] += [f"{our_peak / 2**20:.0f} MiB", _ratio(sizes[-1])] if our_peak and their_peak else ["", ""]
    for title, speed, size in (("Geometric mean", *[statistics.geometric_mean] * 2), ("Worst", min, max)):
        rows.append(
            [
                f"**{title}**",
                "",
                "",
                "",
                f"**{_ratio(speed(speeds))}**",
                "",
                f"**{_ratio(size(sizes))}**" if sizes else "",
            ]
        )
    table = _table(["Operator", "Family", "Tenon", "PyTorch", "Speed-up", "Tenon's peak", "Over PyTorch's"], rows)
    return f"Median time of an eager forward and backward pass, and peak resident memory with the inputs.\n\n{table}"


def mxnet_table(measured):
    """Return each checkpoint's time in Tenon and in MXNet's best setting, and the geometric mean of the speed-ups."""
    rows = [
        [name, "x".join(map(str, shape)), setting, _duration(ours), _duration(theirs), _ratio(theirs / ours)]
        for name, shape, setting, ours, theirs in measured
    ]
    mean = statistics.geometric_mean(theirs / ours for *_, ours, theirs in measured)
    rows.append(["**Geometric mean**", "", "", "", "", f"**{_ratio(mean)}**"])
    table = _table(["Checkpoint", "Input", "MXNet's setting", "Tenon", "MXNet", "Speed-up"], rows, text_columns=3)
    return f"Median time to feed a batch, run a bound executor and read its outputs.\n\n{table}"


def _processor():
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    model = re.search(r"model name\s*: (.*)", text)
    vectors = next(
        (name for flag, name in (("avx512f", "AVX-512"), ("avx2", "AVX2"), ("asimd", "NEON")) if flag in text), None
    )
    return f"{model[1] if model else platform.machine()}{f' ({vectors})' if vectors else ''}"


def _contenders(times):
    return [name for name in CONTENDERS if any(name in seconds for _, seconds in times)]


def _titles(contenders):
    return [CONTENDERS[name].title for name in contenders]


def _duration(seconds):
    if seconds is None:
        return ""
    value, unit = (seconds * 1e3, "ms") if seconds >= 1e-3 else (seconds * 1e6, "µs")
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


def _ratio(ratio):
    return f"{ratio:.2f}x"


def _table(header, rows, text_columns=2):
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * width if column < text_columns else ":".rjust(width, "-") for column, width in enumerate(widths)]
    lines = []
    for row in (header, rule, *rows):
        cells = (
            (str.ljust if column < text_columns else str.rjust)(cell, widths[column]) for column, cell in enumerate(row)
        )
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)
