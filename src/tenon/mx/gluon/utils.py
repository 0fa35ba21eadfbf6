"""`gluon.utils`: sharing a batch among contexts, clipping gradients, and checking files."""

from __future__ import annotations

import hashlib
import itertools
import math
import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from tenon.core.errors import ArgumentError, ExpectationError
from tenon.mx import ndarray as nd
from tenon.mx.context import Context
from tenon.mx.gluon.parameter.single import shape_is_known
from tenon.mx.modes import switched
from tenon.mx.ndarray.ndarray import NDArray

__all__ = ["HookHandle", "check_sha1", "clip_global_norm", "shape_is_known", "split_and_load", "split_data"]


def split_data(data: NDArray, num_slice: int, batch_axis: int = 0, even_split: bool = True) -> list[NDArray]:
    """Return `num_slice` consecutive parts of `data`. Without `even_split`, the first ones may be longer by one."""
    size, spare = divmod(data.shape[batch_axis], num_slice)
    if not size or (even_split and spare):
        advice = "; see even_split" if size else ""
        raise ArgumentError(f"axis {batch_axis} of {data.shape} does not divide into {num_slice} slices{advice}")
    edges = [part * size + min(part, spare) for part in range(num_slice + 1)]
    return [nd.slice_axis(data, axis=batch_axis, begin=begin, end=end) for begin, end in itertools.pairwise(edges)]


def split_and_load(
    data: Any, ctx_list: Sequence[Context], batch_axis: int = 0, even_split: bool = True
) -> list[NDArray]:
    """Return the parts that `split_data` gives, each on its context."""
    array = data if isinstance(data, NDArray) else nd.array(data, ctx=ctx_list[0])
    parts = [array] if len(ctx_list) == 1 else split_data(array, len(ctx_list), batch_axis, even_split)
    return [part.as_in_context(context) for part, context in zip(parts, ctx_list, strict=True)]


def clip_global_norm(arrays: Sequence[NDArray], max_norm: float, check_isfinite: bool = True) -> Any:
    """Scale `arrays` in place so that their joint 2-norm is at most `max_norm`, and return the norm that they had.

    With `check_isfinite` that is a number, and NaN or infinity gives a warning. Without, it is an array.
    """
    if not arrays:
        raise ExpectationError("clip_global_norm: there are no arrays")
    with switched(recording=False):
        norm = math.hypot(*(nd.norm(array.astype("float32", copy=False)).asscalar() for array in arrays))
        if check_isfinite and not math.isfinite(norm):
            warnings.warn(f"clip_global_norm: the norm is {norm}, so the clipped values mean nothing", stacklevel=2)
        if (scale := max_norm / (norm + 1e-8)) < 1:
            for array in arrays:
                nd._internal._mul_scalar(array, scalar=scale, out=array)
    result = nd.array([norm], arrays[0].context, arrays[0].dtype)
    return result.asscalar() if check_isfinite else result


def check_sha1(filename: str | os.PathLike[str], sha1_hash: str) -> bool:
    """Return whether the file's SHA-1 digest, in hexadecimal, is `sha1_hash`."""
    digest = hashlib.sha1(usedforsecurity=False)
    with open(filename, "rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest() == sha1_hash


class HookHandle:
    """Keeps a hook on a block until `detach`, or the end of a `with`."""

    def __init__(self, hooks: dict[HookHandle, Callable[..., Any]], hook: Callable[..., Any]) -> None:
        self._hooks = hooks
        hooks[self] = hook

    def detach(self) -> None:
        """Remove the hook."""
        self._hooks.pop(self, None)

    def __enter__(self) -> HookHandle:
        return self

    def __exit__(self, *error: object) -> None:
        self.detach()
