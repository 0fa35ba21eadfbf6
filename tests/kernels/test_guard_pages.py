"""Every family of kernels between guard pages, with each axis at each size around a vector, a tile or a block.

`make guard-pages` takes every turn on every target, and `make test` a few. A stray access kills the process, so each
call is printed before it runs: `--capture=no` shows the last.
"""

import ast
import os
import random
from pathlib import Path

import pytest

import tenon
from tenon.codegen.target import TARGETS, runnable_with
from tenon.kernels.program import Program
from tenon.prims.base import Native
from tests.kernels.families import FAMILIES, fullest_scratch
from tests.kernels.harness import check_kernel, lower

IS_THOROUGH = bool(os.environ.get("TENON_TEST_THOROUGH"))

# The lanes of a vector, the heights and widths of tiles, and attention's blocks.
EDGES = sorted({size + step for size in (2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128) for step in (-1, 0, 1)})
# One kernel serves all of these, so there can be more.
EVERY_SIZE = sorted({*range(1, 64), *EDGES})


class Turn:
    """One set of choices for a family. Over as many turns as it has options, each choice takes every one of them."""

    def __init__(self, number, target, specialise):
        self.number, self.target, self.specialise, self._choices = number, target, specialise, 0

    def pick(self, options):
        self._choices += 1
        cycle, position = divmod(self.number, len(options))
        return random.Random(f"{self._choices} {cycle}").sample(options, len(options))[position]

    def size(self):
        return self.pick(EDGES if self.specialise else EVERY_SIZE)

    def edge(self):
        """Return a size that becomes part of the code, even of a kernel for any size."""
        return self.pick(EDGES) if self.specialise else self.pick((5, 16, 33))

    def check(self, primitive, *arrays, **options):
        print(self.number, primitive, *(f"{x.dtype}{x.shape}/{x.strides}" for x in arrays), flush=True)
        check_kernel(primitive, arrays, self.target, self.specialise, **options)


def sweeps():
    for position, (family, extensions) in enumerate(FAMILIES.items()):
        targets = runnable_with(*extensions)
        for specialise in (True, False):
            turns = range(len(EDGES if specialise else EVERY_SIZE))
            for target in targets if IS_THOROUGH else [targets[(position + specialise) % len(targets)]]:
                name = f"{family.__name__}-{target}-{'exact sizes' if specialise else 'any size'}"
                yield pytest.param(family, target, specialise, turns if IS_THOROUGH else [position], id=name)


@pytest.fixture(autouse=True)
def _one_thread():
    """Only this thread's scratch memory has guards."""
    count = tenon.get_num_threads()
    tenon.set_num_threads(1)
    yield
    tenon.set_num_threads(count)


@pytest.mark.parametrize(("family", "target", "specialise", "turns"), list(sweeps()))
def test_kernels_stay_inside_their_memory(family, target, specialise, turns):
    for number in turns:
        family(Turn(number, target, specialise))


@pytest.mark.parametrize("target", runnable_with()[: None if IS_THOROUGH else 1], ids=str)
def test_the_largest_tasks_fit_in_their_scratch_memory(target):
    fullest_scratch(Turn(0, target, specialise=True))


def test_each_choice_takes_every_option_and_choices_mix():
    turns = [Turn(number, None, specialise=True) for number in range(len(EDGES))]
    rows, columns = ([turn.size() for turn in turns] for _ in range(2))
    assert sorted(rows) == sorted(columns) == EDGES
    assert len({(turn.pick("ab"), turn.pick("ab")) for turn in turns}) == 4


def kernels_in_the_source():
    """Yield each function that is handed to `launch` by name, or that is named as a task."""
    root = Path(tenon.__file__).parent
    for path in root.rglob("*.py"):
        if ".launch(" in (source := path.read_text()):
            nodes = list(ast.walk(ast.parse(source)))
            calls = (node for node in nodes if isinstance(node, ast.Call))
            launched = {ast.unparse(call.args[0]) for call in calls if getattr(call.func, "attr", "") == "launch"}
            for node in nodes:
                if isinstance(node, ast.FunctionDef) and (node.name in launched or node.name.endswith("_task")):
                    yield ".".join([*path.relative_to(root.parent).with_suffix("").parts, node.name])


def lowerings_of(kind):
    """Return the methods by which `kind` and its subclasses in Tenon append kernels."""
    own = {getattr(kind, name, None) for name in ("lower", "lower_into")} if kind.__module__.startswith("tenon") else ()
    return set(own).union(*map(lowerings_of, kind.__subclasses__())) - {None}


def test_no_kernel_and_no_lowering_escapes_the_sweep(monkeypatch):
    launched, kinds = set(), set()

    class Listing(Turn):
        def check(self, primitive, *arrays, steady=(), **options):
            kinds.update([type(primitive), type(getattr(primitive, "product", None))])
            lower(primitive, arrays, self.target, self.specialise, steady)

    monkeypatch.setattr(Program, "launch", lambda program, emit, *arguments, **traits: launched.add(emit))
    for family in FAMILIES:
        for number in range(3):
            family(Listing(number, TARGETS["avx2"], specialise=True))
    assert {f"{emit.__module__}.{emit.__name__}" for emit in launched} == set(kernels_in_the_source())
    used = {getattr(kind, name, None) for kind in kinds for name in ("lower", "lower_into")}
    assert {method.__qualname__ for method in lowerings_of(Native) - used} == {"Native.lower", "Producer.lower_into"}
