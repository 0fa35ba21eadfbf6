import operator

from tests.ops.cases import INF, NAN, Case, Refusal, each_dtype, integers, mask, normal, scalar, values

ORDERINGS = ["eq", "ne", "lt", "le", "gt", "ge"]
BITS = {"bitwise_and": "and_", "bitwise_or": "or_", "bitwise_xor": "xor"}
BITS |= {"bitwise_left_shift": "lshift", "bitwise_right_shift": "rshift"}
SPECIAL = values(NAN, INF, -INF, 0.0, 1.0)


def sign(name):
    return lambda library, *operands: getattr(operator, name)(*operands)


CASES = [
    Case("eq", "a number wraps", values(1, dtype="uint8"), 257),
    Case("logical_not", "special values", SPECIAL),
    *each_dtype("logical_not", (3,)),
    *each_dtype("bitwise_not", (3,)),
    Case("bitwise_not", "sign", mask(3)).through(sign("invert")),
    Case("bitwise_left_shift", "by the whole width", values(1), 64),
    Case("bitwise_right_shift", "keeps the sign", values(-8, 8), values(1, 70)),
    Case("isinf", "one part of a complex number", values(complex(1, INF), complex(NAN, 0), 1j)),
    Case("isclose", "special values", SPECIAL, values([NAN], [INF], [1.000001])),
    Case("isclose", "equal NaN", SPECIAL, SPECIAL, equal_nan=True),
    Case("isclose", "tolerances", values(1.0, 10.0, 0.0), values(1.2, 10.5, 0.01), rtol=0.1, atol=0.02),
    *each_dtype("isclose", (3,), (3,)),
    Refusal("isclose", "mixed dtypes", normal(2), integers(2)),
    Refusal("isclose", "negative tolerance", normal(2), normal(2), rtol=-1.0),
    Case("allclose", "close", values(1.0, 2.0), values(1.000001, 2.0)).reading_values(),
    Case("allclose", "not close", values(1.0, 2.0), values(1.0, 2.1)).reading_values(),
    Case("equal", "across dtypes", values(1, 2), values(1.0, 2.0)).reading_values(),
    Case("equal", "NaN", SPECIAL, SPECIAL).reading_values(),
    Case("equal", "no broadcasting", values(1, 1), values(1)),
    Case("where", "broadcast", mask(2, 3), normal(3), normal(2, 1)).through(lambda lib, *args: lib.where(*args)),
    Case("where", "method", normal(3), mask(3), 0.0).through(lambda lib, x, *args: x.where(*args)),
    Case("where", "promotes", mask(3), integers(3), normal(3, dtype="float16")),
    Case("where", "two numbers", mask(3), 1, -INF),
    Case("where", "condition alone", mask(2, 3)).through(lambda lib, x: lib.where(x)).reading_values(),
    Refusal("where", "float condition", normal(2), normal(2), normal(2)),
    Case("masked_fill", "minus infinity", normal(2, 3), mask(3), -INF),
    Case("masked_fill", "tensor value", normal(2, 3), mask(2, 3), scalar(2.0)),
    Case("masked_fill", "mask is larger", normal(3), mask(2, 3), 1.0),
    Case("masked_fill", "a float into integers", integers(3), values(True, False, True), 2.7),
    Refusal("masked_fill", "integer mask", normal(2), integers(2), 0.0),
    Refusal("masked_fill", "overflow", normal(2, dtype="float16"), mask(2), -1e9),
    Refusal("masked_fill", "vector value", normal(2), mask(2), normal(2)),
]
for name in ORDERINGS:
    CASES += [
        Case(name, "special values", SPECIAL, values([NAN], [0.0], [INF])),
        Case(name, "a number", integers(4, high=4), 1.5),
        Case(name, "sign after a number", 2, integers(4, high=4)).through(sign(name)),
        Case(name, "empty", normal(0), scalar(1.0)),
        *each_dtype(name, (3,), (3,)),
    ]
for name in ("logical_and", "logical_or", "logical_xor"):
    CASES += [Case(name, "mixed dtypes", SPECIAL, values([0], [2])), *each_dtype(name, (3,), (3,))]
for name, word in BITS.items():
    CASES += [
        Case(name, "sign", integers(3), integers(3)).through(sign(word)),
        Case(name, "sign after a number", 6, integers(3)).through(sign(word)),
        Case(name, "augmented sign", integers(3), 2).through(sign(f"i{word.rstrip('_')}")),
        *each_dtype(name, (3,), (3,)),
    ]
for name in ("isnan", "isinf", "isfinite"):
    CASES += [Case(name, "special values", SPECIAL), Case(name, "0-dim", scalar(NAN)), *each_dtype(name, (2,))]
