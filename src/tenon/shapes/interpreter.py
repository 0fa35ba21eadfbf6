"""The interpreter of a check. It computes nothing, and what the program does to real tensors does not last."""

# ruff: noqa: D102  (The methods of an interpreter are documented on `Interpreter`.)

from __future__ import annotations

import itertools
import sys
from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np

from tenon.algebra.polynomials import Count
from tenon.autograd.tape import next_sequence
from tenon.core.abstract import ShapesOnly
from tenon.core.dims import Dim, NotProvableError, symbol
from tenon.core.dispatch import Primitive
from tenon.core.dtypes import from_numpy_dtype
from tenon.core.printing import PRINTING
from tenon.core.spec import Spec
from tenon.core.state import MetaData, Placeholder
from tenon.core.storage import Storage
from tenon.core.tensor import Tensor, wrap
from tenon.prims.attention import Attention
from tenon.prims.integer import IntegerProduct
from tenon.prims.integer_recurrent import IntegerRecurrence
from tenon.prims.matmul import Bilinear
from tenon.prims.recurrent import Recurrence
from tenon.shapes.matching import origin
from tenon.shapes.orders import Order, is_row_major, order_after
from tenon.shapes.reports import user_place


class _Absent(Placeholder):
    """Data that a check does without. Two that have one `identity` would have held the same values."""

    def __init__(self, identity: Hashable, order: Order) -> None:
        super().__init__()
        self.identity, self.order = identity, order

    def is_contiguous(self) -> bool:
        return self.order is None or is_row_major(self.order)


class Checker(ShapesOnly):
    """Runs a program once. The sizes that depend on its data get names that are not among `taken`."""

    def __init__(self, taken: Collection[str]) -> None:
        self.steps = 0
        self.multiplications: Dim = 0
        """Those of matrix products and convolutions."""
        self.origins: dict[str, str] = {}
        self._fresh_names = (name for number in itertools.count() if (name := f"u{number}") not in taken)
        self._unknowns: dict[Hashable, Dim] = {}
        self._identities: dict[Hashable, int] = {}
        self._outside: dict[int, Any] = {}
        self._written: dict[Storage, object] = {}
        self._versions: dict[Storage, int] = {}
        self._grads: dict[Tensor, Tensor | None] = {}
        self._start = next_sequence()

    def input(self, spec: Spec) -> Tensor:
        """Return a contiguous tensor whose values are unlike any other's."""
        return wrap(_Absent(object(), tuple(range(spec.ndim))), spec)

    def undo(self) -> None:
        """Take back the writes that autograd counted, so that a real backward pass that is pending still runs."""
        for storage, version in self._versions.items():
            storage.version = version

    def apply(self, primitive: Primitive, inputs: Sequence[Tensor]) -> Any:
        specs = [x._spec for x in inputs]
        output = primitive.shape(*specs)
        outputs = [output] if isinstance(output, Spec) else output
        order = order_after(primitive, specs, [getattr(x._data, "order", None) for x in inputs], outputs[0])
        self.steps += 1
        if isinstance(primitive, Bilinear | Attention | IntegerProduct | IntegerRecurrence):
            self.multiplications += primitive.work(specs, outputs)
        elif isinstance(primitive, Recurrence):
            self.multiplications += outputs[0].numel() * specs[-1].shape[0]
        call = self._identities.setdefault((primitive._token, *map(self._identity, inputs)), self.steps)
        results = tuple(wrap(_Absent((call, slot), order), spec) for slot, spec in enumerate(outputs))
        return results[0] if isinstance(output, Spec) else results

    def constant(self, array: np.ndarray, is_shared: bool) -> Tensor:
        return wrap(_Absent(object(), None), Spec(array.shape, from_numpy_dtype(array.dtype)))

    def data_of(self, tensor: Tensor) -> Any:
        return tensor._data if self.is_own(tensor) else _Absent(self._identity(tensor)[0], None)

    def write(self, target: Tensor, value: Tensor) -> None:
        self._versions.setdefault(target._storage, target._storage.version)
        self._written[target._storage] = object()

    def interrupt(self, reason: str) -> None:
        if reason != PRINTING:
            raise NotProvableError(f"{reason}, which a check cannot follow")

    def unknown_size(self, source: Tensor, question: str) -> Dim:
        key = question, self._identity(source)
        if key not in self._unknowns:
            name = next(self._fresh_names)
            self._unknowns[key] = symbol(Count(name))
            self.origins[name] = origin(name, "to a size that depends on data", user_place(sys._getframe()))
        return self._unknowns[key]

    def is_own(self, tensor: Tensor) -> bool:
        return isinstance(tensor._data, Placeholder) and not isinstance(tensor._data, MetaData)

    def grad_of(self, tensor: Tensor) -> Tensor | None:
        return self._grads.get(tensor, tensor._grad)

    def set_grad(self, tensor: Tensor, grad: Tensor | None) -> None:
        self._grads[tensor] = grad

    def enter_tape(self, sequence: int) -> None:
        if sequence < self._start:
            self.interrupt("backward() runs through operations from before the check")

    def _identity(self, tensor: Tensor) -> tuple[Hashable, object]:
        data = tensor._data
        if isinstance(data, _Absent):
            return data.identity, self._written.get(tensor._storage)
        self._outside[id(data)] = data  # Keeps its id from being reused.
        return id(data), self._written.get(tensor._storage)
