"""Runs a function of several elementwise steps as one loop, where the tensors are large enough to repay that."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tenon.core.settings import with_settings
from tenon.core.tensor import Tensor
from tenon.prims.base import Composite, Native


@with_settings
class _Steps(Composite):
    function: Callable[..., Tensor]

    def composite(self, *inputs: Tensor) -> Tensor:
        return self.function(*inputs)


def in_one_pass(function: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
    """Return `function(*inputs)`, which must be a new tensor. Kernels are kept for each `function`: pass no closure."""
    for x in inputs:
        if type(x._data) is np.ndarray and x._data.size >= Native.least_work:
            return _Steps(function)(*inputs)
    return function(*inputs)
