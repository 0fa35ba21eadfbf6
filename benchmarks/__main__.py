"""Race Tenon against PyTorch and ONNX Runtime, in float32, and print the results as Markdown.

Each contender has a process of its own, and they take turns. The run fails if their results do not agree.
"""

import argparse
import sys
from pathlib import Path

from tqdm import tqdm

import tenon
from benchmarks import (
    accuracy,
    catalogue,
    checkpoints,
    fma_peak,
    int8,
    limits,
    loading,
    plot,
    precision,
    ranks,
    report,
    scaling,
    sparse,
    startup,
    workloads,
)
from benchmarks.contenders import CONTENDERS, hero
from benchmarks.race import Race, RaceError, import_seconds

SUITES = {suite: [workload.name for workload in members] for suite, members in catalogue.SUITES.items()}
SUITES["loading"] = list(checkpoints.FILES)
SUITES["overhead"].append("import")
SUITES["scaling"] += workloads.TENFOLD
_SEARCHED = ("models", "kernels", "overhead", "operators")
"""The suites in which a part of a name is looked for, unless a suite is written before it."""


def main():
    """Run what the command line selects."""
    options = _parse_arguments()
    print(report.hardware(options.threads), flush=True)
    tenon.set_num_threads(options.threads)
    for suite, members in SUITES.items():
        if names := [name for name in members if (suite, name) in options.selected]:
            with Race(options.threads, options.rounds, options.seconds) as race:
                table = _MEASURES[suite](race, _with_progress(suite, names), options)
            print(f"\n### {suite.capitalize()}\n\n{table}", flush=True)


def _models(race, names, options):
    times, shares, ours = [], {}, hero(options.contenders)
    for workload in map(catalogue.BY_NAME.get, names):
        limit = limits.Limit(workload)
        times.append((workload, seconds := race.run(workload, options.contenders, limit.sample)))
        shares[workload.name] = limit.share(seconds[ours]) if ours else ""
    if options.plot:
        chart = plot.bar_chart([each for each in times if each[0] in workloads.MODELS])
        options.plot.write_text(chart, encoding="utf-8")
    if not ours:
        return report.models_table(times)
    caption = (
        f"Speed-ups of {CONTENDERS[ours].title}, and its share of the measured FMA peak or memory bandwidth. "
        "Multiply-adds are counted the direct way, so Winograd's convolution can pass 100%."
    )
    return "\n\n".join([report.models_table(times), caption, report.speed_ups_table(times, workloads.MODELS, shares)])


def _kernels(race, names, options):
    peaks, times = [], []
    with race.anew(TENON_WINOGRAD="0") as direct:  # A share of the peak means little if multiplications are skipped.
        for kernel in map(catalogue.BY_NAME.get, names):
            times.append((kernel, direct.sample(kernel, options.contenders, lambda: peaks.extend(fma_peak.rates()))))
    return report.kernels_table(times, peaks)


def _overhead(race, names, options):
    costs = []
    for name in names:
        if name == "import":
            seconds = import_seconds({CONTENDERS[name].library for name in options.contenders}, options.rounds)
            costs.append(("import", seconds.get("tenon"), seconds.get("torch")))
        else:
            operation = catalogue.BY_NAME[name]
            seconds = race.run(operation, options.contenders)
            costs.append((operation.description, seconds.get("tenon-eager"), seconds.get("torch")))
    return f"Eager operations on 4x4 tensors that require grad, and the import.\n\n{report.overhead_table(costs)}"


def _operators(race, names, options):
    pair = ["tenon-eager", "torch"]
    times = [(operator, race.run(operator, pair)) for operator in map(catalogue.BY_NAME.get, names)]
    return report.operators_table([(each, seconds, race.peak_bytes(each, pair)) for each, seconds in times])


def _memory(race, names, options):
    pair, steps = [hero(options.contenders) or "tenon", "torch"], map(catalogue.BY_NAME.get, names)
    return report.memory_table([(step, *(race.footprint(step, name) for name in pair)) for step in steps])


_MEASURES = {
    "models": _models,
    "kernels": _kernels,
    "overhead": _overhead,
    "operators": _operators,
    "memory": _memory,
    "startup": startup.first_results,
    "stream": startup.streams,
    "scaling": scaling.tables,
    "ranks": ranks.tables,
    "precision": precision.table,
    "sparse": sparse.table,
    "loader": loading.table,
    "accuracy": accuracy.errors,
    "loading": checkpoints.table,
    "int8": int8.table,
}


def _with_progress(suite, names):
    with tqdm(names, desc=suite, leave=False, disable=None) as bar:
        for name in bar:
            bar.set_postfix_str(name)
            yield name


def _positive(kind):
    def positive_number(text):
        if not kind(text) > 0:
            raise ValueError(text)
        return kind(text)

    return positive_number


def _parse_arguments():
    listing = "; ".join(f"{suite}: {', '.join(names)}" for suite, names in SUITES.items())
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__, epilog=f"Suites. {listing}.")
    parser.add_argument(
        "workloads",
        nargs="*",
        help="suites, parts of workload names such as 'resnet' or 'train', or both as in 'memory:lstm' "
        "(default: models kernels overhead)",
    )
    parser.add_argument(
        "-c",
        "--contenders",
        type=lambda text: list(dict.fromkeys(text.split(","))),
        default=list(CONTENDERS),
        help=f"some of {','.join(CONTENDERS)} (default: all)",
    )
    parser.add_argument("-r", "--rounds", type=_positive(int), default=5, help="turns for each contender (default: 5)")
    parser.add_argument("-s", "--seconds", type=_positive(float), default=0.4, help="length of a turn (default: 0.4)")
    parser.add_argument(
        "-t",
        "--threads",
        type=_positive(int),
        default=tenon.get_num_threads(),
        help="threads for each contender (default: %(default)s)",
    )
    parser.add_argument("--plot", type=Path, metavar="FILE.svg", help="chart the models' speed-ups over the best peer")
    options = parser.parse_args()

    for name in options.contenders:
        if name not in CONTENDERS:
            parser.error(f"no contender is called {name!r}; there are {', '.join(CONTENDERS)}")
    options.selected = set()
    for word in options.workloads or ("models", "kernels", "overhead"):
        suite, _, part = f"{word}:".partition(":") if word in SUITES else word.rpartition(":")
        suites = [suite] if suite else _SEARCHED
        matches = [(each, name) for each in suites for name in SUITES.get(each, ()) if part in name]
        if not matches:
            parser.error(f"no suite or workload matches {word!r}; --help lists them")
        options.selected.update(matches)
    if options.plot and not any(suite == "models" for suite, _ in options.selected):
        parser.error("--plot charts the models, but none is selected")
    if options.plot and not options.plot.parent.is_dir():
        parser.error(f"--plot: there is no directory {options.plot.parent}")
    return options


if __name__ == "__main__":
    try:
        main()
    except RaceError as error:
        sys.exit(f"benchmark failed: {error}")
