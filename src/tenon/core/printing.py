"""Writes a tensor as text, in PyTorch's layout: one notation and one width for all the elements shown."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenon.core import dtypes
from tenon.core.dtypes import Kind
from tenon.core.errors import ArgumentError
from tenon.core.state import Placeholder, needs_data
from tenon.core.tensor import Tensor

PRINTING = "printing reads a tensor's values"

_PREFIX = "tensor("


@dataclass
class _Options:
    precision: int = 4
    threshold: float = 1000
    edgeitems: int = 3
    linewidth: int = 80
    sci_mode: bool | None = None


_options = _Options()
_PROFILES = {"default": _Options(), "short": _Options(precision=2, edgeitems=2), "full": _Options(threshold=math.inf)}


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Set how tensors print: the decimals, the size above which only the edges show, and the width of a line.

    A `profile`, "default", "short" or "full", sets all four first.
    `sci_mode` turns scientific notation on or off, and None leaves that choice to the values.
    """
    if profile is not None:
        if profile not in _PROFILES:
            raise ArgumentError(f"profile must be 'default', 'short' or 'full', but got {profile!r}")
        vars(_options).update(vars(_PROFILES[profile]))
    given = {"precision": precision, "threshold": threshold, "edgeitems": edgeitems, "linewidth": linewidth}
    vars(_options).update({name: value for name, value in given.items() if value is not None}, sci_mode=sci_mode)


def describe(x: Tensor) -> str:
    """Return the `repr` of `x`."""
    shape, dtype = tuple(x.shape), x.dtype
    needs_data(PRINTING)
    if isinstance(x._data, Placeholder):
        body, notes = "...", [*["device='meta'"] * (x.device.type == "meta"), f"size={shape}"]
    elif x.numel() == 0:
        body, notes = "[]", [] if shape == (0,) else [f"size={shape}"]
    else:
        body, notes = _body(x._data, dtype._kind), []
    is_evident = dtype is dtypes.default_of(dtype._kind if body not in ("...", "[]") else Kind.FLOAT)
    if not is_evident:
        notes.append(f"dtype={dtype}")
    return describe_parts(x, body, notes)


def elements(x: Tensor, margin: int) -> str:
    """Return the elements of `x` in brackets, for text that starts in column `margin`."""
    return _body(x._array("printing"), x.dtype._kind, margin)


def describe_parts(x: Tensor, body: str, notes: list[str]) -> str:
    """Return a `repr` from its `body`, `notes`, and the history of `x`."""
    if x.grad_fn is not None:
        notes.append(f"grad_fn=<{x.grad_fn.name()}>")
    elif x.requires_grad:
        notes.append("requires_grad=True")
    return _annotated(body, notes)


def describe_as(values: Tensor, notes: Sequence[str]) -> str:
    """Return the `repr` of a tensor that stands for `values`, with these `notes` after them."""
    return _annotated(_body(values._array("printing"), values.dtype._kind) if values.numel() else "[]", notes)


def _annotated(body: str, notes: Sequence[str]) -> str:
    text = _PREFIX + body
    for note in notes:
        has_room = len(text.rpartition("\n")[2]) + len(note) + 4 <= _options.linewidth
        text += f", {note}" if has_room else f",\n{' ' * len(_PREFIX)}{note}"
    return text + ")"


def _body(array: np.ndarray, kind: Kind, margin: int = len(_PREFIX)) -> str:
    edge = _options.edgeitems
    is_cut = [array.size > _options.threshold and size > 2 * edge for size in array.shape]
    for axis in np.flatnonzero(is_cut):
        array = array.take([*range(edge), *range(-edge, 0)], axis)
    write, width = _writer(array, kind)

    def nest(part: np.ndarray, depth: int) -> str:
        if part.ndim == 0:
            return write(part.item())
        indent = margin + depth
        items = [nest(part[index, ...], depth + 1) for index in range(len(part))]
        if is_cut[depth]:
            items.insert(edge, " ..." if part.ndim == 1 else "...")
        if part.ndim == 1:
            count = max(1, (_options.linewidth - indent) // (width + 2))
            items = [", ".join(items[start : start + count]) for start in range(0, len(items), count)]
        return "[" + ("," + "\n" * max(part.ndim - 1, 1) + " " * (indent + 1)).join(items) + "]"

    return nest(array, 0)


def _writer(array: np.ndarray, kind: Kind) -> tuple[Callable[[Any], str], int]:
    """Return the function that writes one element of `array`, and the width that it pads to."""
    if kind is Kind.COMPLEX:
        (real, real_width), (imag, imag_width) = _writer(array.real, Kind.FLOAT), _writer(array.imag, Kind.FLOAT)

        def write_complex(number: complex) -> str:
            imaginary = imag(number.imag).lstrip()
            return f"{real(number.real)}{'' if imaginary.startswith('-') else '+'}{imaginary}j"

        return write_complex, real_width + imag_width + 1
    write: Callable[[Any], str] = str
    if kind is Kind.FLOAT:
        array = array.astype(np.float64)
        array = array[np.isfinite(array) & (array != 0)]
        write = _notation(np.abs(array))
    width = max((len(write(number)) for number in array.ravel().tolist()), default=1)
    return lambda number: write(number).rjust(width), width


def _notation(sizes: np.ndarray) -> Callable[[float], str]:
    """Choose how to write floats whose finite, nonzero magnitudes are `sizes`."""
    is_scientific = _options.sci_mode
    if is_scientific is None and sizes.size:
        least, most = float(sizes.min()), float(sizes.max())
        is_scientific = most / least > 1000 or most > 1e8 or least < 1e-4
    if is_scientific:
        return lambda number: f"{number:.{_options.precision}e}"
    if (sizes == np.ceil(sizes)).all():
        return lambda number: f"{number:#.0f}"
    return lambda number: f"{number:.{_options.precision}f}"
