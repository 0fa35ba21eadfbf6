"""Turns a list of samples into a batch of the same structure, with a tensor for each leaf."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, MutableMapping, MutableSequence, Sequence
from typing import Any

import numpy as np

from tenon.core.dtypes import float64, from_numpy_dtype
from tenon.core.errors import ArgumentTypeError, ShapeError
from tenon.core.state import thread
from tenon.core.tensor import Tensor, from_array
from tenon.data.transport import empty_batch, is_plain
from tenon.ops.from_data import as_tensor, tensor
from tenon.ops.rearranging import stack

_EXPECTED = "default_collate: a batch must hold tensors, NumPy arrays, numbers, strings, dicts or lists"


def default_collate(batch: Any) -> Any:
    """Stack the samples along a new first axis, inside any dicts, lists and tuples.

    Floats become `float64` and ints `int64`, strings stay in a sequence, and plain tuples become lists.
    """
    return collate(batch, collate_fn_map=default_collate_fn_map)


def default_convert(data: Any) -> Any:
    """Return one sample with tensors for its NumPy arrays and numbers, inside any dicts, lists and tuples."""
    if isinstance(data, np.ndarray | np.generic):
        return data if data.dtype.kind in "SUO" else as_tensor(data)
    if isinstance(data, Mapping):
        return _mapping_like(data, {key: default_convert(value) for key, value in data.items()})
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return _sequence_like(data, [default_convert(item) for item in data])
    return data


def collate(batch: Any, *, collate_fn_map: Mapping[Any, Callable[..., Any]] | None = None) -> Any:
    """Walk the samples together, and join each leaf with the function that `collate_fn_map` has for its type."""
    first, rules = batch[0], collate_fn_map or {}
    if join := rules.get(type(first)) or next((rules[kind] for kind in rules if isinstance(first, kind)), None):
        return join(batch, collate_fn_map=rules)
    if isinstance(first, Mapping):
        return _mapping_like(
            first, {key: collate([each[key] for each in batch], collate_fn_map=rules) for key in first}
        )
    if not isinstance(first, Sequence):
        raise ArgumentTypeError(f"{_EXPECTED}, but found {type(first)}")
    if len(lengths := set(map(len, batch))) > 1:
        raise ShapeError(
            f"default_collate: each element in list of batch should be of equal size, but they have {sorted(lengths)}"
        )
    return _sequence_like(first, [collate(part, collate_fn_map=rules) for part in zip(*batch, strict=True)])


def _tensors(batch: Sequence[Any], **_: Any) -> Tensor:
    if thread.interpreter is None and all(isinstance(each, Tensor) and is_plain(each) for each in batch):
        return _stacked([each._data for each in batch])
    return stack(list(batch))


def _arrays(batch: Sequence[Any], **_: Any) -> Tensor:
    if batch[0].dtype.kind in "SUO":
        raise ArgumentTypeError(f"{_EXPECTED}, but found an array of {batch[0].dtype}")
    if all(isinstance(each, np.ndarray) for each in batch):
        return _stacked(batch)
    return stack([as_tensor(each) for each in batch])


def _stacked(arrays: Sequence[np.ndarray]) -> Tensor:
    first = arrays[0]
    for position, array in enumerate(arrays):
        if array.shape != first.shape:
            raise ShapeError(
                f"default_collate: stack expects each tensor to be equal size, but got {list(first.shape)} at entry 0 "
                f"and {list(array.shape)} at entry {position}; pad or crop them, or pass a collate_fn"
            )
    if any(array.dtype != first.dtype for array in arrays):
        return stack([tensor(array) for array in arrays])
    batch = empty_batch((len(arrays), *first.shape), from_numpy_dtype(first.dtype.newbyteorder("="))._numpy)
    for position, array in enumerate(arrays):
        batch[position] = array
    return from_array(batch)


def _numbers(batch: Sequence[Any], **_: Any) -> Tensor:
    return tensor(batch)


def _floats(batch: Sequence[Any], **_: Any) -> Tensor:
    return tensor(batch, dtype=float64)


def _strings(batch: Sequence[Any], **_: Any) -> Sequence[Any]:
    return batch


default_collate_fn_map: dict[Any, Callable[..., Any]] = {
    Tensor: _tensors,
    np.ndarray: _arrays,
    (np.bool_, np.number): _numbers,
    float: _floats,
    int: _numbers,
    str: _strings,
    bytes: _strings,
}
"""How `default_collate` joins each type of leaf. A script may add its own."""


def _mapping_like(model: Any, items: dict[Any, Any]) -> Any:
    try:
        if not isinstance(model, MutableMapping):
            return type(model)(items)
        twin = copy.copy(model)  # It may have attributes that its constructor does not set.
        twin.update(items)
    except TypeError:
        return items
    return twin


def _sequence_like(model: Any, items: list[Any]) -> Any:
    if isinstance(model, tuple):
        return type(model)(*items) if hasattr(model, "_fields") else items
    try:
        if not isinstance(model, MutableSequence):
            return type(model)(items)
        twin = copy.copy(model)
        for position, item in enumerate(items):
            twin[position] = item
    except TypeError:
        return items
    return twin
