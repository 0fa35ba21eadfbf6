"""Shape strings: what they mean, and where their faults are."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tenon
from tenon.core.dims import symbol
from tenon.core.patterns import Several, ShapeSyntaxError, parse_shape

n, d = symbol("n"), symbol("d")


@pytest.mark.parametrize(
    ("text", "entries"),
    [
        ("", ()),
        (" n  3\td ", (n, 3, d)),
        ("2*d n//2 n+d n-1 n%4", (2 * d, n // 2, n + d, n - 1, n % 4)),
        ("n+2*d (n+2)*d n-d-1 n//2*2", (n + 2 * d, (n + 2) * d, n - d - 1, n // 2 * 2)),
        ("n + d (n -1) 2 * d", (n + d, n - 1, 2 * d)),
        ("n *batch d", (n, Several("batch"), d)),
        ("... _ d", (Several(""), None, d)),
    ],
)
def test_entries(text, entries):
    assert parse_shape(text) == entries


@pytest.mark.parametrize(
    ("text", "position", "cause"),
    [
        ("batch, n", 5, "separate dimensions with spaces"),
        ("n h/2", 3, "divide with //"),
        ("n 2d", 2, "found '2d'"),
        ("n d+", 4, "found the end"),
        ("n (d+1", 6, r"expected \)"),
        ("n d)", 3, "expected a space"),
        ("n -1", 2, "write _"),
        ("n 1-2", 2, "negative"),
        ("n//0", 3, "divide by 0"),
        ("n**2", 2, "found '\\*'"),
        ("*a *b", 3, "only one"),
        ("* n", 2, "right after"),
        ("1.5", 1, "found '.'"),
        ("exit(1)", 4, "expected a space"),
        ("(" * 500, 32, "too deep"),
    ],
)
@pytest.mark.parametrize("read", [tenon.spec, lambda text: tenon.Tensor[text]], ids=["spec", "annotation"])
def test_a_fault_has_its_position(read, text, position, cause):
    with pytest.raises(ValueError, match=f"at position {position}: .*{cause}") as caught:
        read(text)
    assert str(caught.value).splitlines()[-1] == f"  {' ' * position}^"


def test_a_shape_must_be_a_string():
    with pytest.raises(TypeError, match="must be a string"):
        tenon.spec((2, 3))


@given(st.text("nd012 +-*/%()._,²", max_size=12))
def test_any_text_is_refused_or_prints_as_what_it_means(text):
    try:
        entries = parse_shape(text)
    except ShapeSyntaxError as error:
        assert 0 <= error.position <= len(text)
    else:
        sizes = [entry for entry in entries if entry is not None and not isinstance(entry, Several)]
        assert list(parse_shape(" ".join(map(str, sizes)))) == sizes
