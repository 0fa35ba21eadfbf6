from tests.mx.cases import Case, normal

A, B = normal(2, 2, 3), normal(2, 3, 4)

CASES = [
    Case("dot", "matrices", normal(2, 3), normal(3, 4)).compiled(),
    Case("dot", "vectors", normal(3), normal(3, seed=1)),
    Case("dot", "matrix and vector", normal(2, 3), normal(3)),
    Case("dot", "vector and matrix", normal(3), normal(3, 2)),
    Case("dot", "more axes", A, normal(3, 2, 2)),
    Case("dot", "transposed", A, normal(3, 1, 2), transpose_a=True, transpose_b=True),
    Case("dot", "sizes clash", normal(2, 3), normal(2, 3)).refused(),
    Case("dot", "no broadcasting", normal(2, 1), normal(2, 3)).refused(),
    Case("batch_dot", "ordinary", A, B),
    Case("batch_dot", "transposed", B, A, transpose_a=True, transpose_b=True),
    Case("batch_dot", "two batch axes", A[None], B[None]),
    Case("batch_dot", "no broadcasting", A, B[:1]).refused(),
    Case("linalg.gemm2", "scaled", B, A, transpose_a=True, transpose_b=True, alpha=2),
    Case("linalg.gemm2", "rows first", normal(4, 2, 3), normal(3, 2, 2), axis=0),
    Case("linalg.gemm", "scaled", A, A, normal(2, 2, 2), transpose_b=True, alpha=0.5, beta=-2),
    Case("linalg.gemm", "no broadcasting", A, B, normal(2, 1, 4)).refused(),
    Case("linalg.syrk", "ordinary", A),
    Case("linalg.syrk", "transposed", A, transpose=True, alpha=3),
    Case("khatri_rao", "three", normal(2, 2), normal(3, 2), normal(1, 2)).differenced(),
    Case("contrib.div_sqrt_dim", "ordinary", A),
]
