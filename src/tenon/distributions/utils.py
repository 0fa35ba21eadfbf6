"""The helpers that distributions are written with, a user's own too."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from tenon.autograd.modes import enable_grad
from tenon.core import dtypes
from tenon.core.errors import ArgumentError
from tenon.core.limits import finfo
from tenon.core.spec import broadcast
from tenon.core.tensor import Tensor
from tenon.ops.arguments import Place
from tenon.ops.random import randn
from tenon.prims.pointwise import cast

__all__ = ["broadcast_all", "clamp_probs", "lazy_property", "logits_to_probs", "probs_to_logits"]


def broadcast_all(*values: Any) -> tuple[Tensor, ...]:
    """Return tensors and numbers as tensors of one shape. Numbers take the dtype of the first tensor."""
    if not all(isinstance(value, Tensor | int | float) for value in values):
        raise ArgumentError("a distribution's parameters must be tensors or numbers")
    dtype = next((value.dtype for value in values if isinstance(value, Tensor)), dtypes.get_default_dtype())
    tensors = [value if isinstance(value, Tensor) else cast(value, dtype).clone() for value in values]
    shape = broadcast(*(tensor.shape for tensor in tensors))
    return tuple(tensor if tensor.shape == shape else tensor.expand(shape) for tensor in tensors)


def clamp_probs(probs: Tensor) -> Tensor:
    """Return probabilities moved just inside `(0, 1)`, so that their logarithms are finite."""
    return probs.clamp(finfo(probs.dtype).eps, 1 - finfo(probs.dtype).eps)


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    """Return the chances of the categories in the last dimension, or with `is_binary` of each element by itself."""
    return logits.sigmoid() if is_binary else logits.softmax(-1)


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    """Return the finite logarithms of `probs`, or with `is_binary` of their odds."""
    return clamp_probs(probs).logit() if is_binary else clamp_probs(probs).log()


class lazy_property(functools.cached_property[Any]):
    """A property that is computed once. It has a history even if it is first read under `no_grad`."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        with enable_grad():
            return super().__get__(instance, owner)


def sum_last(x: Tensor, count: int) -> Tensor:
    """Return the sum over the last `count` dimensions."""
    return x.sum(list(range(-count, 0))) if count else x


# PyTorch's private names, which custom distributions import.
_sum_rightmost = sum_last


def _standard_normal(shape: Sequence[int], dtype: dtypes.DType, device: Place) -> Tensor:
    return randn(shape, dtype=dtype, device=device)
