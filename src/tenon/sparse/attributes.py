"""The parts of a sparse tensor, and its printed form. Indices can only be read."""

from __future__ import annotations

from typing import Any

from tenon.core import dtypes, printing
from tenon.core.errors import OperationError, UnsupportedError
from tenon.core.tensor import Tensor, from_array
from tenon.ops.layouts import sparse_coo
from tenon.ops.registry import attach, operator
from tenon.sparse.creation import INDEX_NAMES, ascends
from tenon.sparse.entries import assemble, entries, linked
from tenon.sparse.pattern import COMPRESSED, Compressed
from tenon.sparse.stored import accepting, is_sparse, rule, stored

accepting("indices", "values", *INDEX_NAMES[0], *INDEX_NAMES[1], "itemsize", "retains_grad")


@operator(function=False, out=False)
def indices(input: Tensor) -> Tensor:
    """Return the `(sparse dimensions, entries)` indices of a coalesced COO tensor."""
    _check_coalesced(input)
    return _indices(input)


@operator(function=False, out=False)
def values(input: Tensor) -> Tensor:
    """Return the entries of a sparse tensor, on its memory and with its history. A COO tensor must be coalesced."""
    _check_coalesced(input)
    pattern = stored(input).pattern
    if pattern.is_coalesced:
        return entries(input)[1]
    return linked(_values(input), "Values", [input], lambda grad, _: [assemble(pattern, grad)])


@attach
def sparse_dim(input: Tensor) -> int:
    """Return the number of dimensions that are stored sparsely, which come first."""
    return len(stored(input).pattern.sizes) if is_sparse(input) else 0


@attach
def dense_dim(input: Tensor) -> int:
    """Return the number of dimensions that are stored densely."""
    return input.ndim - sparse_dim(input)


@attach
def _indices(input: Tensor) -> Tensor:
    """Return the indices of a COO tensor as they are stored."""
    if stored(input).pattern.layout is not sparse_coo:
        raise UnsupportedError(f"a tensor of {input.layout} has no indices; convert it with to_sparse()")
    return from_array(stored(input).pattern.indices)


@attach
def _values(input: Tensor) -> Tensor:
    """Return the entries of a sparse tensor as they are stored, with no history."""
    return stored(input).values.detach()


@attach
def _nnz(input: Tensor) -> int:
    """Return the number of stored entries."""
    return stored(input).pattern.count


@attach
def is_coalesced(input: Tensor) -> bool:
    """Return whether the entries of this sparse tensor are known to be distinct and in order."""
    return stored(input).pattern.is_coalesced


@attach
def _coalesced_(input: Tensor, coalesced: bool) -> Tensor:
    """Say whether the entries of this COO tensor are distinct and in order, which is checked, and return it."""
    data = stored(input)
    if coalesced and not ascends(data.pattern.keys(data.pattern)):
        raise OperationError("_coalesced_: the indices are not distinct and in order")
    data.pattern = data.pattern.like(data.pattern.coordinates, coalesced)
    return input


def _register_indices(name: str, axis: int, part: str) -> None:
    def read(input: Tensor) -> Tensor:
        if stored(input).pattern.layout is not COMPRESSED[axis]:
            raise UnsupportedError(f"this needs a tensor of {COMPRESSED[axis]}, but got one of {input.layout}")
        return from_array(getattr(stored(input).pattern, part))

    line, across = ("row", "column")[axis], ("column", "row")[axis]
    what = f"where the entries of each {line} start" if part == "edges" else f"the {across} of each entry"
    read.__doc__ = f"Return {what}, for a tensor of `{COMPRESSED[axis].name}`."
    operator(function=False, out=False, name=name)(read)


for _axis, _names in enumerate(INDEX_NAMES):
    for _name, _part in zip(_names, ("edges", "minor"), strict=True):
        _register_indices(_name, _axis, _part)


@rule("layout")
def _layout(input: Tensor) -> Any:
    return input._data.strides  # Which the compiler guards, so that asking needs no values.


@rule("nbytes")
def _nbytes(input: Tensor) -> int:
    return sum(part.nbytes for part in parts_of(input).values())


@rule("__repr__")
def _described(x: Tensor) -> str:
    indent, lines = " " * len("tensor("), []
    for name, part in parts_of(x).items():
        opening = f"{name}=tensor("
        empty = f"[], size={part._spec.shape}"
        lines.append(f"{opening}{printing.elements(part, len(indent + opening)) if part.numel() else empty})")
    is_evident = x.dtype in (dtypes.get_default_dtype(), dtypes.int64, dtypes.bool_)
    notes = [f"size={x._spec.shape}", f"nnz={_nnz(x)}", *[f"dtype={x.dtype}"] * (not is_evident), f"layout={x.layout}"]
    if x.layout is sparse_coo:
        lines.append(notes.pop(0))
    return printing.describe_parts(x, f",\n{indent}".join(lines), notes)


def parts_of(x: Tensor) -> dict[str, Tensor]:
    """Return the indices and the values of `x` as they are stored, by PyTorch's names."""
    pattern = stored(x).pattern
    if isinstance(pattern, Compressed):
        edges, minor = INDEX_NAMES[pattern.axis]
        return {edges: from_array(pattern.edges), minor: from_array(pattern.minor), "values": _values(x)}
    return {"indices": _indices(x), "values": _values(x)}


def _check_coalesced(x: Tensor) -> None:
    if not is_coalesced(x) and x.layout is sparse_coo:
        raise OperationError("this tensor may hold several entries in one place; call coalesce() first")
