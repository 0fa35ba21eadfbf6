"""`Tensor`: a strided view of a storage, and its place in autograd's history.

This file holds a tensor's state. Its mathematical methods are attached by the operator registry.
"""

from __future__ import annotations

import math
import weakref
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import numpy as np

from tenon.core.detours import Detour
from tenon.core.device import META, Device
from tenon.core.dims import Dim
from tenon.core.dtypes import DType, Kind, from_numpy_dtype
from tenon.core.errors import ArgumentTypeError, DTypeError, GradientError, OperationError, ShapeError
from tenon.core.hooks import Hooks
from tenon.core.patterns import parse_shape
from tenon.core.spec import Size, Spec, resolve_axis
from tenon.core.state import Encoded, MetaData, Placeholder, needs_data, rewiring, thread
from tenon.core.storage import Storage
from tenon.kernels.buffer import Buffer

if TYPE_CHECKING:
    from tenon.core.dispatch import View
    from tenon.core.methods import TensorMethods
else:
    TensorMethods = object

Edge: TypeAlias = "Tensor | tuple[Any, int]"
"""Where a gradient goes: into a leaf, or to one output of a node on the tape."""


@dataclass(slots=True)
class Cut:
    """How a view was cut from its base: by `step`, after the `earlier` cuts."""

    base: Tensor
    earlier: Cut | None
    step: View
    version: int
    """The storage's version when the view's history was derived from the base's."""
    refusal: str | None = None
    """Why autograd cannot follow a write through this view, if it cannot."""
    base_spec: Spec | None = None

    def is_severed(self, view: Tensor) -> bool:
        """Return whether the base has since taken other memory or another shape, so that the steps lead nowhere."""
        base = self.base
        return base._storage is not view._storage or base._cut is not None or self.base_spec not in (None, base._spec)

    def steps(self) -> list[View]:
        """Return every step from the base to the view."""
        steps: list[View] = []
        cut: Cut | None = self
        while cut is not None:
            steps.append(cut.step)
            cut = cut.earlier
        return steps[::-1]


class Tensor(TensorMethods):
    """An n-dimensional array that can record the operations on it for differentiation.

    Make one with `tenon.tensor`, `tenon.from_numpy` or a factory such as `tenon.zeros`. As in PyTorch,
    `Tensor(2, 3)` takes sizes, `Tensor([2, 3])` takes values, and both give the default dtype.
    """

    _data: Any  # An ndarray, or a Placeholder under an interpreter.
    _spec: Spec
    _storage: Storage
    _requires_grad = False
    _edge: Edge | None = None
    _cut: Cut | None = None
    _grad: Tensor | None = None
    _is_versioned = True
    _hooks: Hooks | None = None  # A leaf's. Those of any other tensor are on its `grad_fn`.
    _detour: Detour | None = None  # A sparse or quantized tensor's: it takes over each operator that gets the tensor.

    __array_priority__ = 1000  # So that `array + tensor` reaches `__radd__`.

    def __class_getitem__(cls, shape: str | tuple[str, DType]) -> Any:
        """Return the annotation `Annotated[Tensor, shape]`, which may name a dtype after the shape."""
        text, *dtype = shape if isinstance(shape, tuple) and shape else (shape,)
        parse_shape(text)
        if [type(each) for each in dtype] not in ([], [DType]):
            raise ArgumentTypeError(f"Tensor[...] takes a shape and at most one dtype, but got {shape!r}")
        return Annotated[cls, text, *dtype]

    def _point_at(self, other: Tensor) -> None:
        """Take the memory, shape and dtype of `other`."""
        self._data, self._spec, self._storage = other._data, other._spec, other._storage
        if other._detour is not self._detour:
            self._detour = other._detour
        if thread.interpreter is not None and isinstance(self._data, Encoded):
            needs_data("a layout that is not strided reads a tensor's values")
        elif thread.interpreter is not None:
            self._data = thread.interpreter.data_of(other)
            if isinstance(self._data, Placeholder):
                self._data.holders.append(weakref.ref(self))

    def _alias(self) -> Tensor:
        """Return a tensor on the same memory, with no history."""
        alias = _new(Tensor)
        alias._point_at(self)
        if not self._is_versioned:
            alias._is_versioned = False
        return alias

    def _array(self, reader: str) -> np.ndarray:
        """Return the values, to read and not to keep. `reader` names what wants them, such as "item()"."""
        if thread.interpreter is not None:
            if (values := thread.interpreter.values_of(self)) is not None:
                return values
            needs_data(f"{reader} reads a tensor's values")
        if isinstance(self._data, Placeholder):
            raise no_array(self._data)
        return self._data

    def _layout(self) -> Buffer | None:
        """Return the strides, or None while sizes are symbolic."""
        return self._data.layout if isinstance(self._data, Placeholder) else Buffer.describing(self._data)

    def _refresh(self) -> None:
        """Derive a view's history again if its base has been written since."""
        cut = self._cut
        if cut is None or cut.version == self._storage.version:
            return
        cut.version = self._storage.version
        if cut.base._requires_grad and cut.refusal is not MADE_WITHOUT_GRAD and not cut.is_severed(self):
            was_enabled, thread.grad_enabled = thread.grad_enabled, True
            try:
                view = cut.base
                for step in cut.steps():
                    view = step.cut(view)
            finally:
                thread.grad_enabled = was_enabled
            if isinstance(self._edge, tuple):
                self._edge[0].hand_over(self, view._edge)
            self._requires_grad, self._edge = True, view._edge

    @property
    def shape(self) -> Size:
        """The size of each dimension."""
        return Size(self._spec.shape)

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self._spec.dtype

    @property
    def device(self) -> Device:
        """The device that holds the elements."""
        return META if type(self._data) is MetaData else self._storage.device

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return len(self._spec.shape)

    def dim(self) -> int:
        """Return the number of dimensions."""
        return len(self._spec.shape)

    def size(self, dim: int | None = None) -> Any:
        """Return the shape, or the size of dimension `dim`."""
        return self.shape if dim is None else self._spec.shape[resolve_axis(dim, self.ndim)]

    def numel(self) -> Dim:
        """Return the number of elements."""
        return math.prod(self._spec.shape)

    def stride(self, dim: int | None = None) -> Any:
        """Return the distance in elements between neighbours along each dimension, or along `dim`."""
        layout = self._layout()
        if layout is None:
            raise ShapeError("stride: this tensor has no strides, being sparse or of symbolic sizes")
        return layout.strides if dim is None else layout.strides[resolve_axis(dim, self.ndim)]

    def is_contiguous(self) -> bool:  # `ops.layouts` adds `memory_format`.
        """Return whether the elements lie in row-major order with no gaps."""
        if isinstance(self._data, Placeholder):
            return self._data.is_contiguous()
        return self._data.flags.c_contiguous

    @property
    def requires_grad(self) -> bool:
        """Whether autograd records operations on this tensor."""
        self._refresh()
        return self._requires_grad

    @requires_grad.setter
    def requires_grad(self, requires_grad: bool) -> None:
        self.requires_grad_(requires_grad)

    def requires_grad_(self, requires_grad: bool = True) -> Tensor:
        """Set whether autograd records operations on this leaf, and return it."""
        if requires_grad == self.requires_grad:
            return self
        if not self.is_leaf:
            raise GradientError("requires_grad: only a leaf's flag can be changed; use detach() to drop the history")
        if self.dtype._kind < Kind.FLOAT:
            raise DTypeError(f"requires_grad: only floating-point and complex tensors can, but this is {self.dtype}")
        rewiring(self, "requires_grad_() changes")
        self._requires_grad, self._cut = bool(requires_grad), None
        return self

    @property
    def is_leaf(self) -> bool:
        """Whether this tensor has no history: gradients collect in the `grad` of leaves."""
        self._refresh()
        return self._edge is None

    @property
    def grad_fn(self) -> Any:
        """The step on the tape that made this tensor, or None for a leaf."""
        self._refresh()
        return self._edge[0] if isinstance(self._edge, tuple) else None

    @property
    def grad(self) -> Tensor | None:
        """The gradient that `backward` has accumulated, or None."""
        return self._grad if thread.interpreter is None else thread.interpreter.grad_of(self)

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        if grad is not None:
            if not isinstance(grad, Tensor):
                raise ArgumentTypeError(f"grad: expected a tensor or None, but got {type(grad).__name__}")
            if grad._spec != self._spec:
                raise ShapeError(
                    f"grad: got {grad._spec.shape} of {grad.dtype} for a tensor {self._spec.shape} of {self.dtype}"
                )
        if thread.interpreter is None:
            self._grad = grad
        else:
            thread.interpreter.set_grad(self, grad)

    @property
    def data(self) -> Tensor:
        """This tensor's memory, with no history. Autograd does not notice writes through it."""
        alias = self._alias()
        alias._is_versioned = False
        return alias

    @data.setter
    def data(self, other: Tensor) -> None:
        if not isinstance(other, Tensor):
            raise ArgumentTypeError(f"data: expected a tensor, but got {type(other).__name__}")
        if self._requires_grad and other.dtype._kind < Kind.FLOAT:
            raise DTypeError(f"data: a tensor that requires grad cannot become {other.dtype}")
        if other._alias()._data is not self._alias()._data:  # `x.data += y` assigns the same memory back.
            rewiring(self, "assigning to .data (use copy_) replaces the memory of")
            self._point_at(other)
            self._cut = None

    def detach(self) -> Tensor:
        """Return a tensor that shares this one's memory but not its history."""
        return self._alias()

    def numpy(self, *, force: bool = False) -> np.ndarray:
        """Return a NumPy array that shares this tensor's memory. `force` detaches first."""
        if self.requires_grad and thread.grad_enabled and not force:
            raise GradientError("numpy: this tensor requires grad; use tensor.detach().numpy()")
        return self._storage.lend(self._array("numpy()"))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.numpy(), dtype, copy=copy)

    __hash__ = object.__hash__


_new = object.__new__

MADE_WITHOUT_GRAD = "it was made under no_grad"
ESCAPED = (
    "this tensor has no values: it is on 'meta', or escaped from a compiled function while it was being recorded "
    "(return it from the function)"
)


def no_array(data: Placeholder) -> Exception:
    """Return the error for reading `data` as an array."""
    return data.refusal() or OperationError(ESCAPED)


def wrap(data: Any, spec: Spec, storage: Storage | None = None) -> Tensor:
    """Return a tensor around `data`, an array or placeholder that matches `spec`."""
    tensor = _new(Tensor)
    tensor._data, tensor._spec, tensor._storage = data, spec, storage or Storage()
    if type(data) is not np.ndarray:
        if isinstance(data, Encoded):
            tensor._detour = data.detour
        else:
            data.holders.append(weakref.ref(tensor))
    return tensor


def from_array(array: np.ndarray, *, is_shared: bool = False) -> Tensor:
    """Return a tensor on the memory of `array`, which the caller gives up unless it `is_shared`."""
    spec = Spec(array.shape, from_numpy_dtype(array.dtype))
    if thread.interpreter is not None and (stand_in := thread.interpreter.constant(array, is_shared)) is not None:
        return stand_in
    # A view of our own, since the caller may reshape theirs in place.
    return wrap(array.view(np.ndarray), spec, Storage.borrow(array) if is_shared else None)
