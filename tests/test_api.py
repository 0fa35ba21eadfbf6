"""The API page lists the public names as they are."""

import importlib

import pytest

from scripts import api_reference


def test_the_page_is_current():
    page = api_reference.PAGE.read_text(encoding="utf-8")
    assert page == api_reference.render(), "run `python scripts/api_reference.py`"


@pytest.mark.parametrize("name", api_reference.MODULES)
def test_every_public_function_and_class_has_a_docstring(name):
    module = importlib.import_module(name)
    values = {name: getattr(module, name) for name in module.__all__}
    assert [name for name, value in values.items() if callable(value) and not value.__doc__] == []
