"""The public names are gathered, typed, listed and documented as they are."""

import pytest

import tenon
from scripts import api_reference, generate


def test_the_generated_files_are_current():
    files = generate.gathered() | generate.described()
    stale = [path for path, text in files.items() if (generate.ROOT / path).read_text(encoding="utf-8") != text]
    assert stale == [], "run `python -m scripts.generate`"


@pytest.mark.parametrize("module", api_reference.public_modules(), ids=lambda module: module.__name__)
def test_every_public_function_and_class_has_a_docstring(module):
    values = {name: getattr(module, name) for name in module.__all__}
    assert [name for name, value in values.items() if callable(value) and not value.__doc__] == []


def test_a_function_brings_its_in_place_form():
    x = tenon.tensor([-1.0, 2.0])
    assert tenon.relu_(x) is x
    assert x.tolist() == [0.0, 2.0]
    assert not hasattr(tenon, "sum_")
