from tests.ops.cases import INF, NAN, Case, Refusal, integers, mask, normal, scalar, uniform, values
from tests.ops.old_torch import old

OF_ONE = (
    "abs neg sign ceil floor round trunc frac reciprocal sqrt rsqrt exp expm1 log log10 log1p log2 logit "
    "sin cos tan asin acos atan sinh cosh erf erfc erfinv lgamma digamma"
)
OF_TWO = (
    "add sub subtract mul multiply div divide true_divide floor_divide remainder fmod pow float_power copysign "
    "clamp_max clamp_min eq ne not_equal lt less le less_equal gt greater ge greater_equal"
)
OF_BITS = "bitwise_and bitwise_or bitwise_xor __and__ __or__ __xor__ __lshift__ __rshift__"

CASES = [
    *(Case(f"aten.{name}", "ordinary", uniform(3, low=0.1, high=0.9)) for name in OF_ONE.split()),
    *(Case(f"aten.{name}", "tensors", uniform(2, 2), uniform(2)) for name in OF_TWO.split()),
    *(Case(f"aten.{name}", "a number", uniform(2), 1.25) for name in OF_TWO.split()),
    *(Case(f"aten.{name}", "tensors", integers(2, 2), integers(2, high=4)) for name in OF_BITS.split()),
    *(Case(f"aten.{name}", "a number", integers(2, dtype="int8"), 3) for name in OF_BITS.split()),
    Case("aten.add", "alpha", normal(2, 3), normal(3), alpha=2),
    Case("aten.add", "alpha by position", normal(2), 1.5, 2),
    Case("aten.sub", "alpha by position", normal(2), 1.5, 2),
    Case("aten.subtract", "alpha by position", normal(2), 1.5, 2),
    Case("aten.div", "rounding", values(-7, 7), values(2, 2), rounding_mode="trunc"),
    Case("aten.round", "decimals", normal(3), decimals=1),
    Case("aten.logit", "eps", values(0.0, 0.4).constant(), 0.1),
    Case("aten.atan2", "ordinary", normal(3), normal(3)),
    Case("aten.addcdiv", "value", normal(2), normal(2), uniform(2), value=0.5),
    Case("aten.addcmul", "value", normal(2), normal(2), normal(2), value=0.5),
    Case("aten.lerp", "a number", normal(2), normal(2), 0.7),
    Case("aten.lerp", "a tensor", normal(2), normal(2), normal(2)),
    Case("aten.pow", "a number first", 2.0, normal(2)),
    Case("aten.float_power_", "float64", uniform(2, dtype="float64"), 2.5),
    Refusal("aten.float_power_", "float32", uniform(2), 2.5),
    Case("aten.clamp", "numbers", normal(4), -0.5, 0.5),
    Case("aten.clip", "a tensor above", normal(4), None, normal(4)),
    Case("aten.nan_to_num", "replacements", values(NAN, INF, -INF, 1.0), 1.0, None, -2.0),
    Case("aten.isclose", "tolerances", values(1.0, 2.0, NAN), values(1.05, 2.5, NAN), 0.1, 0.0, True),
    Case("aten.where", "broadcasts", mask(2, 1), normal(3), scalar(1.0)),
    Case("aten._s_where", "ordinary", mask(4), normal(4).constant(), normal(4).constant()).like(
        old("1.8.1", "_s_where")
    ),
    Case("aten._test_serialization_subcmul", "alpha", normal(3), normal(3), 0.5),
    Case("aten.mvlgamma", "two dimensions", uniform(2, low=1), 2),
    Case("aten.polygamma", "the order comes first", 2, uniform(2)),
    Case("aten.polygamma_", "the order comes last", uniform(2).constant(), 2),
]
