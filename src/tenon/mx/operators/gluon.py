"""Operators that only the graphs of Gluon's layers hold."""

from __future__ import annotations

from tenon.core.dims import Symbolic
from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_shape
from tenon.mx.operators.shape import concat
from tenon.mx.registry import mxnet_operator


@mxnet_operator("_rnn_param_concat")
def rnn_param_concat(*data: Tensor, num_args: int, dim: int = 1) -> Tensor:
    """Join a recurrent layer's flattened weights into the one vector that `RNN` takes."""
    # Only the first level's input weights can be of unknown size, and both directions' are alike.
    unknown = [part for part in data if isinstance(part.shape[0], Symbolic)]
    for part in unknown[1:]:
        expect_shape("an input weight", part, unknown[0].shape)
    return concat(*data, num_args=num_args, dim=dim)
