"""The operators behind `GradScaler`."""

from tests.ops.cases import INF, NAN, Case, Refusal, integers, normal, scalar, values

ONE, MANY, UPDATE = (
    f"aten._amp_{name}_"
    for name in ("non_finite_check_and_unscale", "foreach_non_finite_check_and_unscale", "update_scale")
)
CLEAR, SET, QUARTER = (values(number).constant() for number in (0.0, 1.0, 0.25))


def as_a_list_of_one(torch, grad, found_inf, inv_scale):
    return torch._amp_foreach_non_finite_check_and_unscale_([grad], found_inf, inv_scale)


def unscale(note, grad, found_inf=CLEAR):
    return Case(ONE, note, grad.constant(), found_inf, QUARTER).like(as_a_list_of_one)


def update(note, scale, count, found_inf):
    return Case(UPDATE, note, values(scale).constant(), values(count, dtype="int32"), found_inf, 3.0, 0.1, 4)


CASES = [
    *(unscale(dtype, normal(2, 3, dtype=dtype)) for dtype in ("float16", "bfloat16", "float32", "float64")),
    unscale("an infinity", values(1.0, -INF, 2.0)),
    unscale("a NaN", values(NAN, 8.0, dtype="float16")),
    unscale("0-dim", scalar(INF)),
    unscale("empty", normal(0, 2)),
    unscale("an earlier fault stays", normal(3), SET),
    Case(MANY, "a fault in the first", [values(INF).constant(), normal(2, 2).constant()], CLEAR, QUARTER),
    Case(MANY, "none", [normal(3).constant(), normal(2, 2).constant()], scalar(0.0).constant(), QUARTER),
    Refusal(MANY, "two scales", [normal(3).constant()], CLEAR, normal(2).constant()),
    Refusal(MANY, "an integer flag", [normal(3).constant()], integers(1), QUARTER),
    update("counts", 8.0, 1, CLEAR),
    update("grows", 8.0, 3, CLEAR),
    update("shrinks", 8.0, 3, SET),
    update("never to infinity", 3e38, 3, CLEAR),
    Refusal(UPDATE, "an int64 count", QUARTER, integers(1), CLEAR, 2.0, 0.5, 4),
]
