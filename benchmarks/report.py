"""Turns median times into Markdown tables."""

import contextlib
import importlib.metadata
import os
import platform
import re
import statistics
from pathlib import Path

from benchmarks import markdown
from benchmarks.contenders import CONTENDERS, hero


def hardware(threads):
    """Return a sentence that says what the figures were measured on."""
    versions = [f"Python {platform.python_version()}"]
    for package in ("tenon-ml", "llvmlite", "torch", "onnxruntime"):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions.append(f"{package} {importlib.metadata.version(package)}")
    forced = f", TENON_TARGET={target}" if (target := os.environ.get("TENON_TARGET")) else ""
    return f"{_processor()}, {threads} threads{forced}; {platform.system()}, {', '.join(versions)}."


def best_peer(seconds):
    """Return the fastest contender that is not Tenon, and Tenon's speed-up over it. None for what was not run."""
    peer = min((name for name in seconds if CONTENDERS[name].library != "tenon"), key=seconds.get, default=None)
    return peer, _speed_up(seconds, hero(seconds), peer)


def models_table(times):
    """Return each model's median times."""
    contenders = _contenders(times)
    rows = [
        [workload.name, workload.description, *(markdown.duration(seconds.get(name)) for name in contenders)]
        for workload, seconds in times
    ]
    table = markdown.table(["Workload", "Model", *_titles(contenders)], rows)
    return f"Median time of a training step, a forward pass or a run of tokens.\n\n{table}"


def speed_ups_table(times, averaged, shares):
    """Return Tenon's speed-ups, with their geometric means over the workloads in `averaged`, and its `shares`."""
    rows, counted = [], []
    for workload, seconds in times:
        peer, over_best = best_peer(seconds)
        ratios = [over_best, _speed_up(seconds, hero(seconds), "torch"), _speed_up(seconds, "tenon-eager", "torch")]
        counted += [ratios] if workload in averaged else []
        name = workload.name if workload in averaged else f"{workload.name} (not in the mean)"
        rows.append([name, CONTENDERS[peer].title if peer else "", *map(markdown.ratio, ratios), shares[workload.name]])
    if counted:
        columns = (list(filter(None, column)) for column in zip(*counted, strict=True))
        means = (f"**{markdown.ratio(statistics.geometric_mean(column))}**" if column else "" for column in columns)
        rows.append(["**Geometric mean**", "", *means, ""])
    header = ["Workload", "Best peer", "Over best peer", "Over PyTorch eager", "Eager over eager", "Share of limit"]
    return markdown.table(header, rows)


def memory_table(measured):
    """Return each training step's peak memory in Tenon and in eager PyTorch, and their ratio."""
    rows = [
        [each.name, *map(markdown.mebibytes, (ours, theirs)), markdown.ratio(ours and theirs and ours / theirs)]
        for each, ours, theirs in measured
    ]
    table = markdown.table(["Workload", "Tenon", "PyTorch eager", "Over PyTorch's"], rows, text_columns=1)
    return (
        f"Peak resident memory of a step, with weights, optimizer state and all that is kept between steps.\n\n{table}"
    )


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
    table = markdown.table(["Kernel", "Work", *_titles(contenders)], rows)
    return f"Share of the measured FMA peak, median / best. The peak is {typical:.0f} / {best:.0f} GFLOP/s.\n\n{table}"


def overhead_table(costs):
    """Return the seconds that each thing costs in Tenon and in PyTorch, where measured, and their ratio."""
    rows = [
        [
            f"`{code}`",
            markdown.duration(ours),
            markdown.duration(theirs),
            markdown.ratio(ours / theirs) if ours and theirs else "",
        ]
        for code, ours, theirs in costs
    ]
    return markdown.table(["Code", "Tenon", "PyTorch", "Tenon's cost"], rows, text_columns=1)


def operators_table(measured):
    """Return each operator's time and peak memory in Tenon and in PyTorch, and the mean and worst of their ratios."""
    rows, speeds, sizes = [], [], []
    for workload, seconds, peaks in measured:
        (ours, theirs), (our_peak, their_peak) = ((each["tenon-eager"], each["torch"]) for each in (seconds, peaks))
        speeds.append(theirs / ours)
        rows.append(
            [
                f"`{workload.name[4:]}`",
                workload.description,
                *map(markdown.duration, (ours, theirs)),
                markdown.ratio(speeds[-1]),
            ]
        )
        if our_peak and their_peak:
            sizes.append(our_peak / their_peak)
        rows[-1] += [markdown.mebibytes(our_peak), markdown.ratio(sizes[-1])] if our_peak and their_peak else ["", ""]
    for title, speed, size in (("Geometric mean", *[statistics.geometric_mean] * 2), ("Worst", min, max)):
        rows.append(
            [
                f"**{title}**",
                "",
                "",
                "",
                f"**{markdown.ratio(speed(speeds))}**",
                "",
                f"**{markdown.ratio(size(sizes))}**" if sizes else "",
            ]
        )
    table = markdown.table(
        ["Operator", "Family", "Tenon", "PyTorch", "Speed-up", "Tenon's peak", "Over PyTorch's"], rows
    )
    return f"Median time of an eager forward and backward pass, and peak resident memory with the inputs.\n\n{table}"


def mxnet_table(measured):
    """Return each checkpoint's time in Tenon and in MXNet's best setting, and the geometric mean of the speed-ups."""
    rows = [
        [
            name,
            "x".join(map(str, shape)),
            setting,
            markdown.duration(ours),
            markdown.duration(theirs),
            markdown.ratio(theirs / ours),
        ]
        for name, shape, setting, ours, theirs in measured
    ]
    mean = statistics.geometric_mean(theirs / ours for *_, ours, theirs in measured)
    rows.append(["**Geometric mean**", "", "", "", "", f"**{markdown.ratio(mean)}**"])
    table = markdown.table(
        ["Checkpoint", "Input", "MXNet's setting", "Tenon", "MXNet", "Speed-up"], rows, text_columns=3
    )
    return f"Median time to feed a batch, run a bound executor and read its outputs.\n\n{table}"


def _speed_up(seconds, name, other):
    return seconds[other] / seconds[name] if name in seconds and other in seconds else None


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
