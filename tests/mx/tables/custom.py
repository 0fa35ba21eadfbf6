import sys

from tests.mx.cases import Case, normal, values
from tests.mx.custom_operators import register_all

register_all(sys.modules.get("mxnet") or __import__("tenon.mx").mx)

X, PRODUCT = normal(2, 3), {"op_type": "scaled_product", "factor": 1.5}

CASES = [
    Case("Custom", "training", X, normal(3), values(4), **PRODUCT).training().constant(2).compiled(),
    Case("Custom", "inference", X, normal(3), values(4), **PRODUCT).forward_only(),
    Case("Custom", "a weight that infer_shape rules out", X, normal(2), values(4), **PRODUCT).refused(),
    Case("Custom", "not registered", X, op_type="absent").refused(),
]
