"""Runs random programs on eager Tenon, compiled Tenon and an oracle, and shrinks those that differ.

The oracle is PyTorch where that is installed, and otherwise Tenon's NumPy references. `python -m tests.fuzz.hunt FIRST
LAST` tries a range of seeds, and prints each failing program so that it can be pasted into a test.
"""

import argparse
import collections
import contextlib
import importlib.util
import sys
import warnings
from dataclasses import replace

import tenon
from tests.fuzz.known import is_known_difference
from tests.fuzz.program import Difference
from tests.fuzz.writer import generate


def judge(program, oracle=None, dynamic=False, compiles=True):
    """Return how the runs agree, or raise a `Difference`."""
    try:
        expected = program.expected(oracle)
    except Exception as error:
        if not is_known_difference(program, error):
            raise Difference(f"the oracle raises {error!r:.200} in\n{program}") from None
        return judge(program, None, dynamic, compiles) and "agree with the references, where PyTorch refuses"
    verdict, slack = "agree", None
    for name, wrap in [("eager", lambda f: f), ("compiled", tenon.compile(dynamic=dynamic))][: 1 + compiles]:
        try:
            found = program.observe(wrap=wrap)
            with contextlib.suppress(Difference):
                program.compare(found, expected)
                continue
            slack = slack or program.sensitivity(expected, oracle)
            program.compare(found, expected, slack)
        except Exception as error:
            raise Difference(f"{name}: {error if isinstance(error, Difference) else repr(error)}") from error
        verdict = "agree within what the program makes of rounding"
    return verdict


def check_refusals(program, refusals, oracle):
    """Raise if `oracle` accepts an expression that Tenon refused. Each follows so many lines of `program`."""
    scope, done = program.scope(oracle), 0
    for count, expression, reason in refusals:
        try:
            exec("\n".join(program.lines[done:count]), scope)
        except Exception:
            return
        done = count
        try:
            eval(expression, scope)
        except Exception:
            continue
        if not is_known_difference(expression, reason):
            before = replace(program, lines=program.lines[:count], results=expression)
            raise Difference(f"only Tenon refuses, with {reason!r:.200}, the result of\n{before!r}")
        return  # It may have written to its input.


def shrink(program, fails):
    """Return `program` less every line and result that the failure does not need."""
    while smaller := next(filter(fails, _simplifications(program)), None):
        program = smaller
    return program


def _simplifications(program):
    results = program.results.replace("tenon.is_tensor, ", "tenon.is_tensor,").split(", ")
    for n in range(len(results) if program.results else 0):
        yield replace(program, results=", ".join(results[:n] + results[n + 1 :]))
    for n, line in enumerate(program.lines):
        if n + 1 < len(program.lines) and line.startswith("x"):
            yield replace(program, lines=program.lines[: n + 1], results=line.partition(" ")[0])
    for n in reversed(range(len(program.lines))):
        yield replace(program, lines=program.lines[:n] + program.lines[n + 1 :])
    if program.tracked:
        yield replace(program, tracked=())


def _failure(program, **settings):
    try:
        program.expected()
    except Exception:
        return None  # No longer a valid program.
    try:
        judge(program, **settings)
    except Difference as difference:
        return difference
    return None


def hunt(seed, oracle, compiles=True):
    """Return the verdict on the program of `seed`, or raise with the smallest program that still fails."""
    program, refusals = generate(seed)
    settings = {"oracle": oracle, "dynamic": seed % 4 == 3, "compiles": compiles}
    if oracle:
        check_refusals(program, refusals, oracle)
    try:
        return judge(program, **settings)
    except Difference as first:
        program = shrink(program, lambda smaller: _failure(smaller, **settings))
        summary = str(_failure(program, **settings) or first).partition("\n")[0]
        raise Difference(f"{summary}\n{program!r}") from None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int)
    parser.add_argument("--eager", action="store_true", help="leave the compiler out, which is much quicker")
    options = parser.parse_args()
    oracle = importlib.util.find_spec("torch") and importlib.import_module("torch")
    for library in filter(None, (tenon, oracle)):
        library.set_num_threads(1)
    warnings.simplefilter("ignore")
    verdicts = collections.Counter()
    for seed in range(options.first, options.last):
        print(seed, end="\r", file=sys.stderr, flush=True)  # The last one names the program that crashed.
        try:
            verdicts[hunt(seed, oracle, not options.eager)] += 1
        except Difference as difference:
            verdicts["differ"] += 1
            print(f"seed {seed}: {difference}", flush=True)
    print(f"Against {'PyTorch' if oracle else 'the references'}:", *(f"{n} {text};" for text, n in verdicts.items()))
    return bool(verdicts["differ"])


if __name__ == "__main__":
    sys.exit(main())
