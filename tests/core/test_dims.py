"""Symbolic sizes: whatever they claim must hold when numbers are put in place of the names."""

import math
import operator

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tenon.core.dims import Condition, collecting_conditions, evaluate, known, require, symbol
from tenon.core.errors import RangeError, ShapeError

n, m = symbol("n"), symbol("m")
SYMBOLS = {"n": n, "m": m}

_leaves = st.sampled_from(["n", "m"]) | st.integers(0, 6).map(str)
_divisors = st.sampled_from(["1", "2", "3", "4", "n", "m", "(2*n)", "(n+1)", "(n*m)"])
formulas = st.recursive(
    _leaves,
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*"), inner)
        | st.builds("({} {} {})".format, inner, st.sampled_from(["//", "%"]), _divisors)
    ),
    max_leaves=6,
)
numbers = st.fixed_dictionaries({"n": st.integers(1, 9), "m": st.integers(1, 9)})


def value(formula, names):
    return eval(str(formula), dict(names))


@settings(max_examples=400)
@given(formulas, numbers)
def test_the_normal_form_has_the_value_of_the_formula(formula, names):
    size = value(formula, SYMBOLS)
    assert value(size, names) == evaluate(size, names) == value(formula, names)


@settings(max_examples=400)
@given(formulas, st.sampled_from([operator.ge, operator.gt, operator.le, operator.lt]), formulas, numbers)
def test_a_decided_comparison_is_right_for_all_numbers(left, compare, right, names):
    verdict = compare(value(left, SYMBOLS), value(right, SYMBOLS))
    expected = compare(value(left, names), value(right, names))
    assert (value(verdict.text, names) if isinstance(verdict, Condition) else verdict) == expected
    assert not isinstance(verdict, Condition) or verdict.holds(names) == expected


@given(formulas, formulas)
def test_equal_sizes_hash_alike(left, right):
    a, b = value(left, SYMBOLS), value(right, SYMBOLS)
    assume(not isinstance(a, int))
    assert {a + b, a * b} == {b + a, b * a}


@pytest.mark.parametrize(
    ("formula", "simplest"),
    [
        ("n - n", "0"),
        ("(n + 2 - 3) // 1 + 1", "n"),
        ("12 * n * m // (4 * m)", "3 * n"),
        ("(2 * n + 1) // 2", "n"),
        ("6 * n % 3", "0"),
        ("(n + 1) * (n - 1)", "n * n - 1"),
        ("(n + 1) // (n + 1)", "1"),
        ("n // 2 // 2", "n // 4"),
        ("((n - 1) // 2 + 1 - 1) // 2 + 1", "(n + 3) // 4"),
        ("n // 2 + (n + 1) // 2", "n"),
        ("-(-n // 3)", "(n + 2) // 3"),
        ("(n + 1) * (m + 2) // (n + 1)", "m + 2"),
        ("n * m // (2 * m)", "n // 2"),
    ],
)
def test_shape_arithmetic_simplifies(formula, simplest):
    assert value(formula, SYMBOLS) == value(simplest, SYMBOLS)


def test_different_names_are_different_sizes():
    assert n != m
    assert n != 1


def test_only_what_always_holds_is_known():
    assert [known(statement) for statement in (n >= 1, n * m + n > 1, n >= 2, n < 1)] == [True, True, False, False]


def test_require_notes_what_it_cannot_decide_and_raises_what_is_false():
    with collecting_conditions() as conditions:
        for statement in (n >= 1, n >= 3, n >= 3):
            require(statement, lambda: "unused")
        with pytest.raises(RangeError, match="too small"):
            require(n < 1, lambda: "too small", RangeError)
    require(m >= 3, lambda: "unused")
    assert [condition.text for condition in conditions] == ["n >= 3"]


def test_a_name_cannot_stand_for_a_number_or_a_truth():
    with pytest.raises(ShapeError, match="the size n is symbolic"):
        range(n)
    with pytest.raises(ShapeError, match="cannot decide whether n >= m"):
        bool(n >= m)


def test_a_half_is_known_to_be_no_more_than_the_whole():
    assert all(map(known, (n // 2 <= n, (n + 1) // 2 >= 1, n * m >= n, n % 4 < 4, n % 4 >= 0)))


def test_a_size_as_a_float_is_nan_unless_it_is_rounded_at_once():
    assert all(map(math.isnan, (n**-0.5, math.sqrt(n), 1 / n, n / 2, n * 0.1, 2.0 + n)))
    assert (math.ceil(n / 2), math.floor(n * 1.5), n**2) == ((n + 1) // 2, 3 * n // 2, n * n)
