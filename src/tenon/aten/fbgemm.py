"""FBGEMM's linear layers, and the recurrent networks made of them.

A packed weight is opaque in PyTorch. Here it is a copy of the matrix, as int8 or float16.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenon.aten.vocabulary import aten
from tenon.core.dtypes import int8
from tenon.core.errors import ShapeError
from tenon.core.tensor import Tensor
from tenon.ops.recurrent import is_packed
from tenon.prims.cells import GRU, LSTM, RNN_RELU, RNN_TANH, Cell
from tenon.prims.creation import copy
from tenon.quantized import products, recurrent


@aten(exposed=True)
def fbgemm_linear_quantize_weight(input: Tensor) -> tuple[Tensor, Tensor, float, int]:
    """Return a weight as int8, the sum of each row less its zero points, the scale and the zero point."""
    return products.quantize_weight(input)


@aten(exposed=True)
def fbgemm_pack_quantized_matrix(input: Tensor, K: int | None = None, N: int | None = None) -> Tensor:
    """Return the int8 weight `(N, K)` as `fbgemm_linear_int8_weight` takes it."""
    products.check_matrix("input", input, int8)
    if N not in (None, input.shape[0]) or K not in (None, input.shape[1]):
        raise ShapeError(f"input is {input._spec.shape}, but (N, K) is {(N, K)}")
    return copy(input)


@aten(exposed=True)
def fbgemm_pack_gemm_matrix_fp16(input: Tensor) -> Tensor:
    """Return a float32 weight as `fbgemm_linear_fp16_weight` takes it, clipped to the range of float16."""
    return products.halve_weight(input)


@aten(exposed=True)
@aten(name="fbgemm_linear_int8_weight_fp32_activation", exposed=True)
def fbgemm_linear_int8_weight(
    input: Tensor, weight: Tensor, packed: Tensor, col_offsets: Tensor, weight_scale: float, weight_zero_point: int,
    bias: Tensor,
) -> Tensor:  # fmt: skip
    """Return `linear` in float32, from integer products with `input` quantized to uint8 over its own range."""
    return products.Int8Linear.checked(weight, packed, col_offsets, weight_scale, weight_zero_point, bias)(input)


@aten(exposed=True)
@aten(name="fbgemm_linear_fp16_weight_fp32_activation", exposed=True)
def fbgemm_linear_fp16_weight(input: Tensor, packed_weight: Tensor, bias: Tensor | None) -> Tensor:
    """Return `linear` in float32, with a weight that is stored as float16."""
    return products.HalfLinear(packed_weight, bias)(input)


def _declare_cell(name: str, cell: Cell) -> None:
    def step(
        input: Tensor, hx: Tensor | Sequence[Tensor], w_ih: Tensor, w_hh: Tensor, b_ih: Tensor, b_hh: Tensor,
        packed_ih: Tensor, packed_hh: Tensor, col_offsets_ih: Tensor, col_offsets_hh: Tensor, scale_ih: float,
        scale_hh: float, zero_point_ih: int, zero_point_hh: int,
    ) -> Any:  # fmt: skip
        weights = w_ih, w_hh, b_ih, b_hh, packed_ih, packed_hh, col_offsets_ih, col_offsets_hh
        layers = recurrent.int8_layers(*weights, scale_ih, scale_hh, zero_point_ih, zero_point_hh)
        states = recurrent.run_step(cell, input, hx, layers)
        return tuple(states) if cell is LSTM else states[0]

    step.__doc__ = f"Return `{name}_cell`, with `fbgemm_linear_int8_weight` for both products."
    aten(name=f"quantized_{name}_cell", exposed=True)(step)


def _declare_network(name: str, cell: Cell) -> None:
    def run(*args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
        return (recurrent.run_packed if is_packed(args, kwargs) else recurrent.run_dense)(cell, *args, **kwargs)

    run.__doc__ = f"""Return `{name}`, on quantized weights.

    For each layer and direction, `params` holds the twelve arguments that follow `hx` in `quantized_{name}_cell`.
    With `dtype=float16` it holds two results of `fbgemm_pack_gemm_matrix_fp16`, and two biases.
    """
    aten(name=f"quantized_{name}", exposed=True)(run)


_declare_cell("lstm", LSTM)
_declare_cell("gru", GRU)
_declare_cell("rnn_tanh", RNN_TANH)
_declare_cell("rnn_relu", RNN_RELU)
_declare_network("lstm", LSTM)
_declare_network("gru", GRU)
