"""The suite that trains on two ranks with a core each, and from that models a cluster.

Each contender has two processes, which sleep between their turns. Tenon's talk through MPI, and PyTorch's through gloo.
"""

import contextlib
import math
import os
import shutil
import socket
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from multiprocessing.connection import Connection

import numpy as np

from benchmarks import catalogue, markdown
from benchmarks.contenders import CONTENDERS, hero
from benchmarks.race import PAUSE, RaceError, check_agreement

SETTINGS = {"alone": (1, False), "apart": (2, False), "together": (2, True)}
"""How many of the two processes train, and whether they average their gradients."""

NETWORKS = {
    "1 Gb/s Ethernet": (100e-6, 1e9 / 8),
    "10 Gb/s Ethernet": (30e-6, 10e9 / 8),
    "100 Gb/s InfiniBand": (2e-6, 100e9 / 8),
}
"""Assumed, not measured: the seconds of latency, and the bytes per second of each rank's own link."""

MODELLED_RANKS = (2, 4, 16, 64, 256)
_SECONDS_TO_START = 60


def tables(race, names, options):
    """Return, for each workload, a table of what was measured and one of what is modelled."""
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        raise RaceError("the suite 'ranks' needs two cores")
    parts = []
    for workload in map(catalogue.BY_NAME.get, names):
        contenders = [name for name in options.contenders if "Training" in CONTENDERS[name].kinds]
        samples, messages = _measure(workload, contenders, cores, options)
        parts += [f"{workload.description}, on each rank. Efficiency is two ranks' throughput over twice one's."]
        parts += [_measured_table(samples)]
        if ours := hero(contenders):
            parts += _modelled_table(CONTENDERS[ours].title, samples[ours], *messages[ours])
    return "\n\n".join(parts)


def message_seconds(ranks, reductions, broadcasts, latency, bandwidth):
    """Return the time of a step's messages of these sizes: by halving and doubling, and by a binomial tree."""
    rounds = math.ceil(math.log2(ranks))
    reducing = sum(2 * rounds * latency + 2 * (ranks - 1) / ranks * size / bandwidth for size in reductions)
    return reducing + sum(rounds * (latency + size / bandwidth) for size in broadcasts)


def slowest_of(ranks, times):
    """Return the median of the longest of `ranks` independent draws from `times`."""
    return float(np.quantile(times, 0.5 ** (1 / ranks)))


def _measure(workload, contenders, cores, options):
    with contextlib.ExitStack() as stack:
        teams = {name: stack.enter_context(_team(name)) for name in contenders}
        losses, messages = {}, {}
        for name, team in teams.items():
            (first, messages[name]), (second, _) = _ask(
                team, [(name, workload.name, *seat) for seat in enumerate(cores)]
            )
            losses[name] = np.add(first, second)
        check_agreement(workload.name, losses, workload.tolerance)

        steps = {name: max(4, round(options.seconds / _ask(team, [(False, 1)])[0][0])) for name, team in teams.items()}
        samples = {name: {setting: [] for setting in SETTINGS} for name in teams}
        turns = [(name, setting) for name in teams for setting in SETTINGS]
        for round_ in range(options.rounds):
            for name, setting in turns[:: -1 if round_ % 2 else 1]:
                time.sleep(PAUSE)
                count, is_parallel = SETTINGS[setting]
                for times in _ask(teams[name], [(is_parallel, steps[name])] * count):
                    samples[name][setting] += times
    return samples, messages


@contextlib.contextmanager
def _team(name):
    """Give a connection to each of two new processes."""
    launcher = shutil.which("mpiexec", path=os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]))
    if launcher is None:
        raise RaceError("the suite 'ranks' needs mpiexec: install the extra 'mpi'")
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{folder}/socket")
        server.listen()
        server.settimeout(_SECONDS_TO_START)
        command = [launcher, "-n", "2", sys.executable, "-m", "benchmarks.rank_runner", folder]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL) as job, contextlib.ExitStack() as stack:
            try:
                yield [stack.enter_context(Connection(server.accept()[0].detach())) for _ in range(2)]
            except BaseException:
                job.terminate()
                raise


def _ask(team, requests):
    """Send a request to each of the first ranks, and return their answers."""
    try:
        for connection, request in zip(team, requests, strict=False):
            connection.send(request)
        return [connection.recv() for connection in team[: len(requests)]]
    except (EOFError, ConnectionError):
        raise RaceError("a rank died") from None


def _measured_table(samples):
    medians = {name: [statistics.median(each[setting]) for setting in SETTINGS] for name, each in samples.items()}
    best_peer = min((times[2] for name, times in medians.items() if CONTENDERS[name].library == "torch"), default=None)
    rows = [
        [
            CONTENDERS[name].title,
            *map(markdown.duration, (alone, together)),
            f"{alone / together:.0%}",
            f"{alone / apart:.0%}",
            markdown.ratio(best_peer and best_peer / together),
        ]
        for name, (alone, apart, together) in medians.items()
    ]
    header = ["Contender", "One rank", "Two ranks", "Efficiency", "With no messages", "Over PyTorch's best on gloo"]
    return markdown.table(header, rows, text_columns=1)


def _modelled_table(title, samples, reductions, broadcasts):
    compute, apart, together = (statistics.median(samples[setting]) for setting in SETTINGS)
    overhead = max(together - apart, 0)
    rows = []
    for network, link in NETWORKS.items():
        cells = []
        for ranks in MODELLED_RANKS:
            extra = overhead + message_seconds(ranks, reductions, broadcasts, *link)
            cells.append(
                f"{compute / (compute + extra):.0%} ({compute / (slowest_of(ranks, samples['alone']) + extra):.0%})"
            )
        rows.append([network, markdown.duration(link[0]), *cells])
    caption = (
        f"A model, not a measurement: the efficiency of {title} on more ranks, with no overlap of messages and work. "
        f"It takes the measured {markdown.duration(compute)} of work and {markdown.duration(overhead)} of overhead, "
        f"all-reduces of {reductions} bytes and broadcasts of {broadcasts}. "
        "In brackets, each step also waits for the slowest rank, if steps vary as they did here."
    )
    header = ["Assumed network", "Latency", *(f"{ranks} ranks" for ranks in MODELLED_RANKS)]
    return [caption, markdown.table(header, rows, text_columns=1)]
