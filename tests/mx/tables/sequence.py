from tests.mx.cases import Case, normal, values

X, LENGTHS = normal(3, 2, 2), values(2, 3)
USING = {"use_sequence_length": True}
PROJECTIONS, PAIRS = normal(2, 2, 12), normal(3, 2, 8)

CASES = [
    *(
        Case(name, "lengths", X, LENGTHS, **USING).constant(1).compiled()
        for name in ("SequenceLast", "SequenceReverse")
    ),
    Case("SequenceLast", "batch first", X, values(1, 2, 1, dtype="int32"), axis=1, **USING),
    Case("SequenceLast", "whole", X).differenced(),
    Case("SequenceReverse", "whole", X),
    Case("SequenceReverse", "batch first", X, axis=1).refused(),
    Case("SequenceMask", "lengths", X, values(0, 2), value=-2, **USING).constant(1),
    Case("SequenceMask", "batch first", normal(2, 3), values(1, 2), axis=1, **USING).constant(1),
    Case("SequenceMask", "whole", X),
    Case("SequenceMask", "too few lengths", X, values(1), **USING).refused(),
    Case("contrib.interleaved_matmul_selfatt_qk", "two heads", PROJECTIONS, heads=2),
    Case("contrib.interleaved_matmul_selfatt_valatt", "two heads", PROJECTIONS, normal(4, 2, 2), heads=2),
    Case("contrib.interleaved_matmul_encdec_qk", "two heads", normal(2, 2, 4), PAIRS, heads=2),
    Case("contrib.interleaved_matmul_encdec_valatt", "two heads", PAIRS, normal(4, 2, 3), heads=2),
]
