"""ATen's recurrent networks, those of cuDNN and MIOpen among them."""

from __future__ import annotations

from collections.abc import Sequence

from tenon.aten.vocabulary import aten, same
from tenon.core import dtypes
from tenon.core.errors import OperationError
from tenon.core.tensor import Tensor
from tenon.ops.from_data import tensor
from tenon.ops.packing import pack, unpack
from tenon.ops.sweeping import run_dense, run_packed
from tenon.prims.cells import CELLS, LSTM
from tenon.prims.creation import full

same("lstm", "gru", "rnn_tanh", "rnn_relu", "lstm_cell", "gru_cell", "rnn_tanh_cell", "rnn_relu_cell")
aten(name="_pack_padded_sequence", exposed=True)(pack)
aten(name="_pad_packed_sequence", exposed=True)(unpack)


@aten(exposed=True)
def _cudnn_rnn(
    input: Tensor, weight: Sequence[Tensor], weight_stride0: int, weight_buf: Tensor | None,
    hx: Tensor, cx: Tensor | None, mode: int, hidden_size: int, proj_size: int, num_layers: int, batch_first: bool,
    dropout: float, train: bool, bidirectional: bool, batch_sizes: Sequence[int], dropout_state: Tensor | None,
) -> tuple[Tensor, ...]:  # fmt: skip
    """Run `rnn_relu`, `rnn_tanh`, `lstm` or `gru`, for `mode` 0 to 3: packed, unless `batch_sizes` is empty.

    Returns the outputs, the last hidden states, the last cells, the reserve and the weight buffer. The last two are
    cuDNN's private memory, and are empty here. For the same reason `weight_buf` and `dropout_state` are not read:
    the weights come from `weight`, and dropout draws from Tenon's generator.
    """
    if mode not in range(len(CELLS)):
        raise OperationError(f"mode must be 0 (ReLU), 1 (tanh), 2 (LSTM) or 3 (GRU), but got {mode}")
    cell = list(CELLS.values())[mode]
    if (cx is not None) != (cell is LSTM):
        raise OperationError(f"an LSTM needs cx and no other network takes it, but mode {mode} is {cell}")
    sizes = hx.size(-1), (hx if cx is None else cx).size(-1)
    if sizes != (proj_size or hidden_size, hidden_size):
        raise OperationError(f"hidden_size={hidden_size} and proj_size={proj_size} do not fit states of {sizes} units")
    network = hx if cx is None else (hx, cx), weight, weight_stride0 >= 4, num_layers, dropout, train, bidirectional
    if batch_sizes:
        output, h, *c = run_packed(cell, input, tensor(batch_sizes), *network)
    else:
        output, h, *c = run_dense(cell, input, *network, batch_first)
    return output, h, c[0] if c else full((0,), 0, input.dtype), full((0,), 0, dtypes.uint8), full((0,), 0, input.dtype)


@aten(exposed=True)
def miopen_rnn(
    input: Tensor, weight: Sequence[Tensor], weight_stride0: int, hx: Tensor, cx: Tensor | None, mode: int,
    hidden_size: int, num_layers: int, batch_first: bool, dropout: float, train: bool, bidirectional: bool,
    batch_sizes: Sequence[int], dropout_state: Tensor | None,
) -> tuple[Tensor, ...]:  # fmt: skip
    """`_cudnn_rnn` with no projection."""
    settings = num_layers, batch_first, dropout, train, bidirectional, batch_sizes, dropout_state
    return _cudnn_rnn(input, weight, weight_stride0, None, hx, cx, mode, hidden_size, 0, *settings)
