from numpy import nan

from tests.mx.cases import Case, normal, uniform, values

SMOOTH = ("mod", "power", "maximum", "minimum", "hypot")
TESTS = "equal not_equal greater greater_equal lesser lesser_equal logical_and logical_or logical_xor"
SCALARS = "plus minus rminus mul div rdiv mod rmod power rpower maximum minimum hypot"
X, Y, COLUMN = uniform(0.5, 3, 2, 3), uniform(0.5, 3, 2, 3, seed=1), uniform(0.5, 3, 2, 1, 1)
LEFT, RIGHT = values(0, 1, 2, 0, nan), values(0, 2, 1, 3, 1)
SIGNED, DIVISORS = values(7, -7, 7, -7, dtype="int32"), values(2, 2, -2, -2, dtype="int32")

CASES = [
    *(Case(f"elemwise_{name}", "ordinary", X, Y) for name in ("add", "sub", "mul", "div")),
    *(Case(f"_internal._{name}", "ordinary", X, Y) for name in SMOOTH),
    *(Case(f"broadcast_{name}", "both stretch", X, COLUMN) for name in ("add", "sub", "mul", "div", *SMOOTH)),
    *(Case(f"_internal._{name}_scalar", "ordinary", X, scalar=1.7) for name in SCALARS.split()),
    *(Case(f"_internal._{name}", "ordinary", LEFT, RIGHT) for name in TESTS.split()),
    *(Case(f"broadcast_{name}", "ordinary", LEFT, values([0], [1])) for name in TESTS.split()),
    *(Case(f"_internal._{name}_scalar", "ordinary", LEFT, scalar=1) for name in TESTS.split()),
    *(Case(f"broadcast_{name}", "integers", SIGNED, DIVISORS) for name in ("div", "mod", "power", "greater")),
    *(Case(f"_internal._{name}_scalar", "the number is cast", SIGNED, scalar=2.5) for name in ("mul", "div", "plus")),
    *(Case(f"_internal._{name}", "ties go left", values(1, 2), values(1, 3)) for name in ("maximum", "minimum")),
    Case("_internal._maximum_scalar", "a tie", values(1, 2), scalar=1),
    Case("broadcast_maximum", "nan", values(nan, 1), values(1, nan)).forward_only(),
    Case("broadcast_mod", "by zero and negative", values(5, -5, 5), values(0, 3, -3)).forward_only(),
    Case("_internal._power_scalar", "square", normal(3), scalar=2),
    Case("_internal._grad_add", "ordinary", X, Y).forward_only(),
    Case("elemwise_add", "does not broadcast", X, normal(1, 3)).refused(),
    Case("broadcast_add", "does not promote", X, normal(2, 3, dtype="float64")).refused(),
    Case("broadcast_add", "shapes clash", X, normal(2)).refused(),
    Case("broadcast_to", "zero keeps", normal(2, 1), shape=(0, 3)),
    Case("broadcast_to", "cannot stretch 2", normal(2, 1), shape=(4, 3)).refused(),
    Case("broadcast_axis", "two", normal(1, 2, 1), axis=(0, 2), size=(2, 3)),
    Case("broadcast_like", "whole", normal(1, 3), X),
    Case("broadcast_like", "axes", normal(1, 2), X, lhs_axes=(0,), rhs_axes=(1,)),
]
