"""Finds which of the tensors to be saved share memory, so that they still do when they are loaded."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from tenon.core.tensor import Tensor
from tenon.formats.sink import values_of
from tenon.kernels.buffer import Buffer, Shape, dense_strides


class Place(NamedTuple):
    """Where a tensor lies, in elements, in the block that has this number."""

    block: int
    offset: int
    strides: Shape


class _Extent(NamedTuple):
    start: int
    end: int
    tensor: Tensor


def lay_out(tensors: Iterable[Tensor]) -> tuple[list[np.ndarray], dict[Tensor, Place]]:
    """Return arrays whose row-major elements are the blocks to store, and each tensor's place in one.

    A block holds only what its tensors span, so a slice does not bring its base along.
    """
    blocks: list[np.ndarray] = []
    places: dict[Tensor, Place] = {}
    for run in _runs(tensors):
        first = run[0].tensor._data
        count = (max(each.end for each in run) - run[0].start) // first.itemsize
        if len(run) == 1 and not (_runs_forward(first) and count <= first.size):
            places[run[0].tensor] = Place(len(blocks), 0, dense_strides(first.shape))
            blocks.append(first)
            continue
        for start, _, tensor in run:
            places[tensor] = Place(len(blocks), (start - run[0].start) // first.itemsize, _strides(tensor._data))
        span = as_strided(first.view(f"V{first.itemsize}"), (count,), (first.itemsize,))  # It refuses bfloat16.
        blocks.append(span.view(first.dtype))
    return blocks, places


def ties(tensors: Mapping[str, Tensor]) -> dict[str, tuple[str, int, Shape]]:
    """Return, for each tensor that lies inside a contiguous one, that one's name, and an offset and strides in it."""
    names: dict[Tensor, list[str]] = {}
    for name, tensor in tensors.items():
        names.setdefault(tensor, []).append(name)
    found = {}
    for run in _runs(names):
        owner = None
        for each in run:
            array, own = each.tensor._data, names[each.tensor]
            if owner is not None and each.end <= owner.end and not Buffer.describing(array).is_broadcast:
                tie = names[owner.tensor][0], (each.start - owner.start) // array.itemsize, _strides(array)
                found.update(dict.fromkeys(own, tie))
                continue
            found.update(dict.fromkeys(own[1:], (own[0], 0, dense_strides(array.shape))))
            if array.flags.c_contiguous and array.size:
                owner = each
    return found


def _runs(tensors: Iterable[Tensor]) -> Iterator[list[_Extent]]:
    """Yield the groups of one dtype whose bytes overlap or touch, each sorted so that a base precedes its views."""
    groups: dict[object, list[_Extent]] = {}
    for tensor in dict.fromkeys(tensors):
        array = values_of(tensor)
        key = (tensor._storage, array.dtype) if _runs_forward(array) else id(tensor)
        groups.setdefault(key, []).append(_Extent(*byte_bounds(array), tensor))
    for group in groups.values():
        group.sort(key=lambda each: (each.start, -each.end, not each.tensor._data.flags.c_contiguous))
        run, end = group[:1], group[0].end
        for each in group[1:]:
            if each.start > end or (each.start - run[0].start) % each.tensor.dtype.itemsize:
                yield run
                run, end = [], 0
            run.append(each)
            end = max(end, each.end)
        yield run


def _runs_forward(array: np.ndarray) -> bool:
    return array.size > 0 and min(array.strides, default=0) >= 0


def _strides(array: np.ndarray) -> Shape:
    return tuple(stride // array.itemsize for stride in array.strides)
