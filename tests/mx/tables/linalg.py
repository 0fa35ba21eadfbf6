from itertools import product

import numpy as np

from tests.mx.cases import Case, normal, values

ANY = normal(2, 3, 3, dtype="float64")
DEFINITE = ANY @ ANY.transpose(0, 2, 1) + np.eye(3)
FACTOR = np.linalg.cholesky(DEFINITE)
FLAGS = [dict(zip(("transpose", "rightside", "lower"), each)) for each in product((False, True), repeat=3)]  # noqa: B905

CASES = [
    Case("linalg.potrf", "a batch", DEFINITE),
    Case("linalg.potrf", "float32", DEFINITE[0].astype("float32")),
    Case("linalg.potrf", "not definite", values([1, 2], [2, 1])).refused(),
    Case("linalg.potri", "a batch", FACTOR),
    *(
        Case(f"linalg.{name}", str(flags), DEFINITE, ANY, alpha=2, **flags)
        for name in ("trmm", "trsm")
        for flags in FLAGS
    ),
    Case("linalg.trsm", "no broadcasting", FACTOR, ANY[:1]).refused(),
    Case("linalg.gelqf", "wide", normal(2, 2, 3, dtype="float64")).compiled(),
    Case("linalg.gelqf", "tall", normal(3, 2)).refused(),
    Case("linalg.syevd", "a batch", DEFINITE).compiled(),
    Case("linalg.inverse", "a batch", ANY),
    Case("linalg.inverse", "singular", values([1, 2], [2, 4])).refused(),
    Case("linalg.det", "a batch", ANY),
    Case("linalg.det", "one", ANY[0]),
    Case("linalg.slogdet", "a batch", ANY).differenced(),
    Case("linalg.sumlogdiag", "a batch", FACTOR),
    Case("linalg.sumlogdiag", "one", FACTOR[0]),
    Case("linalg.extractdiag", "below", ANY, offset=-1),
    Case("linalg.extractdiag", "not square", normal(2, 3)).refused(),
    Case("linalg.makediag", "above", normal(2, 2), offset=1),
    Case("linalg.extracttrian", "lower", ANY),
    Case("linalg.extracttrian", "upper", ANY, lower=False),
    Case("linalg.extracttrian", "the offset chooses the side", ANY, offset=1).compiled(),
    Case("linalg.maketrian", "upper", normal(2, 3), lower=False),
    Case("linalg.maketrian", "below", normal(3), offset=-1),
    Case("linalg.maketrian", "no triangle", normal(4)).refused(),
]
