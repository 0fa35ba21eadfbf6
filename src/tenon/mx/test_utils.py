"""`mx.test_utils`: the comparisons and the questions about devices that scripts use."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenon.mx.context import current_context as default_context

__all__ = ["almost_equal", "assert_almost_equal", "default_context", "list_gpus", "same"]

_TOLERANCES = {"float16": (1e-2, 1e-1), "float32": (1e-4, 1e-3), "float64": (1e-5, 1e-20)}
"""The relative and the absolute one for each dtype. Integers have none."""


def list_gpus() -> range:
    """Return no numbers, since there are no GPUs."""
    return range(0)


def same(a: Any, b: Any) -> bool:
    """Return whether two arrays have the same shape and values."""
    return np.array_equal(a, b)


def almost_equal(
    a: Any,
    b: Any,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    use_broadcast: bool = True,
) -> bool:
    """Return whether `abs(a - b) <= atol + rtol * abs(b)` throughout. The defaults suit float64."""
    a, b = np.asarray(a), np.asarray(b)
    if not use_broadcast and a.shape != b.shape:
        raise AssertionError(f"the shapes {a.shape} and {b.shape} differ")
    usual_rtol, usual_atol = _TOLERANCES["float64"]
    return np.allclose(a, b, usual_rtol if rtol is None else rtol, usual_atol if atol is None else atol, equal_nan)


def assert_almost_equal(
    a: Any,
    b: Any,
    rtol: float | None = None,
    atol: float | None = None,
    names: tuple[str, str] = ("a", "b"),
    equal_nan: bool = False,
    use_broadcast: bool = True,
    mismatches: tuple[int, int] = (10, 10),
) -> None:
    """Raise an `AssertionError` unless `almost_equal`, by default to the precision of the coarser dtype.

    It shows the `mismatches[0]` pairs that are furthest apart.
    """
    usual_rtol, usual_atol = np.max([_TOLERANCES.get(np.asarray(x).dtype.name, (0, 0)) for x in (a, b)], axis=0)
    rtol, atol = usual_rtol if rtol is None else rtol, usual_atol if atol is None else atol
    if not almost_equal(a, b, rtol, atol, equal_nan, use_broadcast):
        a, b = np.broadcast_arrays(np.asarray(a, np.float64), np.asarray(b, np.float64))
        with np.errstate(invalid="ignore"):
            worst = np.argsort(np.where(a == b, 0, abs(a - b)), axis=None)[::-1][: mismatches[0]]
        found = f"{names[0]} is {a.flat[worst]} but {names[1]} is {b.flat[worst]}"
        raise AssertionError(f"at the flat positions {worst}, {found}")
