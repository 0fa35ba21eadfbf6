"""The suite that asks how Tenon scales: to a second core, to a neighbour on its cores, and to ten times the data."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import tenon
from benchmarks import catalogue, fma_peak, limits, markdown, workloads
from benchmarks.contenders import hero
from benchmarks.race import PAUSE

_TURNS_WHEN_SHARING = 5
"""Two processes never start and end quite together. In a longer turn that matters less."""


def tables(race, names, options):
    """Return a table for the cores and one for the data."""
    ours, cores, data = hero(options.contenders) or "tenon", [], []
    for name in names:
        if name in workloads.TENFOLD:
            data.append([name, *_tenfold(race, ours, *workloads.TENFOLD[name])])
        else:
            workload = catalogue.BY_NAME[name]
            cores.append([name, *_second_core(race, ours, workload, options), _sharing(race, ours, workload, options)])
    parts = []
    if cores:
        header = ["Workload", "Two threads over one", "The FMA loop's", "Share of its gain", "Two processes keep"]
        parts += ["What a second core adds, and the throughput of two processes together as a share of one's alone."]
        parts += [markdown.table(header, cores, text_columns=1)]
    if data:
        parts += ["Growth at ten times the batch or the length."]
        parts += [markdown.table(["Workload", "Arithmetic", "Time", "Peak memory"], data, text_columns=1)]
    return "\n\n".join(parts)


def _second_core(race, ours, workload, options):
    times, peaks = {1: [], 2: []}, {1: [], 2: []}
    with race.anew(threads=1) as one, race.anew(threads=2) as two:
        for each in (one, two):
            each.ask(ours, "prepare", workload.name)
        for threads, each in [(1, one), (2, two)] * options.rounds:
            time.sleep(PAUSE)
            times[threads] += each.ask(ours, "take_turn", options.seconds)
            time.sleep(PAUSE)
            tenon.set_num_threads(threads)
            peaks[threads] += fma_peak.rates()
    tenon.set_num_threads(options.threads)
    gain = statistics.median(times[1]) / statistics.median(times[2])
    most = statistics.median(peaks[2]) / statistics.median(peaks[1])
    return markdown.ratio(gain), markdown.ratio(most), f"{(gain - 1) / (most - 1):.0%}" if most > 1 else ""


def _sharing(race, ours, workload, options):
    def calls_per_second(each):
        return 1 / statistics.mean(each.ask(ours, "take_turn", _TURNS_WHEN_SHARING * options.seconds))

    shares = []
    with race.anew() as first, race.anew() as second, ThreadPoolExecutor(2) as pool:
        for each in (first, second):
            each.ask(ours, "prepare", workload.name)
        for _ in range(options.rounds):
            time.sleep(PAUSE)
            alone = calls_per_second(first)
            shares.append(sum(pool.map(calls_per_second, (first, second))) / alone)
    return f"{statistics.median(shares):.0%}"


def _tenfold(race, ours, *pair):
    small, large = ((limits.flops(each), race.run(each, [ours])[ours], race.footprint(each, ours)) for each in pair)
    return [markdown.ratio(before and after / before) for before, after in zip(small, large, strict=True)]
