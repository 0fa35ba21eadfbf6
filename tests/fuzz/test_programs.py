"""Compiled programs against the NumPy references: random ones, and the smallest case of each fault that they found."""

import os

import pytest

from tests.fuzz.hunt import hunt
from tests.fuzz.program import Program
from tests.fuzz.writer import integer_program

SEEDS = range(1000 if os.environ.get("TENON_TEST_THOROUGH") else 25)

CASES = {
    "work done ahead is overwritten after a later step reads it": Program(
        ((5, 5), (5, 5)), ("a = x1.cumsum(0)", "b = x0 + a", "a[0] = 1"), "b, x0 @ a", held=1
    ),
    "16-bit floats and complex numbers are copied between layouts": Program(
        ((33, 35),), ("a, b = x0.half(), x0 * 1j", "a[1:] *= 2"), "a.T[::2], a.T.flatten(), b.T.flatten().imag"
    ),
    "empty tensors among others": Program(
        ((0, 3), (3, 4)),
        ("a = x0 @ x1",),
        "a, x0.T @ a + 1, x0.sum(0) * x1[:, 0], tenon.cat([x0, x1.T])",
        tracked=(0, 1),
    ),
    "an epilogue after a depth that tasks share": Program(
        ((9, 20011), (20011, 5)), ("a = x0 @ x1 / 100", "b = (a + tenon.arange(5)).tanh()"), "a, b, b > 0", held=1
    ),
    "long sums that depend on each other": Program(
        ((70001, 3), (70001, 3)), ("a = x1.sum(0)", "b = x0.sum(0)"), "a, (x1 * b).sum(0), x1.amax(0)"
    ),
    "deeper than Python recurses": Program(
        ((3, 3),), ("for _ in range(400): x0 = x0[None][0] * 1.001 + 0.001",), "x0", tracked=(0,)
    ),
    "the gradients of slices that tile an axis, that overlap, and that leave a gap": Program(
        ((5, 9), (5, 9), (5, 9)),
        ("a, b, c = x0.split([2, 4, 3], 1)", "d = x1[:, :5].sin() * x1[:, 4:]", "e = x2[:, :4].sin() * x2[:, 5:]"),
        "c.sin(), a * 2, b * b, d, e",
        tracked=(0, 1, 2),
    ),
    "a product updates an argument in its own store": Program(
        ((70, 3), (3, 70), (70, 70)), ("x2.sub_(x0 @ x1 * 0.5)",), "x2 + 1"
    ),
    "a product updates one of its own factors": Program(
        ((70, 3), (70, 70)), ("x1.sub_(x0 @ x1[:3] * 0.1)", "x1.copy_(x1 @ x1 * 0.01)"), ""
    ),
    "one number takes the sign of a float64 and is rounded to float16": Program(
        ((1,),), ("a = x0.float()",), "a.tanh().half(), (a.abs() + 1).copysign(a).half()", tolerance=1e-3
    ),
    "arguments swap": Program(((5, 3), (5, 3)), ("a = x0.clone()", "x0.copy_(x1)", "x1.copy_(a)"), "a"),
    "an argument becomes its own transpose": Program(((17, 17),), ("x0.copy_(x0.T + x0)",), ""),
    "an argument loses its own first row": Program(((5, 40),), ("x0.copy_(x0 - x0[:1])",), ""),
    "one value is written twice and returned": Program(
        ((5, 3), (5, 3)), ("a = x0 * x1", "x0.copy_(a)", "x1.copy_(a)"), "a, a + 0"
    ),
}


@pytest.mark.filterwarnings("ignore")  # Some programs need their data, and so run eagerly.
@pytest.mark.parametrize("seed", range(4 * len(SEEDS)))
def test_random_program(seed):
    assert hunt(seed, oracle=None).startswith("agree")


@pytest.mark.parametrize("seed", SEEDS)
def test_random_integer_program(seed):
    integer_program(seed).check()


@pytest.mark.parametrize("name", CASES)
def test_program(name):
    CASES[name].check()
