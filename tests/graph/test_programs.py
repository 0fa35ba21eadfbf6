"""Compiled programs against the NumPy references: random ones, and the smallest case of each fault that they found."""

import os

import pytest

from tests.graph.programs import Program, generate

SEEDS = range(1000 if os.environ.get("TENON_TEST_THOROUGH") else 25)

CASES = {
    "work done ahead is overwritten after a later step reads it": Program(
        ((5, 5), (5, 5)), ("a = x1.cumsum(0)", "b = x0 + a", "a[0] = 1"), "b, x0 @ a", held=1
    ),
    "16-bit floats and complex numbers are copied between layouts": Program(
        ((33, 35),), ("a, b = x0.half(), x0 * 1j", "a[1:] *= 2"), "a.T[::2], a.T.flatten(), b.T.flatten().imag"
    ),
    "arguments swap": Program(((5, 3), (5, 3)), ("a = x0.clone()", "x0.copy_(x1)", "x1.copy_(a)"), "a"),
    "an argument becomes its own transpose": Program(((33, 33),), ("x0.copy_(x0.T + x0)",), ""),
    "one value is written twice and returned": Program(
        ((5, 3), (5, 3)), ("a = x0 * x1", "x0.copy_(a)", "x1.copy_(a)"), "a, a + 0"
    ),
}


@pytest.mark.parametrize("seed", SEEDS)
def test_random_program(seed):
    program, expected = generate(seed)
    program.check(expected)


@pytest.mark.parametrize("name", CASES)
def test_program(name):
    CASES[name].check()
