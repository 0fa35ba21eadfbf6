"""Python's protocols on tensors, `repr` among them."""

import operator

from tests.ops.cases import INF, NAN, Case, Data, integers, mask, normal, scalar, uniform, values


def python(function, note, *args):
    case = Case(function.__name__, note, *args).through(lambda library, *args: function(*args))
    return case.reading_values()


def printed(note, data):
    case = Case("repr", note, data.constant())
    return case.through(lambda library, x: repr(x).replace(f"{library.__name__}.", "lib.")).reading_values()


CASES = [
    python(bool, "one element", values([0.0])),
    python(bool, "NaN", scalar(NAN)),
    python(int, "truncates", values(-2.7).constant()),
    python(float, "of an integer", scalar(3)),
    python(operator.index, "one integer", values(3, dtype="int8")),
    python(format, "0-dim", scalar(3.14159), ".2f"),
    python(format, "0-dim with no spec", scalar(0.5), ""),
    python(operator.contains, "a number", values([1, 2], [3, 4]), 3),
    Case("len", "first dimension", normal(3, 2)).through(lambda library, x: len(x)),
    Case("iter", "rows", normal(2, 2)).through(lambda library, x: list(x)),
    Case("reversed", "rows", normal(3, 1)).through(lambda library, x: reversed(x)),
    Case("abs", "built-in", normal(2)).through(lambda library, x: abs(+x)),
    printed("floats", normal(2, 3)),
    printed("whole floats", values(1.0, -20.0, 0.0)),
    printed("special values", values(NAN, INF, -INF, 0.5)),
    printed("only special values", values(NAN, 0.0)),
    printed("a wide range", values(1e-3, 10.0)),
    printed("tiny", values(1e-5, 2e-5)),
    printed("huge", values(1e9, 2e9)),
    printed("0-dim", scalar(2.5)),
    printed("integers", integers(2, 2, low=-20, high=200)),
    printed("booleans", mask(3)),
    printed("complex", values(1 + 2j, -0.5 - 1j)),
    printed("another dtype", uniform(2, dtype="bfloat16")),
    printed("three dimensions", integers(2, 2, 2, dtype="uint8")),
    printed("a long row wraps", normal(20, dtype="float64")),
    printed("a large vector is cut", integers(2000)),
    printed("a large block is cut", Data(lambda random: random.randint(0, 9, (7, 2, 80)), "float32", (7, 2, 80))),
    printed("empty", normal(0)),
    printed("empty matrix of integers", integers(0, 3)),
]
