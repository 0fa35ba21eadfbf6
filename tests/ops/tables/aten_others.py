"""Each operator of `aten/others.py`, on the first accepted row that its public form has."""

import copy

import tenon
from tenon.aten.vocabulary import FAMILIES
from tests.ops.cases import Case, families, find, normal, table
from tests.ops.outcomes import is_accepted

NAMES = [name for name, family in FAMILIES.items() if family == "others"]
PUBLIC = {}
for family in families():
    for case in () if family.startswith(("aten_", "edges")) else table(family):
        if is_accepted(case) and case.custom is None and case.stand_in is None:
            PUBLIC.setdefault(find(tenon, case.name), case)


def as_aten(name):
    case = copy.copy(PUBLIC[find(tenon, name.replace("special_", "special."))])
    case.name, case.note = f"aten.{name}", "as its public form"
    return case


# These rows pass several arguments where ATen takes one list.
OWN = [
    *(Case(f"aten.atleast_{rank}d", "a vector", normal(2)) for rank in (1, 2, 3)),
    Case("aten.block_diag", "a list", [normal(2, 1), normal(2)]),
]
CASES = OWN + [as_aten(name) for name in NAMES if f"aten.{name}" not in {case.name for case in OWN}]
