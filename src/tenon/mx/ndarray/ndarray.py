"""`NDArray`: a tensor under MXNet's rules."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tenon.core.errors import RangeError, TenonError
from tenon.core.state import thread
from tenon.core.tensor import Tensor, from_array
from tenon.mx.adapting import expect_shape
from tenon.mx.base import MXNetError, as_dtype, blame, blaming, numeric_types
from tenon.mx.context import Context, current_context
from tenon.mx.fluent import Fluent
from tenon.mx.modes import modes, switched
from tenon.mx.namespaces import operator_named
from tenon.mx.ndarray import history
from tenon.mx.storage import as_stype, copied, put, stype_of, zeros_of
from tenon.mx.subscripts import translate
from tenon.ops.subscripts import getitem, setitem
from tenon.prims.creation import copy
from tenon.prims.pointwise import cast
from tenon.prims.views import permute, reshape


class _Misfit(MXNetError, ValueError):
    """A value cannot be assigned. MXNet raises either class, depending on the subscript."""


class NDArray(Fluent):
    """An n-dimensional array. Make one with `mx.nd.array`, or around a Tenon tensor with `mx.nd.from_tenon`."""

    _home = "tenon.mx.ndarray"
    _grad: NDArray | None = None
    _sink: history.Sink | None = None
    _is_recorded = False

    stype = "default"
    writable = True

    def __init__(self, tensor: Tensor, ctx: Context | None = None) -> None:
        self._tensor = tensor
        self._context = ctx or current_context()
        if tensor._detour is not None:
            self._hold(tensor)

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each dimension."""
        return tuple(self._tensor._spec.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self._tensor._spec.shape)

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return len(self._tensor._spec.shape)

    @property
    def dtype(self) -> Any:
        """The NumPy type of the elements."""
        return self._tensor._spec.dtype._numpy.type

    @property
    def context(self) -> Context:
        """The device that this array is labelled with."""
        return self._context

    ctx = context

    @property
    def T(self) -> NDArray:
        """A copy with the axes reversed, or this array if it has only one."""
        return self if self.ndim < 2 else self._derive(lambda x: copy(permute(x, range(x.ndim)[::-1])))

    @property
    def grad(self) -> NDArray | None:
        """The buffer that `attach_grad` made, or None."""
        return self._grad

    def to_tenon(self) -> Tensor:
        """Return the Tenon tensor that has this array's memory and history."""
        return self._tensor

    def to_dlpack_for_write(self) -> Any:
        """Return a DLPack capsule on this array's memory."""
        return self._tensor.detach().__dlpack__()

    to_dlpack_for_read = to_dlpack_for_write

    def asnumpy(self) -> np.ndarray:
        """Return a copy as a NumPy array."""
        return np.array(self._tensor._array("asnumpy()"), order="C")

    def asscalar(self) -> Any:
        """Return the only element, as a NumPy scalar."""
        if self.size != 1:
            raise ValueError(f"asscalar: the array must have one element, but is {self.shape}")
        return self.asnumpy().flat[0]

    def astype(self, dtype: Any, copy: bool = True) -> NDArray:
        """Return a copy in `dtype`. Without `copy`, an array that has that dtype is returned itself."""
        return self if not copy and as_dtype(dtype) is self._tensor.dtype else self._through("Cast", dtype=dtype)

    def copy(self) -> NDArray:
        """Return a copy."""
        return self._derive(copied)

    def copyto(self, other: NDArray | Context) -> NDArray:
        """Copy the values into an array of this shape, or to a new one on a context, and return that array."""
        if isinstance(other, Context):
            result = self.copy()
            result._context = other
            return result
        if not isinstance(other, NDArray):
            raise TypeError(f"copyto: expected an NDArray or a Context, but got {type(other).__name__}")
        with blaming("copyto"):
            expect_shape("the destination", other._tensor, self.shape)
            other._write(put, self._tensor)
        return other

    def as_in_context(self, context: Context) -> NDArray:
        """Return this array if it is on `context`, and otherwise a copy that is."""
        return self if context == self._context else self.copyto(context)

    as_in_ctx = as_in_context

    def as_nd_ndarray(self) -> NDArray:
        """Return this array."""
        return self

    def tostype(self, stype: str) -> NDArray:
        """Return a copy in the storage type "default", "csr" or "row_sparse"."""
        with blaming("tostype"):
            return self.copy() if stype == self.stype else self._derive(lambda x: as_stype(x, stype))

    def wait_to_read(self) -> None:
        """Do nothing: an operation has finished by the time it returns."""

    def reshape(self, *shape: Any, **kwargs: Any) -> NDArray:
        """Return a view under another shape, in which the codes of `Reshape` may stand for sizes."""
        if shape:
            kwargs["shape"] = shape[0] if len(shape) == 1 else shape
        return self._view("reshape", **kwargs)

    def expand_dims(self, axis: int, inplace: bool = False) -> NDArray:
        """Return a copy with a new axis of size 1, or with `inplace` a view."""
        if not -self.ndim - 1 <= axis <= self.ndim:
            raise MXNetError(f"expand_dims: axis {axis} is out of range for an array {self.shape}")
        position = axis % (self.ndim + 1)
        shape = (*self.shape[:position], 1, *self.shape[position:])
        return self._derive(lambda x: reshape(x if inplace else copy(x), shape))

    def flatten(self, inplace: bool = False) -> NDArray:
        """Return a copy with all axes after the first merged, or with `inplace` a view."""
        return self.reshape(0, -1) if inplace else self._through("Flatten")

    def squeeze(self, axis: Any = None, inplace: bool = False) -> NDArray:
        """Return a copy without the axes `axis`, by default all of size 1, or with `inplace` a view."""
        return self._view("squeeze", axis=axis) if inplace else self._through("squeeze", axis=axis)

    def broadcast_like(self, other: NDArray) -> NDArray:
        """Return a copy broadcast to the shape of `other`, which may have more axes."""
        return self.broadcast_to(other.shape)

    def broadcast_to(self, shape: Sequence[int]) -> NDArray:
        """Return a copy broadcast to `shape`, which may have more axes."""
        return self.reshape((1,) * (len(shape) - self.ndim) + self.shape)._through("broadcast_to", shape=shape)

    def slice_assign(self, rhs: NDArray, begin: Any, end: Any, step: Any) -> NDArray:
        """Write `rhs` where `slice` would read, and return this array."""
        return self._through("_slice_assign", rhs, begin, end, step, out=self)

    def slice_assign_scalar(self, value: float, begin: Any, end: Any, step: Any) -> NDArray:
        """Write `value` throughout what `slice` would read, and return this array."""
        return self._through("_slice_assign_scalar", value, begin, end, step, out=self)

    def attach_grad(self, grad_req: str = "write", stype: str | None = None) -> None:
        """Make this array a variable with no history, whose gradient `backward` writes or adds to `grad`.

        That has the storage type `stype`, by default this array's.
        """
        self._mark(NDArray(zeros_of(*self._tensor._spec, stype or self.stype), self._context), grad_req)

    def detach(self) -> NDArray:
        """Return an array that shares this one's memory but not its history."""
        return NDArray(self._tensor.detach(), self._context)

    def backward(self, out_grad: NDArray | None = None, retain_graph: bool = False, train_mode: bool = True) -> None:
        """Send the gradient of the sum of this array, weighted by `out_grad`, to the variables that it depends on."""
        with blaming("backward"), switched(recording=False, training=train_mode):
            history.backward([self._head()], [None if out_grad is None else out_grad._tensor], retain_graph)

    def _hold(self, tensor: Tensor) -> None:
        """Become the array of `tensor`, in the class for its storage type."""
        self._tensor, self.__class__ = tensor, CLASSES[stype_of(tensor)]

    def _mark(self, grad: NDArray, request: str) -> None:
        self._sink = history.Sink(grad._tensor, request)
        self._tensor = history.as_variable(self._tensor, self._sink)
        self._grad = None if request == "null" else grad

    def _head(self) -> Tensor:
        if not (self._is_recorded or self._tensor.requires_grad):
            raise MXNetError("this array was not computed inside autograd.record(), so it cannot be differentiated")
        return self._tensor

    def _view(self, name: str, /, **settings: Any) -> NDArray:
        with blaming(name):
            operator = operator_named(name)
            return self._derive(lambda x: operator.run([x], operator.parse(settings))[0])

    def _derive(self, function: Callable[[Tensor], Tensor]) -> NDArray:
        """Return `function` of the tensor, which is recorded if MXNet would record it."""
        was_enabled, thread.grad_enabled = thread.grad_enabled, modes.is_recording
        try:
            result = NDArray(function(self._tensor), self._context)
        finally:
            thread.grad_enabled = was_enabled
        result._is_recorded = modes.is_recording
        return result

    def _write(self, write: Callable[..., Any], *arguments: Any) -> None:
        """Call `write` on the tensor. Outside a recording, what has been recorded takes no notice."""
        was_enabled, thread.grad_enabled = thread.grad_enabled, modes.is_recording
        try:
            write(self._tensor if modes.is_recording else self._tensor.data, *arguments)
        finally:
            thread.grad_enabled = was_enabled
        self._is_recorded |= modes.is_recording

    def __getitem__(self, key: Any) -> NDArray:
        def pick(tensor: Tensor) -> Tensor:
            part = getitem(tensor, key) if type(key) is int else getitem(*translate(tensor, _entries(key)))
            part = part if part.ndim else reshape(part, (1,))
            return part if part.is_contiguous() else copy(part)  # MXNet has no strides, so it shares only these.

        return self._derive(pick)

    def __setitem__(self, key: Any, value: Any) -> None:
        dtype = self._tensor.dtype
        if not isinstance(value, (NDArray, *numeric_types)):
            value = NDArray(from_array(np.array(value, dtype._numpy)))

        def write(tensor: Tensor) -> None:
            source = cast(as_stype(value._tensor, "default") if isinstance(value, NDArray) else value, dtype)
            setitem(*translate(tensor, _entries(key)), copy(source) if source._storage is tensor._storage else source)

        try:
            self._write(write)
        except RangeError:
            raise
        except TenonError as error:
            raise _Misfit(*blame(error, "assignment").args) from None

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[NDArray]:
        return map(self.__getitem__, range(len(self)))

    def __bool__(self) -> bool:
        if self.size > 1:
            raise ValueError(f"an array {self.shape} is neither true nor false, since it has several elements")
        return self.size == 1 and bool(self.asscalar())

    def __hash__(self) -> int:
        return id(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.asnumpy(), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.asnumpy(), self._context)

    def __repr__(self) -> str:
        return f"\n{self.asnumpy()}\n<NDArray {'x'.join(map(str, self.shape))} @{self._context}>"


CLASSES: dict[str, type[NDArray]] = {"default": NDArray}
"""By storage type."""


def _entries(key: Any) -> list[Any]:
    entries = key if isinstance(key, tuple) else (key,)
    return [entry._tensor if isinstance(entry, NDArray) else entry for entry in entries]


def _unpickle(values: np.ndarray, context: Context) -> NDArray:
    return NDArray(from_array(values.copy()), context)
