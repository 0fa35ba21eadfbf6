"""Every example in the README and the manual runs, and prints what its page shows."""

import re

import pytest

from tests.docs.pages import PAGES, blocks_of, follow

# tests/oracle/test_docs.py has the examples that need PyTorch, the walk through contributing.md among them.
WITH_EXAMPLES = [
    page
    for page in PAGES
    if page.name != "contributing.md" and any(block.language in ("python", "console") for block in blocks_of(page))
]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_a_page_does_what_it_shows(page, tmp_path):
    follow(page, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_example_is_in_a_block_that_does_not_run(page):
    for block in blocks_of(page):
        assert block.language in ("python", "console", "sh", "text")
        if block.language in ("sh", "text"):
            assert not re.search(r"^(\$ |tenon \w+ )", block.code, re.MULTILINE), f"line {block.line}"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```python\nprint(1 + 1)\n```\n\n```text\n3\n```\n", "but printed\n2"),
        ("```python\n1 / 0\n```\n", "ZeroDivisionError"),
        ("```console\n$ python -c 'raise SystemExit(3)'\n```\n", "ended with status 3"),
    ],
)
def test_a_wrong_page_fails(text, complaint, tmp_path):
    (page := tmp_path / "page.md").write_text(text)
    with pytest.raises(AssertionError, match=complaint):
        follow(page, tmp_path)
