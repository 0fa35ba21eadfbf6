"""Deep copies and pickles of tensors. Tensors that shared memory still do, so a view brings all of its base along."""

from __future__ import annotations

import copy
import weakref
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from tenon.core.errors import GradientError
from tenon.core.spec import Spec
from tenon.core.state import Encoded, thread
from tenon.core.storage import Storage
from tenon.core.tensor import Tensor, wrap
from tenon.ops.conversion import clone
from tenon.ops.registry import attach

_OWN_FIELDS = {*Tensor.__annotations__, *(name for name in vars(Tensor) if name.startswith("_"))}


class _Block:
    """The bytes behind some tensors. While they are being copied it is one object, so it is copied once."""

    def __init__(self, owner: np.ndarray) -> None:
        self.owner = owner if owner.flags.writeable else owner.copy("K")
        self.storage = Storage()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Block, (self.owner.ravel("K").view(np.uint8),)


_blocks: weakref.WeakValueDictionary[int, _Block] = weakref.WeakValueDictionary()


@attach
def __copy__(input: Tensor) -> Tensor:
    return _rebuild(type(input), input._alias(), input.requires_grad, _attributes(input))


@attach
def __deepcopy__(input: Tensor, memo: dict[int, Any]) -> Tensor:
    if not input.is_leaf:
        raise GradientError("deepcopy: only a leaf tensor can be copied; detach() it first")
    if thread.interpreter is None and isinstance(input._data, np.ndarray):
        block, *place = _located(input)
        data = _on_block(copy.deepcopy(block, memo), *place)
    else:
        data = clone(input.detach())
    twin = memo[id(input)] = _rebuild(type(input), data, input.requires_grad, {})
    vars(twin).update(copy.deepcopy(_attributes(input), memo))
    if type(input) is Tensor and input.grad is not None:  # As in PyTorch, a parameter's copy starts with no gradient.
        twin.grad = copy.deepcopy(input.grad, memo)
    return twin


@attach
def __reduce__(input: Tensor) -> tuple[Any, ...]:
    if isinstance(input._data, Encoded):
        return _rewrap, (type(input), input._data, input._spec, input.requires_grad, _attributes(input))
    return _unpickle, (type(input), _located(input), input.requires_grad, _attributes(input))


def _located(x: Tensor) -> tuple[Any, ...]:
    """Return the arguments of `_on_block` that give `x`."""
    array = x._array("pickling")
    (low, high), owner = byte_bounds(array), None
    link: Any = array if x._cut is None or x._cut.is_severed(x) else x._cut.base._data
    while link is not None and array.size:
        if isinstance(link, np.ndarray) and link.flags.forc and link.flags.writeable:
            start, end = byte_bounds(link)
            owner = link if start <= low and high <= end else owner
        # What lies around a borrowed array, such as the rest of a data set, is no part of the tensor.
        link = getattr(link, "base", None) if type(x._storage) is Storage else None
    if owner is None:
        owner = array = array.copy()
    block = _blocks.setdefault(id(owner), _Block(owner))
    return block, x._spec, array.ctypes.data - owner.ctypes.data, array.strides


def _on_block(block: _Block, *place: Any) -> Tensor:
    spec: Spec = place[0]
    return wrap(np.ndarray(spec.shape, spec.dtype._numpy, block.owner, *place[1:]), spec, block.storage)


def _unpickle(kind: type[Tensor], place: tuple[Any, ...], requires_grad: bool, attributes: dict[str, Any]) -> Tensor:
    return _rebuild(kind, _on_block(*place), requires_grad, attributes)


def _rewrap(kind: type[Tensor], data: Encoded, spec: Spec, requires_grad: bool, attributes: dict[str, Any]) -> Tensor:
    return _rebuild(kind, wrap(data, spec), requires_grad, attributes)


def _attributes(x: Tensor) -> dict[str, Any]:
    """Return what the user or a subclass has set on `x`."""
    return {name: value for name, value in vars(x).items() if name not in _OWN_FIELDS}


def _rebuild(kind: type[Tensor], data: Tensor, requires_grad: bool, attributes: dict[str, Any]) -> Tensor:
    result = object.__new__(kind)
    result._point_at(data)
    result._requires_grad = requires_grad
    vars(result).update(attributes)
    return result
