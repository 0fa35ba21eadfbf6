"""Runs random programs on eager Tenon, compiled Tenon and an oracle, and shrinks those that differ.

The oracle is PyTorch where that is installed, and otherwise Tenon's NumPy references. `python -m tests.fuzz.hunt FIRST
LAST` tries a range of seeds, and prints each failing program so that it can be pasted into a test.
"""

import argparse
import collections
import contextlib
import importlib.util
import re
import sys
import warnings
from dataclasses import replace

import tenon
from tests.fuzz.isolation import isolated
from tests.fuzz.known import copies_elsewhere, explains_pytorchs_refusal, explains_tenons_refusal, was_examined
from tests.fuzz.mending import mended
from tests.fuzz.program import Difference
from tests.fuzz.writer import generate


def judge(program, oracle=None, dynamic=False, compiles=True):
    """Return how the runs agree, or raise a `Difference`."""
    try:
        expected = program.expected(oracle)
    except Exception as error:
        if not (explains_pytorchs_refusal(program, error) or (oracle and _runs_mended(program, oracle))):
            raise Difference(f"the oracle raises {error!r:.200} in\n{program}") from None
        return judge(program, None, dynamic, compiles) and "agree with the references, where PyTorch refuses"
    runs = {"eager": _observed("eager", lambda: program.eager)}
    if compiles:
        runs["compiled"] = _observed("compiled", lambda: program.observe(wrap=tenon.compile(dynamic=dynamic)))
    if not _difference(program, runs, expected):
        return "agree"
    difference = _difference_beyond_rounding(program, runs, expected, oracle)
    if not difference:
        return "agree within what the program makes of rounding"
    if oracle:
        with mended(oracle, used := set()), contextlib.suppress(RuntimeError):
            expected = program.expected(oracle)
            if used and not _difference_beyond_rounding(program, runs, expected, oracle):
                return "agree once PyTorch is mended"
        if copies_elsewhere(program, oracle):
            return judge(program, None, dynamic, compiles) and "agree with the references, where strides differ"
    raise difference


def _runs_mended(program, oracle):
    with mended(oracle, set()), contextlib.suppress(Exception):
        return bool(program.expected(oracle))
    return False


def _observed(name, observe):
    try:
        return observe()
    except Exception as error:
        raise Difference(f"{name}: {error!r}") from error


def _difference_beyond_rounding(program, runs, expected, oracle):
    for slack in program.slacks(expected, oracle):
        if not (difference := _difference(program, runs, expected, slack)):
            break
    return difference


def _difference(program, runs, expected, slack=None):
    for name, found in runs.items():
        try:
            program.compare(found, expected, slack)
        except Difference as difference:
            return Difference(f"{name}: {difference}")
    return None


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
        operands = [scope[name] for name in re.findall(r"\bx\d+\b", expression)]
        if not explains_tenons_refusal("\n".join([*program.lines[:count], expression]), reason, operands):
            before = replace(program, lines=program.lines[:count], results=expression)
            raise Difference(f"only Tenon refuses, with {reason!r:.200}, the result of\n{before!r}")
        if "_(" in expression:
            return  # It has written to its input.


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
        settings["compiles"] = str(first).startswith("compiled")
        smallest = shrink(program, lambda smaller: _failure(smaller, **settings))
        if oracle and was_examined(seed, smallest):
            if compiles and not settings["compiles"]:  # PyTorch differs from both runs, which must still agree.
                runs = {"compiled": program.observe(wrap=tenon.compile(dynamic=settings["dynamic"]))}
                if difference := _difference_beyond_rounding(program, runs, program.eager, None):
                    raise difference from None
            return "agree but for a difference that was examined"
        summary = str(_failure(smallest, **settings) or first).partition("\n")[0]
        raise Difference(f"{summary}\n{smallest!r}") from None


def _outcome(seed, oracle, compiles):
    try:
        return hunt(seed, oracle, compiles), None
    except Difference as difference:
        return "differ", str(difference)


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
    verdicts, seeds = collections.Counter(), range(options.first, options.last)
    for seed, verdict, report in isolated(lambda seed: _outcome(seed, oracle, not options.eager), seeds):
        verdicts[verdict] += 1
        if report:
            print(f"seed {seed}: {report}", flush=True)
    print(f"Against {'PyTorch' if oracle else 'the references'}:", *(f"{n} {text};" for text, n in verdicts.items()))
    return not all(verdict.startswith("agree") for verdict in verdicts)


if __name__ == "__main__":
    sys.exit(main())
