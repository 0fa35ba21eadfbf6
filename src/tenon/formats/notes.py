"""Lets a format that holds only named tensors hold any checkpoint, by notes that its own library passes over.

One note is the outline of a nested value. Another lists the tensors that shared memory: each is still stored in full,
for other readers.
"""

from __future__ import annotations

import json
import operator
from collections.abc import Mapping
from typing import Any

from tenon.core.tensor import Tensor
from tenon.formats import nesting, sharing
from tenon.formats.sink import pieces
from tenon.formats.source import Source
from tenon.kernels.buffer import dense_strides

OUTLINE, _TIES = "tenon.outline", "tenon.ties"


def taken_apart(value: Any, lone: str, *, with_ties: bool = True) -> tuple[dict[str, Tensor], dict[str, str]]:
    """Return the tensors in `value` by name, and the notes. A tensor in no container is named `lone`."""
    tensors, noted = value, {}
    if not nesting.is_flat(value):
        tensors, noted[OUTLINE] = nesting.flatten(value, lone)
    if with_ties and (ties := sharing.ties(tensors)):
        noted[_TIES] = json.dumps(ties)
    return dict(tensors), noted


def restored(source: Source, tensors: dict[str, Any], noted: Mapping[str, str]) -> Any:
    """Undo `taken_apart`."""
    with source.understanding("its notes"):
        if _TIES in noted and not source.is_meta:
            stored = dict(tensors)
            for name, (owner, offset, strides) in source.json(noted[_TIES], "its list of ties").items():
                if name in stored and owner in stored:
                    tensors[name] = _tied(source, stored[name], stored[owner], strides, offset)
        if OUTLINE in noted:
            return nesting.rebuild(source, tensors, source.json(noted[OUTLINE], "its outline"))
    return tensors


def _tied(source: Source, copy: Tensor, owner: Tensor, strides: Any, offset: Any) -> Tensor:
    """Return the view of `owner` that `copy` was, unless another program has changed either and kept the notes."""
    ours, theirs = source.blocks[copy], source.blocks[owner]
    if copy.dtype is not owner.dtype or copy.numel() > owner.numel():
        return copy
    view = theirs.tensor(copy.dtype, copy.shape, strides, offset)
    if tuple(strides) == dense_strides(copy.shape):
        return view if theirs.holds(ours, offset * copy.dtype.itemsize) else copy
    return view if all(map(operator.eq, *(map(bytes, pieces(each._data)) for each in (view, copy)))) else copy
