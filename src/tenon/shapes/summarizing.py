"""`summary`: a table of what each layer of a model gives and costs."""

from __future__ import annotations

import contextlib
import functools
import sys
from dataclasses import dataclass
from typing import Any

from tenon.core.dims import Condition, Dim
from tenon.core.errors import ArgumentTypeError
from tenon.core.state import thread
from tenon.nn.module import Module
from tenon.shapes.divisibility import plain
from tenon.shapes.inputs import Inputs
from tenon.shapes.proving import Proof, prove, tensors_in
from tenon.shapes.reports import user_place

_HEADINGS = ("Layer", "Output", "Parameters", "FLOPs", "Activations")
_UNITS = ("B", "KiB", "MiB", "GiB", "TiB")


@dataclass
class Row:
    """One call of a layer. Its figures include those of the layers inside it."""

    name: str
    kind: str
    depth: int
    parameters: int
    output: str = ""
    flops: Dim = 0
    """Two for each multiplication in a matrix product, a convolution or a recurrence."""
    activation_bytes: Dim = 0
    """The size of the outputs of the innermost layers."""


@dataclass
class Summary:
    """The `rows` of a model's table, with the whole model first. `str` gives the table."""

    rows: list[Row]
    conditions: list[Condition]

    @property
    def parameters(self) -> int:
        """The number of elements in the model's parameters."""
        return self.rows[0].parameters

    @property
    def flops(self) -> Dim:
        """The floating-point operations of one forward pass."""
        return self.rows[0].flops

    @property
    def activation_bytes(self) -> Dim:
        """The memory that the layers' outputs take together."""
        return self.rows[0].activation_bytes

    def __str__(self) -> str:
        model, *layers = self.rows
        table = [_HEADINGS, *(_cells(f"{'  ' * (row.depth - 1)}{row.name} ({row.kind})", row) for row in layers)]
        table.append(_cells(f"Total ({model.kind})", model))
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [
            "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(cells, "<<>>>", widths, strict=True))
            for cells in table
        ]
        rule = "-" * len(lines[0])
        conditions = [f"Conditions: {', '.join(map(str, self.conditions))}"] if self.conditions else []
        return "\n".join([lines[0], rule, *lines[1:-1], *[rule] * bool(layers), lines[-1], *conditions])

    def __repr__(self) -> str:
        return f"<Summary of {self.rows[0].kind}>"  # The table has just been printed.


def summary(model: Module, /, *args: Any, **kwargs: Any) -> Summary:
    """Print each layer's output shape, parameters, FLOPs and activation memory, and return them.

    The arguments are those of `check`. Where a spec has names, the figures are formulas in them.
    """
    if not isinstance(model, Module):
        raise ArgumentTypeError(f"summary: model must be a module, but got {type(model).__name__}")
    caller = user_place(sys._getframe())
    tally = _Tally()
    with contextlib.ExitStack() as hooks:
        for name, module in getattr(model, "__wrapped__", model).named_modules():
            hooks.callback(setattr, module, "_hooks", module._hooks)
            hooks.callback(module.register_forward_pre_hook(functools.partial(tally.enter, name)).remove)
            hooks.callback(module.register_forward_hook(tally.leave).remove)
        proof = prove(functools.partial(tally.run, model), Inputs(model, args, kwargs, caller, {}), caller)
    print(found := Summary(tally.first_complete, proof.conditions))
    return found


class _Tally:
    def __init__(self) -> None:
        self.first_complete: list[Row] = []
        self._rows: list[Row] = []
        self._open: list[Row] = []

    def run(self, model: Module, /, *args: Any, **kwargs: Any) -> Any:
        self._rows, self._open = [], []
        result = model(*args, **kwargs)
        self.first_complete = self.first_complete or self._rows
        return result

    def enter(self, name: str, module: Module, args: Any) -> None:
        parameters = sum(each.numel() for each in module.parameters())
        row = Row(name, type(module).__name__, len(self._open), parameters, flops=-_flops_so_far())
        self._rows.append(row)
        self._open.append(row)

    def leave(self, module: Module, args: Any, output: Any) -> None:
        row = self._open.pop()
        row.output, row.flops = str(Proof(output, {}, {})), plain(row.flops + _flops_so_far())
        if row is self._rows[-1]:
            inputs = [x._storage for x in tensors_in(args)]  # A view or an in-place result takes no more memory.
            size = sum(x.numel() * x.dtype.itemsize for x in tensors_in(output) if x._storage not in inputs)
            for each in (*self._open, row):
                each.activation_bytes += plain(size)


def _flops_so_far() -> Dim:
    return 2 * thread.interpreter.multiplications  # type: ignore[union-attr]


def _cells(title: str, row: Row) -> tuple[str, ...]:
    flops = f"{row.flops:,}" if isinstance(row.flops, int) else str(row.flops)
    return title, row.output, f"{row.parameters:,}", flops, _memory(row.activation_bytes)


def _memory(size: Dim) -> str:
    if not isinstance(size, int) or size < 1024:
        return f"{size} B"
    power = min((size.bit_length() - 1) // 10, len(_UNITS) - 1)
    return f"{size / 1024**power:.1f} {_UNITS[power]}"
