from tests.ops.cases import Case, normal

CASES = [Case("aten.add", "alpha", normal(2, 3), normal(3), alpha=2)]
