"""`Parameter`: a named array with a gradient, which may wait for the first input to learn its shape."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from tenon.core.errors import ArgumentError, ExpectationError, OperationError
from tenon.mx import initializer
from tenon.mx import ndarray as nd
from tenon.mx import symbol as sym
from tenon.mx.base import MXNetError, as_dtype
from tenon.mx.context import Context, current_context
from tenon.mx.modes import switched
from tenon.mx.ndarray.history import REQUESTS
from tenon.mx.ndarray.ndarray import NDArray
from tenon.mx.storage import checked_stype

Contexts: TypeAlias = Context | Sequence[Context] | None


class DeferredInitializationError(MXNetError):
    """A parameter was read while it still waits for an input to give it a shape."""


class Parameter:
    """An array that a block learns, with a copy and a gradient on each of its contexts.

    A 0 in `shape` is a size that is not known yet. With `allow_deferred_init`, `initialize` then takes effect in the
    first forward pass. The optimizer's rate and decay are multiplied by `lr_mult` and `wd_mult`.
    """

    _stype = _grad_stype = "default"

    def __init__(
        self,
        name: str,
        grad_req: str = "write",
        shape: int | Sequence[int] | None = None,
        dtype: Any = np.float32,
        lr_mult: float = 1.0,
        wd_mult: float = 1.0,
        init: Any = None,
        allow_deferred_init: bool = False,
        differentiable: bool = True,
        stype: str = "default",
        grad_stype: str = "default",
    ) -> None:
        self._stype, self._grad_stype = checked_stype(stype), checked_stype(grad_stype)
        self.name, self.lr_mult, self.wd_mult, self.init = name, lr_mult, wd_mult, init
        self._shape = None if shape is None else as_shape(shape)
        self._dtype, self._allow_deferred_init, self._differentiable = dtype, allow_deferred_init, differentiable
        self._copies: dict[Context, NDArray] = {}
        self._deferred_init: tuple[list[Context], Callable[[NDArray], Any]] | None = None
        self._var: sym.Symbol | None = None
        self._grad_req = "null"
        self.grad_req = grad_req

    @property
    def grad_req(self) -> str:
        """What `backward` does with the gradient: "write" it, "add" it, or with "null" compute none."""
        return self._grad_req

    @grad_req.setter
    def grad_req(self, request: str) -> None:
        if request not in REQUESTS:
            raise ExpectationError(f"{self.name}: grad_req must be one of {REQUESTS}, but is {request!r}")
        if self._differentiable and request != self._grad_req:
            self._grad_req = request
            self._attach_gradients()

    @property
    def shape(self) -> Any:
        """The size of each dimension, or None. Setting it can only fill in sizes that are unknown."""
        return self._shape

    @shape.setter
    def shape(self, shape: Sequence[int]) -> None:
        self._shape = self._merged_shape(shape)
        if self._var is not None:  # So that an exported graph states the whole shape.
            self._var._set_attr(__shape__=str(self._shape))

    @property
    def dtype(self) -> Any:
        """The type of the elements. Setting it is `cast`."""
        return self._dtype

    @dtype.setter
    def dtype(self, dtype: Any) -> None:
        self.cast(dtype)

    def initialize(
        self, init: Any = None, ctx: Contexts = None, default_init: Any = None, force_reinit: bool = False
    ) -> None:
        """Make the values on `ctx` with `init`, or else the parameter's own, or else `default_init` or `Uniform()`."""
        if self._copies and not force_reinit:
            warnings.warn(f"{self.name} is initialised already; pass force_reinit=True to do it again", stacklevel=2)
            return
        if not (self._allow_deferred_init or shape_is_known(self._shape)):
            raise ArgumentError(f"{self.name} cannot be initialised, since its shape {self._shape} is not complete")
        default = initializer.create(default_init or "uniform")
        description = initializer.InitDesc(self.name, {"__init__": init or self.init or default})
        self._copies, self._deferred_init = {}, (_listed(ctx), functools.partial(default, description))
        if shape_is_known(self._shape):
            self._finish_deferred_init()

    def reset_ctx(self, ctx: Contexts) -> None:
        """Move the values to other contexts."""
        if self._deferred_init:
            self._deferred_init = _listed(ctx), self._deferred_init[1]
        elif self._copies:
            self._place(self._reduce(), _listed(ctx))
        else:
            raise ArgumentError(f"{self.name} is on no context yet; call initialize() first")

    def set_data(self, data: Any) -> None:
        """Write `data` into the copy on every context."""
        contexts = self.list_ctx()
        self.shape = data.shape
        if not self._copies:
            self._place(data, contexts)
            return
        with switched(recording=False):
            for array in self._copies.values():
                array[:] = data

    def data(self, ctx: Context | None = None) -> NDArray:
        """Return the copy on `ctx`. Left out, that is the only one, or else the current context."""
        copies = self._ready_copies()
        if ctx is None and len(copies) == 1:
            return next(iter(copies.values()))
        try:
            return copies[ctx or current_context()]
        except KeyError:
            raise OperationError(f"{self.name} is on {list(copies)}, not on {ctx or current_context()}") from None

    def list_data(self) -> list[NDArray]:
        """Return the copy on each context."""
        return list(self._ready_copies().values())

    def row_sparse_data(self, row_id: NDArray) -> NDArray:
        """Return the rows at `row_id` of a row-sparse parameter, from the copy on that array's context."""
        return self.data(row_id.context).retain(row_id)

    def list_row_sparse_data(self, row_id: NDArray) -> list[NDArray]:
        """Return those rows from the copy on each context."""
        return [array.retain(row_id) for array in self.list_data()]

    def grad(self, ctx: Context | None = None) -> NDArray:
        """Return the gradient of `data(ctx)`."""
        gradient = self.data(ctx).grad
        if gradient is None:
            raise OperationError(f"{self.name} has no gradient, since its grad_req is 'null'")
        return gradient

    def list_grad(self) -> list[NDArray]:
        """Return the gradient on each context."""
        return [self.grad(context) for context in self._ready_copies()]

    def list_ctx(self) -> list[Context]:
        """Return the contexts that it is on, or will be on."""
        return list(self._deferred_init[0] if self._deferred_init else self._ready_copies())

    def zero_grad(self) -> None:
        """Set the gradient, if there is one, to zeros."""
        with switched(recording=False):
            for array in self._copies.values():
                if array.grad is not None:
                    array.grad[:] = 0

    def var(self) -> sym.Symbol:
        """Return the variable that stands for it in a graph."""
        if self._var is None:
            stype = None if self._stype == "default" else self._stype
            self._var = sym.var(self.name, None, self._shape, self.lr_mult, self.wd_mult, self._dtype, self.init, stype)
        return self._var

    def cast(self, dtype: Any) -> None:
        """Convert the values and the gradient to `dtype`."""
        as_dtype(dtype)
        self._dtype, self._var = dtype, None
        with switched(recording=False):
            self._copies = {context: array.astype(dtype) for context, array in self._copies.items()}
        self._attach_gradients()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._attach_gradients()  # An array is pickled or copied without its gradient.

    def __repr__(self) -> str:
        return f"{type(self).__name__} {self.name} (shape={self._shape}, dtype={self._dtype})"

    @property
    def _data(self) -> list[NDArray] | None:
        """Scripts test this, and `_grad`, against None to find what they have still to initialise or to clip."""
        return self.list_data() if self._copies else None

    @property
    def _grad(self) -> list[NDArray] | None:
        return self.list_grad() if self._copies and self._grad_req != "null" else None

    def _merged_shape(self, shape: int | Sequence[int]) -> tuple[int, ...]:
        new = as_shape(shape)
        pairs = list(zip(self._shape or new, new, strict=False))
        if len(self._shape or new) != len(new) or any(0 < old != size > 0 for old, size in pairs):
            raise ExpectationError(f"{self.name} has the shape {self._shape}, which {new} does not fit")
        return tuple(map(max, pairs))

    def _ready_copies(self) -> dict[Context, NDArray]:
        if self._copies:
            return self._copies
        if self._deferred_init:
            raise DeferredInitializationError(
                f"{self.name} has no values until the first forward pass completes its shape {self._shape}; "
                "run one, or give the layer its in_units or in_channels"
            )
        raise OperationError(f"{self.name} is not initialised; call initialize() on the network that holds it")

    def _finish_deferred_init(self) -> None:
        if self._deferred_init:
            if not shape_is_known(self._shape):
                raise ExpectationError(f"the inputs do not complete the shape {self._shape} of {self.name}; state it")
            contexts, fill = self._deferred_init
            with switched(recording=False, training=False):
                fill(values := nd.zeros(self._shape, dtype=self._dtype))
            self._place(values, contexts)

    def _load(self, values: NDArray, ctx: Contexts) -> None:
        """Take `values`, whether or not it has been initialised."""
        if self._copies:
            self.set_data(values)
        else:
            self.shape = values.shape
            self._place(values, self.list_ctx() if ctx is None and self._deferred_init else _listed(ctx))

    def _place(self, values: Any, contexts: list[Context]) -> None:
        with switched(recording=False):
            copies = {context: nd.array(values, context, self._dtype) for context in contexts}
            self._copies = {key: x if x.stype == self._stype else x.tostype(self._stype) for key, x in copies.items()}
        self._deferred_init = None
        self._attach_gradients()

    def _attach_gradients(self) -> None:
        for array in self._copies.values():
            array.attach_grad(self._grad_req, self._grad_stype)

    def _reduce(self) -> NDArray:
        """Return the mean of the copies, which differ where each has gathered statistics of its own."""
        first, *others = self.list_data()
        with switched(recording=False):
            return nd.add_n(first, *others) / (1 + len(others)) if others else first


class Constant(Parameter):
    """A parameter that is initialised to `value` and never trained."""

    def __init__(self, name: str, value: Any) -> None:
        self.value = value if isinstance(value, NDArray) else nd.array(value)
        super().__init__(name, shape=self.value.shape, dtype=self.value.dtype, differentiable=False)

    def initialize(
        self, init: Any = None, ctx: Contexts = None, default_init: Any = None, force_reinit: bool = False
    ) -> None:
        """Place the value on `ctx`. Only an explicit `init` gives it another."""
        super().initialize(init or initializer.Constant(self.value), ctx, default_init, force_reinit)


def shape_is_known(shape: Sequence[int] | None) -> bool:
    """Return whether there is a shape, and none of its sizes is open."""
    return bool(shape) and all(size > 0 for size in shape or ())


def as_shape(shape: Any) -> tuple[int, ...]:
    """Return a size or a sequence of them as a tuple of Python integers."""
    return tuple(int(size) for size in ((shape,) if np.ndim(shape) == 0 else shape))


def _listed(ctx: Contexts) -> list[Context]:
    return [ctx] if isinstance(ctx, Context) else list(ctx or [current_context()])
