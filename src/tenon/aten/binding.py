"""The helpers that the Rust and OCaml bindings of libtorch add to ATen."""

from __future__ import annotations

import builtins
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tenon.aten.vocabulary import aten, same
from tenon.autograd import grad
from tenon.core.dtypes import DType
from tenon.core.errors import ArgumentTypeError, DTypeError, OperationError, RangeError, ShapeError
from tenon.core.tensor import Tensor
from tenon.nn import functional
from tenon.ops import from_data
from tenon.ops.arguments import Place
from tenon.ops.creation import ones_like
from tenon.ops.random import randint

same("copy_")


def _declare_ranked(name: str, read: Callable[[Tensor], Sequence[int]], rank: int) -> None:
    def ranked(self: Tensor) -> Any:
        if self.ndim != rank:
            raise ShapeError(f"expected {rank} dimensions, but the tensor is {tuple(self.shape)}")
        return tuple(read(self)) if rank > 1 else read(self)[0]

    ranked.__doc__ = f"Return the {name}{'s' * (rank > 1)} of a tensor that must be {rank}-dimensional."
    aten(name=f"{name}{rank}")(ranked)


for _rank in range(1, 7):
    _declare_ranked("size", Tensor.size, _rank)
    _declare_ranked("stride", Tensor.stride, _rank)


@aten()
def cross_entropy_for_logits(self: Tensor, targets: Tensor) -> Tensor:
    """Return the mean cross entropy, in float32, between logits along the last dimension and the classes `targets`."""
    return functional.nll_loss(functional.log_softmax(self.float(), -1), targets)


@aten()
def accuracy_for_logits(self: Tensor, targets: Tensor) -> Tensor:
    """Return the share, in float32, of rows whose largest logit is at the class in `targets`."""
    return (self.argmax(-1) == targets).float().mean()


@aten()
def onehot(self: Tensor, labels: int) -> Tensor:
    """Return float32 vectors of `labels`, along a new last dimension, that are 1 at each class in `self`."""
    return functional.one_hot(self.long(), labels).float()


@aten()
def flat_view(self: Tensor) -> Tensor:
    """Return the view with all dimensions after the first merged into one."""
    if not self.ndim:
        raise RangeError("a 0-dim tensor has no first dimension to keep")
    return self.view(self.size(0), -1)


@aten()
def max_pool2d_default(self: Tensor, ksize: int) -> Tensor:
    """Return the maximum of each square of `ksize`, with no overlap or padding."""
    return functional.max_pool2d(self, ksize)


@aten()
def avg_pool2d_default(self: Tensor, ksize: int) -> Tensor:
    """Return the mean of each square of `ksize`, with no overlap or padding."""
    return functional.avg_pool2d(self, ksize)


@aten()
def random_batch(self: Tensor, batch_size: int) -> Tensor:
    """Return `batch_size` rows, drawn with replacement."""
    return self.index_select(0, randint(self.size(0), (batch_size,)))


@aten()
def random_batch2(t1: Tensor, t2: Tensor, batch_size: int, device: Place = None) -> tuple[Tensor, Tensor]:
    """Return the same `batch_size` rows of both tensors, drawn with replacement."""
    if t1.shape[:1] != t2.shape[:1]:
        raise ShapeError(f"t1 {tuple(t1.shape)} and t2 {tuple(t2.shape)} must have as many rows as each other")
    rows = randint(t1.size(0), (batch_size,), device=device)
    return t1.index_select(0, rows), t2.index_select(0, rows)


@aten()
def get(self: Tensor, index: int) -> Tensor:
    """Return the view at `index` along the first dimension."""
    return self.select(0, index)


@aten()
def double_value(self: Tensor, idx: Sequence[int] = ()) -> float:
    """Return the element at the indices `idx` as a float."""
    return float(self[tuple(idx)].item())


@aten()
def int64_value(self: Tensor, idx: Sequence[int] = ()) -> int:
    """Return the element at the indices `idx` as an int."""
    return int(self[tuple(idx)].item())


@aten()
def kind(self: Tensor) -> DType:
    """Return the dtype."""
    return self.dtype


@aten()
def totype(self: Tensor, scalar_type: DType) -> Tensor:
    """Return `self` in the dtype `scalar_type`."""
    return self.to(dtype=scalar_type)


@aten()
def to_kind(self: Tensor, kind: DType) -> Tensor:
    """Return `self` in the dtype `kind`."""
    return self.to(dtype=kind)


@aten()
def to_device(self: Tensor, device: Place) -> Tensor:
    """Return `self` on `device`."""
    return self.to(device=device)


@aten()
def from_slice(data: Sequence[Any]) -> Tensor:
    """Return a tensor that holds a copy of `data`."""
    return from_data.tensor(data)


@aten()
def copy(self: Tensor, src: Tensor | None = None, non_blocking: bool = False) -> Tensor:
    """Return a copy of `self`, or with `src` what `copy_` would make of that copy."""
    return self.clone() if src is None else self.clone().copy_(src)


@aten()
def copy_data(self: Tensor, dst: Any, numel: int) -> None:
    """Copy the first `numel` elements, in row-major order, to `dst`: a writable buffer of the same dtype."""
    try:
        target = from_data.from_numpy(np.asarray(dst if isinstance(dst, np.ndarray) else memoryview(dst)))
    except TypeError:
        raise ArgumentTypeError(f"dst must be a buffer such as a NumPy array, but got {type(dst).__name__}") from None
    if target.dtype is not self.dtype:
        raise DTypeError(f"dst holds {target.dtype}, but the tensor is {self.dtype}")
    if not 0 <= numel <= min(self.numel(), target.numel()):
        raise OperationError(f"cannot copy {numel} of {self.numel()} elements to a buffer of {target.numel()}")
    target.view(-1)[:numel] = self.detach().reshape(-1)[:numel]


@aten()
def shallow_clone(self: Tensor) -> Tensor:
    """Return a second handle on the same tensor. A Python name is such a handle, so this is `self`."""
    return self


@aten()
def defined(self: Tensor | None) -> bool:
    """Return whether there is a tensor. None stands for libtorch's undefined one, such as a missing gradient."""
    return self is not None


@aten()
def set_requires_grad(self: Tensor, r: bool) -> Tensor:
    """Set whether autograd records operations on this leaf, and return it."""
    return self.requires_grad_(r)


@aten()
def zero_grad(self: Tensor) -> None:
    """Detach and zero the gradient, if there is one."""
    if self.grad is not None:
        self.grad = self.grad.detach().zero_()


@aten()
def run_backward(
    tensors: Sequence[Tensor], inputs: Sequence[Tensor], keep_graph: bool = False, create_graph: bool = False
) -> list[Tensor | None]:
    """Return the gradient of the sum of all of `tensors` for each of `inputs`."""
    ones = [ones_like(tensor) for tensor in tensors]
    return list(grad(tensors, inputs, ones, retain_graph=keep_graph, create_graph=create_graph))


@aten()
def print(self: Tensor) -> None:
    """Print the tensor to standard output."""
    builtins.print(self)


@aten()
def to_tensor_list(tensors: Sequence[Tensor | None]) -> list[Tensor]:
    """Return the tensors before the first None.

    The OCaml binding reads a C array of pointers up to its null this way. Python has sequences and no pointers.
    """
    return list(itertools.takewhile(lambda tensor: tensor is not None, tensors))  # type: ignore[arg-type]
