"""`assert_close`, with PyTorch's default tolerances."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np

from tenon.core import dtypes
from tenon.core.errors import ArgumentError, ArgumentTypeError
from tenon.core.tensor import Tensor, from_array
from tenon.sparse.entries import sample
from tenon.sparse.stored import is_sparse, stored

_TOLERANCES = {
    dtypes.float16: (1e-3, 1e-5),
    dtypes.bfloat16: (1.6e-2, 1e-5),
    **dict.fromkeys((dtypes.float32, dtypes.complex64), (1.3e-6, 1e-5)),
    **dict.fromkeys((dtypes.float64, dtypes.complex128), (1e-7, 1e-7)),
}
_NUMBERS = (Number, np.generic)


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raise `AssertionError` unless `|actual - expected| <= atol + rtol * |expected|` everywhere.

    The two are tensors, arrays, numbers, or sequences or dicts of those. The default tolerances follow from the dtype,
    and integers must be equal. `msg` replaces the message, or is a function of it. All tensors have the same device,
    so that check cannot fail. Sparse tensors are compared wherever either has an entry.
    """
    if (rtol is None) != (atol is None):
        raise ArgumentError("assert_close: give both rtol and atol, or neither")
    try:
        for path, found, wanted in _pairs(actual, expected, ""):
            x, y = _as_tensors(found, wanted, allow_subclasses)
            aspects = {"shapes": (tuple(x.shape), tuple(y.shape))}
            if check_dtype and not isinstance(found, _NUMBERS):
                aspects["dtypes"] = x.dtype, y.dtype  # type: ignore[assignment]
            if x.is_quantized or y.is_quantized:
                aspects["schemes"] = tuple(each.is_quantized and each.qscheme() for each in (x, y))  # type: ignore[assignment]
                x, y = x.dequantize(), y.dequantize()
            if check_layout:
                aspects["layouts"] = x.layout, y.layout
            if check_stride and not (is_sparse(x) or is_sparse(y)):
                aspects["strides"] = x.stride(), y.stride()
            for aspect, (own, other) in aspects.items():
                if own != other:
                    raise AssertionError(f"The {aspect}{path} do not match: {own} != {other}.")
            if is_sparse(x) or is_sparse(y):
                x, y = _elements(x.detach(), y.detach())
            defaults = map(max, *(_TOLERANCES.get(each.dtype, (0.0, 0.0)) for each in (x, y)))
            _compare(
                x, y, *(defaults if rtol is None or atol is None else (rtol, atol)), equal_nan=equal_nan, path=path
            )
    except AssertionError as error:
        raise AssertionError(str(error) if msg is None else msg(str(error)) if callable(msg) else msg) from None


def _pairs(actual: Any, expected: Any, path: str) -> Iterator[tuple[str, Any, Any]]:
    keys: Any
    if isinstance(actual, Mapping) and isinstance(expected, Mapping):
        if actual.keys() != expected.keys():
            raise AssertionError(f"The keys{path} do not match: only one has {actual.keys() ^ expected.keys()}.")
        keys = actual.keys()
    elif all(isinstance(each, Sequence) and not isinstance(each, str) for each in (actual, expected)):
        if len(actual) != len(expected):
            raise AssertionError(f"The lengths{path} do not match: {len(actual)} != {len(expected)}.")
        keys = range(len(actual))
    else:
        if actual is not None and expected is not None:
            yield path, actual, expected
        elif actual is not expected:
            raise AssertionError(f"Only one of the values{path} is None.")
        return
    for key in keys:
        yield from _pairs(actual[key], expected[key], f"{path or ' at '}[{key!r}]")


def _as_tensors(actual: Any, expected: Any, allow_subclasses: bool) -> list[Tensor]:
    pair = actual, expected
    is_alike = any(all(isinstance(each, kind) for each in pair) for kind in (Tensor, np.ndarray, _NUMBERS))
    if not is_alike or not (allow_subclasses or type(actual) is type(expected)):
        raise ArgumentTypeError(f"assert_close: cannot compare {type(actual).__name__} with {type(expected).__name__}")
    return [each if isinstance(each, Tensor) else from_array(np.asarray(each)) for each in pair]


def _elements(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Return dense tensors that differ where the two do."""
    if not (is_sparse(x) and is_sparse(y)) or x.sparse_dim() != y.sparse_dim():
        return x.to_dense(), y.to_dense()
    either = stored(x + y).pattern.coalesced
    return sample(x, either), sample(y, either)


def _compare(actual: Tensor, expected: Tensor, rtol: float, atol: float, *, equal_nan: bool, path: str) -> None:
    x, y = actual._array("assert_close"), expected._array("assert_close")
    wide = np.complex128 if actual.dtype.is_complex or expected.dtype.is_complex else np.float64
    with np.errstate(all="ignore"):
        if actual.dtype in _TOLERANCES or expected.dtype in _TOLERANCES or rtol or atol:
            is_wrong = ~np.isclose(x.astype(wide), y.astype(wide), rtol, atol, equal_nan)
        else:
            is_wrong = x != y  # Large integers that differ may be one float.
        if not is_wrong.any():
            return
        gaps = np.where(is_wrong, np.abs(x.astype(wide) - y.astype(wide)), 0)
        ratios = np.where(is_wrong, gaps / np.abs(y.astype(wide)), 0)
    lines = [f"Tensor-likes{path} are not close!\n", f"Mismatched elements: {is_wrong.sum()} / {is_wrong.size}"]
    for kind, values, allowed in ("absolute", gaps, atol), ("relative", ratios, rtol):
        index = tuple(map(int, np.unravel_index(values.argmax(), values.shape)))
        lines.append(f"Greatest {kind} difference: {values[index]} at index {index} (up to {allowed} allowed)")
    raise AssertionError("\n".join(lines))
