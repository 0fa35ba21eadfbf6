"""A ledger's replay gives what plain numbers would, or nothing."""

import dataclasses
import functools
import math
import operator
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tenon.algebra.substitution import Substitution
from tenon.algebra.varying import Ledger, Varying, current, fixed, larger, reading, size_rule

STEPS = [
    *(operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, operator.truediv, min, max, larger),
    lambda a, b: a if a == b else -b,
    lambda a, b: math.ceil(a / 3) + abs(b),
    lambda a, b: (a * b + 2 * a) // a,
    lambda a, b: (a // 2 + 1) // 3 - b % 4,
    lambda a, b: int(a) * b,
    lambda a, b: a or b,
]
PROGRAMS = st.lists(st.tuples(st.sampled_from(STEPS), st.integers(0, 20), st.integers(0, 20)), max_size=6)
INPUTS = st.tuples(st.integers(-3, 9), st.integers(-3, 9))


def run(program, inputs):
    values = [*inputs, 0, 1, 6]
    try:
        for step, left, right in program:
            values.append(step(values[left % len(values)], values[right % len(values)]))
    except ZeroDivisionError:
        return None
    return values


@settings(max_examples=400)
@given(PROGRAMS, INPUTS, INPUTS)
def test_a_replay_agrees_with_plain_arithmetic(program, first, second):
    ledger = Ledger(first)
    results = run(program, ledger.inputs)
    assert (results is None) == (run(program, first) is None)
    if results is not None:
        assert repr(reading(ledger.replay(first))(results)) == repr(run(program, first))
        if (values := ledger.replay(second)) is not None:
            assert repr(reading(values)(results)) == repr(run(program, second))


def test_only_a_branch_narrows_the_inputs():
    ledger = Ledger([10])
    (n,) = ledger.inputs
    half = larger(n // 2, 3) if n > 4 else None
    assert [values and reading(values)(half) for values in map(ledger.replay, ([4], [5], [100]))] == [None, 3, 50]


@pytest.mark.parametrize(
    "use", [range, float, str, np.asarray, np.zeros, math.sqrt, lambda n: n in {3, 4}, lambda n: [0] * n, fixed]
)
def test_what_needs_the_value_keeps_it(use):
    ledger = Ledger([3])
    assert repr(use(ledger.inputs[0])) == repr(use(3))
    assert ledger.replay([3]) is not None
    assert ledger.replay([4]) is None


@pytest.mark.parametrize("use", [operator.mul, lambda x, n: n / x, np.add, lambda x, n: np.where(x > 0, x, n)])
@pytest.mark.parametrize("x", [np.float32(2), np.ones(2, np.float32)])
def test_numpy_takes_it_for_a_python_number(use, x):
    ledger = Ledger([3])
    assert repr(use(x, ledger.inputs[0])) == repr(use(x, 3))
    assert ledger.replay([4]) is None


def test_sizes_that_are_always_equal_are_one():
    height, width = Ledger([5, 7]).inputs
    assert (height + 2 - 3) // 1 + 1 is height
    assert height * 8 * width is width * height * 8
    assert type(height * width * 8 // (width * height)) is int


def test_a_rule_may_branch_and_give_several_numbers():
    split = size_rule(lambda n: divmod(n, 8) if n > 20 else (0, n))
    ledger = Ledger([3])
    parts = split(*ledger.inputs)
    assert reading(ledger.replay([43]))(parts) == (5, 3)


def test_a_replay_onto_another_ledger_carries_its_conditions():
    first, second = Ledger([10]), Ledger([20])
    assert first.inputs[0] > 4
    doubled = first.inputs[0] * 2
    first.close()
    doubled = reading(first.replay(second.inputs))(doubled)
    assert (current(doubled), reading(second.replay([7]))(doubled), second.replay([4])) == (40, 14, None)


def test_a_closed_ledger_refuses_arithmetic():
    ledger = Ledger([3])
    ledger.close()
    with pytest.raises(RuntimeError, match="after the recording"):
        range(ledger.inputs[0])


def test_a_substitution_copies_only_what_holds_a_number_and_keeps_sharing():
    class Pair(NamedTuple):
        left: object
        right: object

    @dataclasses.dataclass(eq=False)
    class Box:
        content: object

    (n,) = Ledger([3]).inputs
    empty, full = Box([1]), Box({"size": slice(n)})
    pair, same, call = Substitution(Varying, current)([Pair(full, full), empty, functools.partial(pow, n, exp=n)])
    assert pair.left is pair.right is not full
    assert (type(pair.left.content["size"].stop), same, call()) == (int, empty, 27)
