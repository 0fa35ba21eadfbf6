"""The table that `Block.summary` prints."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from typing import Any

from tenon.core.errors import ExpectationError
from tenon.mx.gluon.block.nesting import leaves
from tenon.mx.gluon.parameter import Parameter
from tenon.mx.ndarray.ndarray import NDArray

_WIDTH = 80


def summarize(network: Any, inputs: Sequence[Any]) -> str:
    """Return a row for each call of a layer while `network` runs on `inputs`, and the totals."""
    blocks: list[Any] = []
    network.apply(blocks.append)
    if any(getattr(block, "_active", False) for block in blocks):
        raise ExpectationError("summary cannot see inside a graph; call it before hybridize()")
    rows, used = [_row("Input", _shapes(inputs), 0)], []

    def note(block: Any, _: Any, output: Any) -> None:
        if all(isinstance(leaf, NDArray) for leaf in leaves(output)):  # Symbols pass while shapes are inferred.
            used.extend(block.params.values())
            rows.append(_row(f"{type(block).__name__}-{len(rows)}", _shapes(output), _size(block.params.values())))

    with contextlib.ExitStack() as hooks:
        for block in dict.fromkeys(blocks):
            if not hasattr(block, "add"):  # A sequence has nothing to show but its members.
                hooks.enter_context(block.register_forward_hook(note))
        network(*inputs)
    total, unique = _size(used), _size(set(used))
    trained = _size(parameter for parameter in used if parameter.grad_req != "null")
    lines = [
        "-" * _WIDTH,
        _row("Layer (type)", "Output Shape", "Param #"),
        "=" * _WIDTH,
        *rows,
        "=" * _WIDTH,
        "Parameters, counted at each use",
        f"   Total params: {total}",
        f"   Trainable params: {trained}",
        f"   Non-trainable params: {total - trained}",
        f"Shared params: {total - unique}",
        f"Unique params: {unique}",
        "-" * _WIDTH,
    ]
    return "\n".join(lines)


def _row(layer: str, shapes: str, size: int | str) -> str:
    return f"{layer:>20}  {shapes:>42} {size:>15}"


def _shapes(arrays: Any) -> str:
    return ", ".join(str(leaf.shape) for leaf in leaves(arrays) if isinstance(leaf, NDArray))


def _size(parameters: Iterable[Parameter]) -> int:
    return sum(parameter.data(parameter.list_ctx()[0]).size for parameter in parameters)
