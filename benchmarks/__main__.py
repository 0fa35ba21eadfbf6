"""Race Tenon against PyTorch and ONNX Runtime, in float32, and print the results as Markdown.

Each contender has a process of its own, and they take turns. The run fails if their results do not agree.
"""

import argparse
import sys

from tqdm import tqdm

import tenon
from benchmarks import catalogue, report, workloads
from benchmarks.contenders import CONTENDERS
from benchmarks.race import Race, RaceError, import_seconds

SUITES = {suite: [workload.name for workload in members] for suite, members in catalogue.SUITES.items()}
SUITES["overhead"].append("import")


def main():
    """Run what the command line selects."""
    options = _parse_arguments()
    print(report.hardware(options.threads), flush=True)
    tenon.set_num_threads(options.threads)
    with Race(options.threads, options.rounds, options.seconds) as race:
        for suite, measure in zip(SUITES, (_models, _kernels, _overhead, _operators), strict=True):
            names = [name for name in SUITES[suite] if name in options.selected]
            if names:
                table = measure(race, _with_progress(suite, names), options)
                print(f"\n### {suite.capitalize()}\n\n{table}", flush=True)


def _models(race, names, options):
    chosen = map(catalogue.BY_NAME.get, names)
    times = [(workload, race.run(workload, options.contenders)) for workload in chosen]
    return report.models_table(times, averaged=workloads.MODELS)


def _kernels(race, names, options):
    from benchmarks import fma_peak

    peaks, times = [], []
    for kernel in map(catalogue.BY_NAME.get, names):
        times.append((kernel, race.sample(kernel, options.contenders, lambda: peaks.extend(fma_peak.rates()))))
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
        help="suites, or parts of workload names such as 'resnet' or 'train' (default: all but operators)",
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
    options = parser.parse_args()

    for name in options.contenders:
        if name not in CONTENDERS:
            parser.error(f"no contender is called {name!r}; there are {', '.join(CONTENDERS)}")
    options.selected = set()
    for word in options.workloads or ("models", "kernels", "overhead"):
        matches = SUITES.get(word) or [name for names in SUITES.values() for name in names if word in name]
        if not matches:
            parser.error(f"no suite or workload matches {word!r}; --help lists them")
        options.selected.update(matches)
    return options


if __name__ == "__main__":
    try:
        main()
    except RaceError as error:
        sys.exit(f"benchmark failed: {error}")
