"""What the subcommands print with: tables, sizes and progress bars."""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import Any

from tenon.core.errors import TenonError
from tenon.formats.source import printable


class UsageError(TenonError):
    """The command line asks for something that makes no sense."""


def print_table(rows: Sequence[Sequence[object]], numeric: Container[int] = ()) -> None:
    """Print `rows` in columns, the `numeric` ones aligned to the right. Control characters are shown as escapes."""
    texts = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 100) for column in zip(*texts, strict=True)]
    for row in texts:
        cells = ((cell.rjust if at in numeric else cell.ljust)(widths[at]) for at, cell in enumerate(row))
        print("  ".join(cells).rstrip())


def size_text(nbytes: float) -> str:
    """Return a number of bytes in the largest unit that suits it.

    >>> size_text(999), size_text(46_807_446)
    ('999 B', '46.8 MB')
    """
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if nbytes < 999.95 or unit == "TB":
            break
        nbytes /= 1000
    return f"{nbytes:.{int(unit != 'B')}f} {unit}"


def counted(count: int, noun: str) -> str:
    """Return "1 tensor" or "1,024 tensors"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def progress(label: str, total: int | None, unit: str = "B") -> Any:
    """Return a bar for a `with` block, which `update(count)` advances. It shows on a terminal, if the work lasts."""
    from tqdm import tqdm

    return tqdm(desc=label, total=total, unit=unit, unit_scale=unit == "B", delay=0.2, leave=False, disable=None)
