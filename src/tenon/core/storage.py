"""The identity of a block of memory: what a tensor and all its aliases have in common."""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np

from tenon.core.device import CPU


class Storage:
    """Counts the writes to one block of memory, and the NumPy arrays outside that could write to it unseen."""

    device = CPU

    version = 0
    """Writes that autograd notices: all but those through `.data`."""

    writes = 0
    """All writes. Anything derived from the contents is current while this stands still and `outsiders` is 0."""

    outsiders = 0

    def lend(self, array: np.ndarray) -> np.ndarray:
        """Return a view of `array`, which lies in this storage, and count it as an outsider while it lives."""
        return np.asarray(_Loan(self, array)).view(array.dtype)

    @staticmethod
    def borrow(array: np.ndarray) -> Storage:
        """Return the storage of a caller's `array`. Views of one array share one."""
        owner: Any = array
        while getattr(owner, "base", None) is not None:
            owner = owner.base
        if isinstance(owner, _Loan):
            return owner.storage
        storage = _borrowed.get(id(owner))
        if storage is None:
            storage = _borrowed[id(owner)] = _Borrowed(owner)
        return storage


class _Borrowed(Storage):
    outsiders = 1

    def __init__(self, owner: object) -> None:
        self._owner = owner  # Keeps its id from being reused.


class _Loan:
    """The base of a lent array. Every view of that array holds it, so it dies with the last of them."""

    def __init__(self, storage: Storage, array: np.ndarray) -> None:
        self.storage = storage
        self._array = array.view(f"V{array.itemsize}")  # The interface has no word for bfloat16.
        self.__array_interface__ = self._array.__array_interface__
        storage.outsiders += 1

    def __del__(self) -> None:
        self.storage.writes += 1
        self.storage.outsiders -= 1


_borrowed: weakref.WeakValueDictionary[int, Storage] = weakref.WeakValueDictionary()

LITERALS = Storage()
"""Marks the 0-dim tensors that stand for Python numbers. They are never written, so a graph may fold them."""
