"""Every operator of the inventory exists for arrays and for symbols, and has a row in a table."""

import csv
import functools
import json
from pathlib import Path

import pytest

import tenon.mx as mx
from tenon.mx.registry import all_operators
from tests.mx.cases import cases_of, families

with (Path(__file__).parent / "inventory.tsv").open() as file:
    ROWS = list(csv.DictReader(file, delimiter="\t"))
SPARSE = json.loads((Path(__file__).parent / "scenarios" / "sparse.json").read_text())["inventory"]
"""The sparse rows are called on every storage type by a scenario."""


def operator_at(path):
    """Return the operator that `mx.nd.<path>` runs, or None for a function written over operators."""
    space, _, name = path.rpartition(".")
    return all_operators().get(name if space in ("", "_internal", "op") else f"_{space}_{name}")


@functools.cache
def covered():
    return {operator_at(case.path) for family in families() for case in cases_of(family) if not case.is_refused}


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row['family']}-{row['name']}")
def test_a_row_exists_and_has_a_case(row):
    path = row["access"].removeprefix("nd.") or f"_internal.{row['name']}"
    assert row["name"] in all_operators(), "it is missing"
    for module in (mx.nd, mx.sym):
        assert callable(functools.reduce(getattr, path.split("."), module))
    operator = all_operators()[row["name"]]
    assert operator is all_operators()[row["alias_of"] or row["name"]]
    assert row["name"] in SPARSE if row["family"] == "sparse" else operator in covered(), "it has no case"
