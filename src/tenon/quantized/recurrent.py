"""Recurrent networks whose two products are quantized layers. Gates and states stay in float32."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from tenon.core.dtypes import DType, float16, int8, qint8
from tenon.core.errors import DTypeError, OperationError, ShapeError
from tenon.core.tensor import Tensor
from tenon.ops.dropout import dropout as drop
from tenon.ops.fused_cells import gru_step, lstm_step
from tenon.ops.packing import Packing
from tenon.ops.rearranging import cat, stack
from tenon.ops.sweeping import States, checked_states
from tenon.prims.cells import GRU, LSTM, Cell
from tenon.quantized.products import HalfLinear, Int8Linear

Layer = Int8Linear | HalfLinear


def int8_layers(*params: Any) -> tuple[Layer, Layer]:
    """Return the input's and the hidden state's layers from FBGEMM's twelve arguments, which alternate between them."""
    weights, biases, packed, offsets, scales, zero_points = zip(params[::2], params[1::2], strict=True)
    first, second = map(Int8Linear.checked, weights, packed, offsets, scales, zero_points, biases)
    return first, second


def run_step(cell: Cell, x: Tensor, hx: States, layers: tuple[Layer, Layer]) -> Sequence[Tensor]:
    """Return the states after one step on `(batch, features)`."""
    if x.ndim != 2:
        raise ShapeError(f"input must be (batch, features), but is {x._spec.shape}")
    return _step(cell, layers[0](x), _checked(cell, hx, x.shape[:1], layers), layers[1])


def run_dense(
    cell: Cell, input: Tensor, hx: States, params: Sequence[Any], has_biases: bool, num_layers: int, dropout: float,
    train: bool, bidirectional: bool, batch_first: bool, *, dtype: DType | None = None, use_dynamic: bool = False,
) -> tuple[Tensor, ...]:  # fmt: skip
    """Return the outputs and the last states, for sequences of one length."""
    if input.ndim != 3 or input.shape[batch_first] == 0:
        raise ShapeError(f"input must have 3 dimensions and a time step, but is {input._spec.shape}")
    x = input.transpose(0, 1) if batch_first else input
    layers = _layers(params, has_biases, num_layers, bidirectional, dtype, use_dynamic)
    output, *last = _run(cell, x.flatten(0, 1), [x.shape[1]] * len(x), hx, layers, dropout if train else 0.0)
    output = output.unflatten(0, x.shape[:2])
    return output.transpose(0, 1) if batch_first else output, *last


def run_packed(
    cell: Cell, data: Tensor, batch_sizes: Tensor, hx: States, params: Sequence[Any], has_biases: bool,
    num_layers: int, dropout: float, train: bool, bidirectional: bool, *, dtype: DType | None = None,
    use_dynamic: bool = False,
) -> tuple[Tensor, ...]:  # fmt: skip
    """Return the packed outputs, and the states after each sequence's own last step."""
    if data.ndim != 2:
        raise ShapeError(f"packed data must have 2 dimensions, but is {data._spec.shape}")
    Packing.of(data, batch_sizes)
    layers = _layers(params, has_biases, num_layers, bidirectional, dtype, use_dynamic)
    return _run(cell, data, batch_sizes.tolist(), hx, layers, dropout if train else 0.0)


def _layers(
    params: Sequence[Any], has_biases: bool, depth: int, bidirectional: bool, dtype: DType | None, use_dynamic: bool
) -> list[list[tuple[Layer, Layer]]]:
    """Return the pair of layers for each depth and direction."""
    if dtype not in (None, int8, qint8, float16):
        raise DTypeError(f"dtype must be tenon.qint8, tenon.int8 or tenon.float16, but is {dtype}")
    if use_dynamic or not has_biases:
        raise OperationError("params must be tensors that include the biases, so has_biases=True and use_dynamic=False")
    make: Callable[..., tuple[Layer, Layer]] = _half_layers if dtype is float16 else int8_layers
    size, directions = 4 if dtype is float16 else 12, 1 + bidirectional
    if depth < 1 or len(params) != depth * directions * size:
        raise OperationError(f"{depth} layers take {directions * size} params each, but got {len(params)} in all")
    pairs = (make(*params[start : start + size]) for start in range(0, len(params), size))
    return [list(itertools.islice(pairs, directions)) for _ in range(depth)]


def _half_layers(w_ih: Tensor, w_hh: Tensor, b_ih: Tensor, b_hh: Tensor) -> tuple[Layer, Layer]:
    return HalfLinear(w_ih, b_ih), HalfLinear(w_hh, b_hh)


def _run(
    cell: Cell,
    x: Tensor,
    sizes: Sequence[int],
    hx: States,
    stages: Sequence[Sequence[tuple[Layer, Layer]]],
    dropout: float,
) -> tuple[Tensor, ...]:
    """Run on packed rows, of which each time step has one of `sizes`."""
    pairs = [pair for stage in stages for pair in stage]
    states, lasts = _checked(cell, hx, (len(pairs), sizes[0]), *pairs), []  # type: ignore[var-annotated]
    for depth, stage in enumerate(stages):
        x, outputs = drop(x, dropout) if depth else x, []
        for is_backward, (from_input, from_hidden) in enumerate(stage):
            shares = from_input(x).split(sizes)  # One scale serves the whole sequence, as in PyTorch.
            order = slice(None, None, -1 if is_backward else 1)
            hiddens, last = _sweep(cell, shares[order], [each[len(lasts)] for each in states], from_hidden)
            outputs.append(cat(hiddens[order]))
            lasts.append(last)
        x = cat(outputs, 1)
    return x, *(stack(each) for each in zip(*lasts, strict=True))


def _sweep(
    cell: Cell, shares: Sequence[Tensor], states: list[Tensor], layer: Layer
) -> tuple[list[Tensor], list[Tensor]]:
    """Return each step's hidden states, and the last states. A sequence that a step leaves out keeps its own."""
    hiddens = []
    for share in shares:
        count = share.shape[0]
        fresh = _step(cell, share, [each[:count] for each in states], layer)
        hiddens.append(fresh[0])
        states = [
            new if new.shape == old.shape else cat([new, old[count:]]) for new, old in zip(fresh, states, strict=True)
        ]
    return hiddens, states


def _step(cell: Cell, share: Tensor, states: Sequence[Tensor], layer: Layer) -> Sequence[Tensor]:
    """Return the next states, given the input's `share` of the gates."""
    recalled = layer(states[0])
    if cell is GRU:
        return gru_step(share, recalled, states[0])[:1]
    if cell is LSTM:
        return lstm_step(share + recalled, states[1])[:2]
    return cell.step(share + recalled, states[0])[:1]


def _checked(cell: Cell, hx: States, leading: tuple[int, ...], *pairs: tuple[Layer, Layer]) -> list[Tensor]:
    states = checked_states(cell, hx, leading, pairs[0][1].weight, None)
    rows = (3 if cell is GRU else cell.gates) * states[0].shape[-1]
    for layer in itertools.chain(*pairs):
        if layer.weight.shape[:1] != (rows,):
            raise ShapeError(f"a weight is {layer.weight._spec.shape}, but the gates of {cell} take {rows} rows")
    return [state.detach() for state in states]
