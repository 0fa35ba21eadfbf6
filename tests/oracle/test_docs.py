"""The examples of the manual that need PyTorch. `make oracle` runs them."""

import shutil

import pytest

from tests.docs.pages import PAGES, ROOT, blocks_of, follow


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(block.needs_torch for block in blocks_of(page))], ids=lambda page: page.name
)
def test_a_page_does_what_it_shows(page, tmp_path):
    follow(page, tmp_path, "--torch")


def test_an_operator_is_added_as_contributing_says(tmp_path):
    for folder in ("src", "scripts", "tests", "docs"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    follow(ROOT / "docs/contributing.md", tmp_path)
    assert "squareplus" in (tmp_path / "docs/api.md").read_text(encoding="utf-8")
