"""Where a sparse tensor's entries lie.

A pattern never changes, so tensors share it, and whatever it works out, such as a sorting, is worked out once.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tenon.codegen.capacity import check_fits
from tenon.ops.layouts import sparse_coo, sparse_csc, sparse_csr

COMPRESSED = (sparse_csr, sparse_csc)
"""By the axis that each compresses."""


class Merging(NamedTuple):
    """Entry `i` of the coalesced `pattern` is the sum of the entries `order[edges[i] : edges[i + 1]]`."""

    pattern: Pattern
    order: np.ndarray
    edges: np.ndarray


class Pattern:
    """The coordinates of entries among `sizes`, a vector for each axis. Entries in one place count as their sum.

    They are coalesced if they are distinct, and in the order of their `keys`.
    """

    layout = sparse_coo

    def __init__(self, sizes: Sequence[int], coordinates: Any, is_coalesced: bool = False) -> None:
        self.sizes = tuple(sizes)
        is_stacked = isinstance(coordinates, np.ndarray)
        self.coordinates = frozen(coordinates) if is_stacked else tuple(map(frozen, coordinates))
        self.count: int = coordinates.shape[1] if is_stacked else len(coordinates[0])
        self.is_coalesced = is_coalesced or self.count < 2

    def __reduce__(self) -> tuple[Any, ...]:
        return Pattern, (self.sizes, self.coordinates, self.is_coalesced)

    @cached_property
    def indices(self) -> np.ndarray:
        """The coordinates as one int64 matrix."""
        return frozen(np.asarray(self.coordinates, np.int64))

    @cached_property
    def positions(self) -> np.ndarray:
        """The row-major position of each entry."""
        return ravel(self.coordinates, self.sizes, self.count)

    def keys(self, entries: Pattern) -> np.ndarray:
        """Return a number for each of `entries`, by which this layout orders them."""
        return entries.positions

    def like(self, coordinates: Any, is_coalesced: bool) -> Pattern:
        """Return a pattern with these sizes and this layout, for `coordinates` that are in its order."""
        return Pattern(self.sizes, coordinates, is_coalesced)

    def picked(self, chosen: np.ndarray) -> Pattern:
        """Return the pattern of some entries, which keep their order."""
        return self.like(self.indices.take(chosen, 1), self.is_coalesced)

    @cached_property
    def merging(self) -> Merging:
        """How to coalesce the entries."""
        keys = self.keys(self)
        order = stable_order(keys, math.prod(self.sizes))
        keys = keys[order]
        is_edge = np.ones(self.count + 1, bool)
        np.not_equal(keys[1:], keys[:-1], out=is_edge[1:-1])
        edges = np.flatnonzero(is_edge)
        return Merging(self.like(self.indices.take(order[edges[:-1]], 1), True), order, edges)

    @property
    def coalesced(self) -> Pattern:
        """The distinct entries, in order."""
        return self if self.is_coalesced else self.merging.pattern

    @cached_property
    def slots(self) -> np.ndarray:
        """For each entry, its place in `coalesced`."""
        _, order, edges = self.merging
        slots = np.empty(self.count, np.int64)
        slots[order] = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
        return slots

    def find(self, entries: Pattern) -> np.ndarray:
        """Return the place of each of `entries` in this coalesced pattern, or `count` if it has none."""
        if entries.__dict__.get("merging", [None])[0] is self:
            return entries.slots
        if self.count == math.prod(self.sizes):
            return self.keys(entries)
        own, wanted = self.keys(self), self.keys(entries)
        places = np.searchsorted(own, wanted)
        return np.where(np.append(own, -1)[places] == wanted, places, self.count)

    @cached_property
    def transposed(self) -> Pattern:
        """The pattern of a matrix's transpose, with the entries in the same order."""
        return Pattern(self.sizes[::-1], self.coordinates[::-1])

    def compressed(self, axis: int) -> tuple[Compressed, np.ndarray | None]:
        """Return a matrix's entries grouped along `axis`, and where each came from, or None if none has moved."""
        known = self.__dict__.setdefault("_compressed", {})
        if axis not in known:
            major, minor = self.coordinates[axis], self.coordinates[1 - axis]
            order = None if (major[1:] >= major[:-1]).all() else stable_order(major, self.sizes[axis])
            dtype = self._index_dtype(axis)
            edges = edges_of(major, self.sizes[axis]).astype(dtype, copy=False)
            minor = (minor if order is None else minor[order]).astype(dtype, copy=False)
            known[axis] = Compressed(self.sizes, axis, edges, minor, self.is_coalesced), order
        return known[axis]

    def _index_dtype(self, axis: int) -> Any:
        return np.int32 if max(self.count, self.sizes[1 - axis]) < 2**31 else np.int64


class Compressed(Pattern):
    """A matrix whose entries from `edges[i]` to `edges[i + 1]` lie at `i` along `axis`, and at `minor` across it."""

    def __init__(
        self, sizes: Sequence[int], axis: int, edges: np.ndarray, minor: np.ndarray, is_coalesced: bool
    ) -> None:
        self.sizes, self.axis, self.layout = tuple(sizes), axis, COMPRESSED[axis]
        self.edges, self.minor = frozen(edges), frozen(minor)
        self.count, self.is_coalesced = len(minor), is_coalesced

    def __reduce__(self) -> tuple[Any, ...]:
        return Compressed, (self.sizes, self.axis, self.edges, self.minor, self.is_coalesced)

    @cached_property
    def coordinates(self) -> Any:  # type: ignore[override]
        """The rows and the columns."""
        filled = np.flatnonzero(self.edges[1:] != self.edges[:-1])
        major = np.repeat(filled.astype(self.minor.dtype), self.edges[filled + 1] - self.edges[filled])
        return (self.minor, frozen(major)) if self.axis else (frozen(major), self.minor)

    @cached_property
    def narrow_minor(self) -> np.ndarray:
        """`minor` as int32 if it fits, which spares a product a third of its reading."""
        return self.minor.astype(np.int32, copy=False) if self.sizes[1 - self.axis] < 2**31 else self.minor

    def widened(self) -> Compressed:
        """Return this pattern with int64 indices."""
        if self.minor.dtype == np.int64:
            return self
        edges, minor = self.edges.astype(np.int64), self.minor.astype(np.int64)
        return Compressed(self.sizes, self.axis, edges, minor, self.is_coalesced)

    def keys(self, entries: Pattern) -> np.ndarray:
        return ravel(entries.coordinates[::-1], self.sizes[::-1], entries.count) if self.axis else entries.positions

    def like(self, coordinates: Any, is_coalesced: bool) -> Pattern:
        edges, minor = edges_of(coordinates[self.axis], self.sizes[self.axis]), coordinates[1 - self.axis]
        edges, minor = (each.astype(self.minor.dtype, copy=False) for each in (edges, minor))
        return Compressed(self.sizes, self.axis, edges, minor, is_coalesced)

    @cached_property
    def transposed(self) -> Pattern:
        return Compressed(self.sizes[::-1], 1 - self.axis, self.edges, self.minor, self.is_coalesced)

    def compressed(self, axis: int) -> tuple[Compressed, np.ndarray | None]:
        return (self, None) if axis == self.axis else super().compressed(axis)

    def _index_dtype(self, axis: int) -> Any:
        return np.promote_types(self.minor.dtype, super()._index_dtype(axis))  # A conversion keeps the user's.


def frozen(array: np.ndarray) -> np.ndarray:
    """Return a view of `array` that cannot be written."""
    view = array.view()
    view.flags.writeable = False
    return view


def ravel(coordinates: Any, sizes: Sequence[int], count: int) -> np.ndarray:
    """Return the row-major position among `sizes` of each of `count` entries."""
    positions = np.asarray(coordinates[0], np.int64) if sizes else np.zeros(count, np.int64)
    for along, size in zip(coordinates[1:], sizes[1:], strict=True):
        positions = positions * size
        positions += along
    return positions


def stable_order(keys: np.ndarray, bound: int) -> np.ndarray:
    """Return the order that sorts `keys`, all below `bound`, and leaves equal ones as they are."""
    bits = len(keys).bit_length()
    if bound << bits >= 2**63:
        return np.argsort(keys, kind="stable")
    # NumPy sorts plain numbers with vector instructions, many times as fast as it finds a stable order.
    packed = keys.astype(np.int64) << bits | np.arange(len(keys))
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


def edges_of(groups: np.ndarray, size: int) -> np.ndarray:
    """Return where each of `size` groups starts, and the last one ends, once the entries are sorted by `groups`."""
    check_fits(8 * (size + 1))
    counts = np.bincount(groups + 1, minlength=size + 1)
    return np.cumsum(counts, out=counts)
