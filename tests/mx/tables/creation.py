import numpy as np

from tests.mx.cases import Case, normal

CASES = [
    Case("zeros", "ordinary", shape=(2, 3), dtype="int32"),
    Case("ones", "one size", shape=3),
    Case("full", "ordinary", shape=(2,), val=2.5, dtype="float64"),
    Case("arange", "repeats", start=1, stop=4, step=1.25, repeat=2),
    Case("arange", "up to start", start=3, dtype="int32"),
    Case("arange", "downwards", start=3, stop=0, step=-1),
    Case("arange", "no step", start=0, stop=3, step=0).refused(),
    Case("linspace", "with the end", start=1, stop=2, num=3),
    Case("linspace", "without the end", start=1, stop=2, num=4, endpoint=False),
    Case("eye", "above", N=2, M=4, k=1),
    Case("eye", "below", N=3, k=-1),
    Case("zeros_like", "ordinary", normal(2, 2)),
    Case("ones_like", "ordinary", normal(2, dtype="float16")),
    Case("_internal._set_value", "ordinary", src=2, shape=(2,)).defined_by(lambda: np.float32([2, 2])),
    Case("contrib.arange_like", "the whole shape", normal(2, 3), start=1, step=0.5).forward_only(),
    Case("contrib.arange_like", "an axis, repeated", normal(2, 4), axis=-1, repeat=2).forward_only(),
    Case("reset_arrays", "two", normal(2), normal(1, 3), num_arrays=2).forward_only().only("nd"),
]
