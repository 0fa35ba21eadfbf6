import operator

from tests.ops.cases import INF, NAN, Case, Refusal, each_dtype, integers, mask, normal, scalar, uniform, values

BINARY = ["add", "sub", "mul", "div", "floor_divide", "remainder", "fmod", "pow", "atan2", "maximum", "minimum"]
SIGNS = {"add": "add", "sub": "sub", "mul": "mul", "div": "truediv", "floor_divide": "floordiv", "remainder": "mod"}
SIGNS |= {"pow": "pow"}


def sign(name):
    return lambda library, x, y: getattr(operator, name)(x, y)


CASES = [
    Case("Tensor.add", "the old order, scale first", normal(2), -0.5, normal(2)),
    Case("Tensor.addcmul", "the old order, scale first", normal(2), 0.5, normal(2), normal(2)),
    Case("addmm", "the old order, scales first", 0.5, normal(1, 1), 2, normal(1, 2), normal(2, 1)),
    Case("add", "alpha", normal(3), normal(3), alpha=-2.5),
    Case("add", "integer alpha", integers(3), integers(3), alpha=3),
    Case("add", "uint8 wraps", values(200, dtype="uint8"), 300),
    Case("add", "a 0-dim double does not widen", normal(2), scalar(1.0, "float64")),
    Case("add", "two numbers", 1, 2.5),
    Refusal("add", "float alpha with integers", integers(3), integers(3), alpha=0.5),
    Refusal("add", "a string", normal(2), "1"),
    Case("sub", "alpha", normal(3), 2.0, alpha=3),
    Refusal("sub", "a bool from a float", normal(3), mask(3)),
    Case("mul", "a scale beyond float16", values(0.001, dtype="float16").constant(), 1e5),
    Case("div", "trunc of floats", normal(4), uniform(4), rounding_mode="trunc"),
    Case("div", "floor of floats", normal(4), uniform(4), rounding_mode="floor"),
    Case("div", "trunc of integers", values(-7, 7, -7, 6), values(2, -2, -2, 2), rounding_mode="trunc"),
    Case("div", "floor of integers", values(-7, 7, -7, 6), values(2, -2, -2, 2), rounding_mode="floor"),
    Refusal("div", "unknown rounding", normal(2), 2, rounding_mode="up"),
    Refusal("div", "integers by zero", values(1), 0, rounding_mode="trunc"),
    Case("floor_divide", "just under a whole number", values(1.0, dtype="float64"), 0.1),
    Refusal("floor_divide", "integers by zero", values(1), values(0)),
    Case("remainder", "takes the divisor's sign", values(-7, 7), values(3, -3)),
    Case("fmod", "takes the dividend's sign", values(-7, 7), values(3, -3)),
    *(Case("pow", f"exponent {power}", uniform(3), power) for power in (0, 1, 2, 3, 4, 0.5, -0.5, -1, -2, 1.7)),
    Case("pow", "integers to a float", integers(3), 2.0),
    Case("pow", "a number to integers", 2, values(-1, 0, 3)),
    Case("pow", "zero base", values(0.0, 0.0), values(0.0, 2.0)).up_to_order(1, "the second is NaN by accident"),
    Refusal("pow", "integers to a negative power", integers(3), -1),
    Case("square", "ordinary", normal(3)),
    *each_dtype("square", (2,)),
    Case("maximum", "ties share the gradient", values(1.0, 2.0), values(1.0, 3.0)),
    Case("minimum", "ties share the gradient", values(1.0, 2.0), values(1.0, 3.0)),
    Refusal("maximum", "a number", normal(2), 0.0),
    Case("clamp", "on the bounds", values(-2.0, -1.0, 0.0, 1.0, 2.0, NAN), -1, 1),
    Case("clamp", "only min", values(-2.0, -1.0, 0.0, NAN), min=-1),
    Case("clamp", "only max", values(2.0, 1.0, 0.0, NAN), max=1),
    Case("clamp", "min above max", normal(3), 3, 2),
    Case("clamp", "tensor bounds", normal(3, 3), normal(3), normal(3, 1)),
    Case("clamp", "one tensor bound", normal(2, 3), normal(3)),
    Case("clamp", "a float bound promotes", integers(3), 1.5),
    Case("clamp", "a NaN bound", normal(2).constant(), NAN),
    *each_dtype("clamp", (3,), min=1, max=2),
    Refusal("clamp", "no bounds", normal(2)),
    Case("clamp_min", "ordinary", normal(4), 0.0),
    Case("clamp_max", "ordinary", normal(4), 0.0),
    Case("lerp", "near the start", normal(3), normal(3), 0.1),
    Case("lerp", "near the end", normal(3), normal(3), 0.9),
    Case("lerp", "tensor weight", normal(2, 2), normal(2), uniform(2, 1, low=0, high=1)),
    *each_dtype("lerp", (2,), (2,), weight=0.25),
    Refusal("lerp", "mixed dtypes", normal(2), normal(2, dtype="float64"), 0.5),
    Case("addcmul", "value", normal(2, 2), normal(2), normal(2, 1), value=0.3),
    *each_dtype("addcmul", (2,), (2,), (2,)),
    Case("addcdiv", "value", normal(2, 2), normal(2), uniform(2, 1), value=-0.3),
    *each_dtype("addcdiv", (2,), (2,), (2,)),
]
for name in BINARY:
    CASES += [
        Case(name, "broadcast", uniform(2, 1), uniform(3)),
        Case(name, "0-dim", uniform(), uniform()),
        Case(name, "empty", normal(0, 2), normal(2)),
        Case(name, "integers and floats", integers(2, low=1), uniform(2)),
        Case(name, "special values", values([NAN], [INF], [0.0]).constant(), values(1.0, -INF, 0.0).constant()),
        *each_dtype(name, (2,), (2,)),
        Refusal(name, "no broadcast", normal(2), normal(3)),
    ]
for name, word in SIGNS.items():
    CASES += [
        Case(name, "sign", uniform(2), uniform(2)).through(sign(word)),
        Case(name, "sign after a number", 3, uniform(2)).through(sign(word)),
        Case(name, "augmented sign", uniform(2), 1.5).through(sign(f"i{word}")),
        Refusal(name, "augmented sign would change dtype", integers(2, low=1), 1.5).through(sign(f"i{word}")),
    ]
CASES += [Case("lerp", "a 0-dim weight promotes integers", integers(3), integers(3), scalar(0.25).constant())]
CASES += [
    Case("lerp", "all 0-dim promote", *(scalar(0.5, dtype).constant() for dtype in ("float16", "float16", "float64")))
]
