"""Declares the operators of `tenon.aten`, and derives their in-place and `out` forms."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from tenon.core.errors import ArgumentTypeError
from tenon.ops.registry import OPERATORS, in_place_form, named, out_form

_Body = TypeVar("_Body", bound=Callable[..., Any])

ROWS: dict[str, Callable[..., Any]] = {}
"""Every name in `tenon.aten`."""

EXPOSED: dict[str, Callable[..., Any]] = {}
"""The rows that PyTorch also has at its top level, such as `native_batch_norm`."""

FAMILIES: dict[str, str] = {}
"""For each plain form, the module here that declares it."""


def aten(
    *,
    name: str | None = None,
    in_place: bool = False,
    out: bool | Sequence[str] = False,
    exact: bool = False,
    exposed: bool = False,
) -> Callable[[_Body], _Body]:
    """Declare a function with ATen's arguments as `tenon.aten.<name>`, and return it unchanged.

    `in_place` adds `<name>_`. `out` adds `<name>_out`, and may list what the schema calls its outputs, such as
    `["values", "indices"]`; with `exact` they must have the results' dtypes. `exposed` also puts it in `tenon`.
    """

    def declare(body: _Body) -> _Body:
        title, call = name or body.__name__, _taking_self(body)
        writer = _with_outputs(out_form(call, exact), () if out is True else out) if out else None
        forms = {title: named(f"aten.{title}", call, writer)}
        if in_place:
            # `__and__` writes as `__iand__`.
            spelling = f"__i{title[2:]}" if title.endswith("__") else f"{title}_"
            forms[spelling] = named(f"aten.{spelling}", _taking_self(in_place_form(body)))
        if writer is not None:
            forms[f"{title}_out"] = named(f"aten.{title}_out", functools.wraps(body)(writer))
        assert not forms.keys() & ROWS.keys(), f"aten.{title} is declared twice"
        ROWS.update(forms)
        FAMILIES[title] = _declaring_family()
        if exposed:
            EXPOSED.update({key: form for key, form in forms.items() if not key.endswith("_out")})
        return body

    return declare


def same(*names: str, **options: Any) -> None:
    """Declare operators whose public form already takes ATen's arguments. `linalg_det` is `linalg.det`.

    They keep the in-place and `out` forms that they have there, unless `options`, which are `aten`'s, say otherwise.
    """
    for name in names:
        operator = next(
            each
            for each in OPERATORS.values()
            if name
            in (each.name.removeprefix("Tensor.").replace(".", "_"), *(() if "." in each.name else each.aliases))
        )
        forms = {"in_place": operator.in_place is not None, "out": operator.takes_out, "exact": operator.is_out_exact}
        aten(name=name, **forms | options)(inspect.unwrap(operator.function))


def _declaring_family() -> str:
    frame: Any = sys._getframe()
    while frame.f_globals is globals():
        frame = frame.f_back
    return frame.f_globals["__name__"].rpartition(".")[2].replace("_", " ")


def _taking_self(body: Callable[..., Any]) -> Callable[..., Any]:
    """ATen calls `self` what PyTorch's functions call `input`, or put first under another name."""
    parameters = inspect.signature(body).parameters
    name = next((each for each in ("self", "input") if each in parameters), None)
    is_first = name in (None, *list(parameters)[:1])

    @functools.wraps(body)
    def call(*args: Any, **kwargs: Any) -> Any:
        if "self" in kwargs and is_first and not args:
            args = (kwargs.pop("self"),)
        elif "self" in kwargs and name == "input":
            kwargs[name] = kwargs.pop("self")
        return body(*args, **kwargs)

    return call


def _with_outputs(write: Callable[..., Any], names: Sequence[str]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        if names and all(name in kwargs for name in names):
            targets = [kwargs.pop(name) for name in names]
            kwargs["out"] = targets if len(targets) > 1 else targets[0]
        if "out" not in kwargs:
            raise ArgumentTypeError(f"pass the output by keyword: {', '.join(f'{name}=' for name in names or ['out'])}")
        return write(*args, **kwargs)

    return call
