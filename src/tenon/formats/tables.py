"""Tables in text: CSV files of numbers, LibSVM files, and MXNet's image lists and record indexes.

They are read as people save them. A byte-order mark, any line ending, blank lines, comments, a header and any usual
separator change nothing. What is ambiguous, such as a decimal comma, is refused by its line.
"""

from __future__ import annotations

import codecs
import contextlib
import csv
import os
import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from tenon.core.errors import ArgumentError
from tenon.formats.signatures import HEAD_SIZE, identify

FilePath: TypeAlias = str | os.PathLike[str]

_SEPARATORS = "\t;|,"
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d|\.\d|(nan|inf|infinity)$)", re.IGNORECASE)
_MISSING = {"na", "n/a", "#n/a", "null", "none", "?", "-"}


def read_numbers(path: FilePath, width: int, dtype: Any) -> np.ndarray:
    """Return a file that has `width` numbers on each line, as a matrix."""
    table = _Table(path)
    with contextlib.suppress(ValueError):
        matrix = np.loadtxt(table.lines.values(), dtype, delimiter=table.separator, comments=None, ndmin=2)
        if matrix.shape[1] == width:
            return matrix
    rows = []
    for line, fields in table.rows():
        if len(fields) != width:
            raise table.refusal(line, f"it has {len(fields)} values, but {width} are needed")
        rows.append([table.parse(line, field, float) for field in fields])
    return np.array(rows).astype(dtype)


def read_image_list(path: FilePath) -> dict[int, tuple[np.ndarray, str]]:
    """Return the labels and the image's path for each number in a `.lst` file, whose lines hold those three."""
    table, entries = _Table(path), {}
    for line, fields in table.rows():
        if len(fields) < 3 or _is_float(fields[-1]):
            raise table.refusal(line, "it needs a number, at least one label and then a path")
        number = table.parse(line, fields[0], _whole)
        if number in entries:
            raise table.refusal(line, f"the number {number} is there twice")
        entries[number] = np.array([table.parse(line, x, float) for x in fields[1:-1]], np.float32), fields[-1]
    return entries


def read_index(path: FilePath, key_type: Callable[[str], Any] = int) -> dict[Any, int]:
    """Return the offset for each key in an `.idx` file."""
    table, offsets = _Table(path), {}
    for line, fields in table.rows():
        if len(fields) != 2:
            raise table.refusal(line, f"it needs a key and an offset, but has {len(fields)} values")
        key = table.parse(line, fields[0], _whole if key_type is int else key_type)
        offsets[key] = table.parse(line, fields[1], _whole)
    return offsets


def read_libsvm(path: FilePath, width: int) -> tuple[np.ndarray, ...]:
    """Return the labels, and the CSR edges, columns and values, of lines such as `1 0:0.5 7:2`. A `qid:` is skipped."""
    table = _Table(path)
    labels, edges, columns, values = array("d"), array("q", [0]), array("q"), array("d")
    for line, text in table.lines.items():
        label, *pairs = text.partition("#")[0].split() or [""]
        del pairs[: bool(pairs) and pairs[0].startswith("qid:")]
        if not label:
            continue
        if ":" in label:
            raise table.refusal(line, f"it must start with a label, but starts with {label!r}")
        labels.append(table.parse(line, label, float))
        found, _, texts = zip(*(pair.partition(":") for pair in pairs), strict=True) if pairs else ((), (), ())
        if "" in texts:
            raise table.refusal(line, f"{pairs[texts.index('')]!r} is not of the form column:value")
        own = table.parse_all(line, found, int)
        if own and not 0 <= min(own) <= max(own) < width:
            wrong = max(own) if max(own) >= width else min(own)
            raise table.refusal(line, f"the column {wrong} is out of range: there are {width}, counted from 0")
        if len(set(own)) < len(own):
            raise table.refusal(line, f"the column {Counter(own).most_common(1)[0][0]} is there twice")
        columns.extend(own)
        values.extend(table.parse_all(line, texts, float))
        edges.append(len(columns))
    return tuple(map(np.asarray, (labels, edges, columns, values)))


class _Table:
    """The lines of a file that hold data, by their numbers."""

    def __init__(self, path: FilePath) -> None:
        self.path, content = os.fspath(path), Path(path).read_bytes()
        is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = content.decode("utf-16", "replace") if is_wide else content.decode("utf-8-sig", "surrogateescape")
        if "\0" in text[:HEAD_SIZE] or text.startswith(("version https://git-lfs", "<")):
            raise ArgumentError(f"{self.path} is not a table in text: it is {identify(content)}")
        numbered = enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1)
        self.lines = {n: line for n, line in numbered if line.strip(f'{_SEPARATORS} "\x1a') and line[:2] != "# "}
        for number, line in list(self.lines.items()):
            if any(_NUMBER.match(x := word.strip('" ')) or x.lower() in _MISSING for word in _leading_words(line)):
                break
            del self.lines[number]  # A title or a header.
        if not self.lines:
            raise ArgumentError(f"{self.path} holds no rows of data")
        first = next(iter(self.lines.values()))
        self.separator = next((mark for mark in _SEPARATORS if mark in first), None)

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        for number, line in self.lines.items():
            if self.separator and '"' not in line:
                fields = line.split(self.separator)
            else:
                reader = csv.reader([line.strip()], delimiter=self.separator or " ", skipinitialspace=True)
                fields = self.parse(number, reader, next)
            while fields and not fields[-1].strip():
                fields.pop()
            yield number, [field.strip() for field in fields]

    def parse(self, line: int, field: Any, convert: Callable[[Any], Any]) -> Any:
        try:
            return convert(field)
        except csv.Error as error:
            raise self.refusal(line, str(error)) from None
        except ValueError:
            hint = "; write it with a decimal point and no thousands separator" if "," in field else ""
            raise self.refusal(line, f"{field!r} is not a {'whole ' * (convert is _whole)}number{hint}") from None

    def parse_all(self, line: int, fields: Sequence[str], convert: Callable[[str], Any]) -> list[Any]:
        try:
            return list(map(convert, fields))
        except ValueError:
            return [self.parse(line, field, _whole if convert is int else convert) for field in fields]

    def refusal(self, line: int, cause: str) -> ArgumentError:
        return ArgumentError(f"{self.path}, line {line}: {cause}")


def _leading_words(line: str) -> list[str]:
    """Return the fields of a line. Spaces separate them only if that gives a number first, or a key and a number."""
    words = re.split(f"[{_SEPARATORS}]", line)
    return words if len(words) > 1 else line.split()[: 2 if len(line.split()) == 2 else 1]


def _whole(field: str) -> int:
    return int(field.removesuffix(".0"))


def _is_float(field: str) -> bool:
    return re.fullmatch(r"[-+]?\d+\.\d+", field) is not None
