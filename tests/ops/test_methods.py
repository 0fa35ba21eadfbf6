import tenon
from scripts import generate_methods
from tenon.ops.registry import OPERATORS


def test_the_typed_methods_are_current():
    assert generate_methods.TARGET.read_text() == generate_methods.render(), "run scripts/generate_methods.py"


def test_an_exported_operator_brings_its_aliases():
    for operator in OPERATORS.values():
        if getattr(tenon, operator.name, None) is operator.function:
            assert {operator.name, *operator.aliases} <= set(tenon.__all__)
            assert all(getattr(tenon, alias) is operator.function for alias in operator.aliases)
