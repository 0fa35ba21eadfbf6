"""Reads shape strings such as "*batch n 2*d". They are parsed, never evaluated.

shape   = { "*" name | "..." | "_" | sum }
sum     = product { ("+" | "-") product }
product = atom { ("*" | "//" | "%") atom }
atom    = name | integer | "(" sum ")"
"""

from __future__ import annotations

import functools
import operator
import re
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from tenon.core.dims import Dim, known, symbol
from tenon.core.errors import ArgumentTypeError, ShapeError

_TOKEN = re.compile(r"\w+|//|\.\.\.|\S")
_SUMS = {"+": operator.add, "-": operator.sub}
_PRODUCTS = {"*": operator.mul, "//": operator.floordiv, "%": operator.mod}
_HINTS = {",": "separate dimensions with spaces", "/": "divide with //", "-": "name the size, or write _ for any"}
_DEEPEST, _MOST_DIGITS = 32, 19


class ShapeSyntaxError(ShapeError, ValueError):
    """A shape string is malformed at `position`, counted from 0."""

    position: int


@dataclass(frozen=True)
class Several:
    """Any number of dimensions: `*name`, or `...` with no name."""

    name: str


class _Token(NamedTuple):
    text: str
    position: int


def parse_shape(text: str) -> tuple[Any, ...]:
    """Return an entry for each dimension: a size, None for `_`, or (at most once) `Several`."""
    if not isinstance(text, str):
        raise ArgumentTypeError(f'a shape must be a string such as "batch n d", but got {type(text).__name__}')
    return _parsed(text)


@functools.lru_cache(maxsize=1024)
def _parsed(text: str) -> tuple[Any, ...]:
    return _Parser(text).shape()


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = [_Token("", len(text)), *[_Token(m[0], m.start()) for m in _TOKEN.finditer(text)][::-1]]
        self._depth = 0

    @property
    def _next(self) -> _Token:
        return self._tokens[-1]

    def shape(self) -> tuple[Any, ...]:
        entries: list[Any] = []
        while (first := self._next).text:
            entry = self._entry()
            if isinstance(entry, Several) and any(isinstance(earlier, Several) for earlier in entries):
                self._refuse(first, "only one entry may stand for several dimensions")
            if self._next.text and not self._is_space(self._next.position - 1):
                self._unexpected(self._next, "a space")
            entries.append(entry)
        return tuple(entries)

    def _entry(self) -> Any:
        first = self._next
        if first.text in ("_", "..."):
            return None if self._tokens.pop().text == "_" else Several("")
        if first.text == "*":
            self._tokens.pop()
            if not self._next.text.isidentifier() or self._is_space(first.position + 1):
                self._refuse(self._next, "expected a name right after *")
            return Several("" if (name := self._tokens.pop().text) == "_" else name)
        size = self._sum()
        if known(size < 0):
            self._refuse(first, "a size cannot be negative")
        return size

    def _sum(self) -> Dim:
        size = self._product()
        while self._next.text in _SUMS and self._is_infix():
            size = _SUMS[self._tokens.pop().text](size, self._product())
        return size

    def _product(self) -> Dim:
        size = self._atom()
        while self._next.text in _PRODUCTS and self._is_infix():
            combine, operand = _PRODUCTS[self._tokens.pop().text], self._next
            try:
                size = combine(size, self._atom())
            except ZeroDivisionError:
                self._refuse(operand, "cannot divide by 0")
        return size

    def _atom(self) -> Dim:
        token = self._tokens.pop()
        if token.text.isdecimal() and len(token.text) <= _MOST_DIGITS:
            return int(token.text)
        if token.text.isidentifier() and token.text != "_":
            return symbol(token.text)
        if token.text != "(":
            self._unexpected(token, "a name, a number or (")
        if self._depth == _DEEPEST:
            self._refuse(token, "the parentheses are nested too deep")
        self._depth += 1
        size = self._sum()
        self._depth -= 1
        if self._next.text != ")":
            self._unexpected(self._next, ")")
        self._tokens.pop()
        return size

    def _is_infix(self) -> bool:
        """In "a *b" and "a -1" the sign starts another entry."""
        text, position = self._next
        return self._depth > 0 or not self._is_space(position - 1) or self._is_space(position + len(text))

    def _is_space(self, position: int) -> bool:
        return position == len(self._text) or self._text[position].isspace()

    def _unexpected(self, token: _Token, wanted: str) -> NoReturn:
        hint = f"; {_HINTS[token.text]}" if token.text in _HINTS else ""
        self._refuse(token, f"expected {wanted}, but found {repr(token.text) if token.text else 'the end'}{hint}")

    def _refuse(self, token: _Token, cause: str) -> NoReturn:
        error = ShapeSyntaxError(
            f"bad shape {self._text!r} at position {token.position}: {cause}\n  {self._text}\n  {' ' * token.position}^"
        )
        error.position = token.position
        raise error from None
