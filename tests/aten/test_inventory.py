"""Every operator in `inventory.tsv` is in `tenon.aten` in each of its forms, and has rows in the operator tables."""

import csv
from pathlib import Path

import pytest

import tenon
from tenon import aten
from tests.ops import outcomes
from tests.ops.cases import Data, families, table
from tests.ops.outcomes import assert_same, expected, is_accepted

with (Path(__file__).parent / "inventory.tsv").open(encoding="utf-8") as file:
    INVENTORY = list(csv.DictReader(file, delimiter="\t"))

CASES = [case for family in families() for case in table(family) if case.name.startswith("aten.") and is_accepted(case)]
TESTED = {case.name.removeprefix("aten.") for case in CASES} | {"save"}  # That one in `tests/formats`.


def in_place_name(name):
    return f"__i{name[2:]}" if name.endswith("__") else f"{name}_"


def having(form):
    """Return each plain row that has this form too, with it."""
    names = {case: form(case.name.removeprefix("aten.")) for case in CASES if case.custom is None}
    return [pytest.param(case, getattr(aten, name), id=str(case)) for case, name in names.items() if name in vars(aten)]


@pytest.mark.parametrize("row", INVENTORY, ids=lambda row: f"{row['family']}-{row['name']}")
def test_a_row_has_its_forms_and_a_case(row):
    name, forms = row["name"], row["forms"].split(",")
    spellings = {"plain": name, "inplace": in_place_name(name), "out": f"{name}_out"}
    assert {spellings[form] for form in forms} <= set(aten.__all__)
    assert name in aten.__all__ or forms == ["inplace"]
    assert TESTED & set(spellings.values())


def test_every_other_name_has_a_case():
    derived = {form for name in TESTED for form in (name, in_place_name(name), f"{name}_out")}
    assert sorted(set(aten.__all__) - derived) == []


@pytest.mark.parametrize(("case", "write"), having(lambda name: f"{name}_out"))
def test_out_form(case, write):
    wanted = expected(case)["results"]
    args, kwargs = case.arguments(tenon, *case.inputs(tenon))
    targets = [tenon.ones(0, dtype=getattr(tenon, dtype)) for dtype, _, _ in wanted]
    result = write(*args, **kwargs, out=targets[0] if len(targets) == 1 else targets)
    assert list(map(id, outcomes.leaves(tenon, result))) == list(map(id, targets))
    assert_same(outcomes.results(tenon, case, targets), wanted, case.slack)


def fits_its_input(case):
    first = case.args[0] if case.args and case.name != "aten.normal" else None  # `normal_` takes other arguments.
    return isinstance(first, Data) and expected(case)["results"][0][:2] == [first.dtype, list(first.shape)]


@pytest.mark.parametrize(("case", "write"), [each for each in having(in_place_name) if fits_its_input(each.values[0])])
def test_in_place_form(case, write):
    (target, *args), kwargs = case.arguments(tenon, *case.inputs(tenon))
    assert write(target, *args, **kwargs) is target
    assert_same(outcomes.results(tenon, case, target), expected(case)["results"], case.slack)
