from tests.mx.cases import Case, integers, normal, values

X = values(-300, -3, -1, -0.5, 0, 0.5, 1.5, 2.5, 2, 100, 300)

CASES = [
    case.forward_only()
    for kind in ("uint8", "int8")
    for case in (
        Case("contrib.quantize", f"{kind}, ties and clipping", X, values(0), values(255), out_type=kind),
        Case("contrib.quantize", f"{kind}, a lopsided range", X, values(-127), values(3), out_type=kind),
        Case(
            "contrib.quantize", f"{kind}, a matrix", normal(4, 9), values(-1.7), values(2.3), out_type=kind
        ).compiled(),
        Case("contrib.dequantize", kind, integers(0, 128, 2, 5, dtype=kind), values(-3), values(2)).compiled(),
    )
] + [
    Case("contrib.quantize", "uint8 by default", normal(5), values(0), values(1)).forward_only(),
    Case("contrib.quantize", "two minima", normal(5), values(0, 0), values(1)).refused(),
    Case("contrib.quantize", "to floats", normal(5), values(0), values(1), out_type="float32").refused(),
    Case("contrib.dequantize", "floats", normal(5), values(0), values(1)).refused(),
]
