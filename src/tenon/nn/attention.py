"""The multi-head attention layer, and PyTorch's choice among its attention kernels."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Iterator

from tenon.core.device import Device
from tenon.core.dtypes import DType
from tenon.core.errors import ArgumentError, ExpectationError
from tenon.core.tensor import Tensor
from tenon.nn import init
from tenon.nn.linear import Linear
from tenon.nn.module import Module
from tenon.nn.parameter import blank
from tenon.ops.multi_head import multi_head_attention_forward


class SDPBackend(enum.Enum):
    """PyTorch's kernels for `scaled_dot_product_attention`."""

    ERROR = -1
    MATH = 0
    FLASH_ATTENTION = 1
    EFFICIENT_ATTENTION = 2
    CUDNN_ATTENTION = 3
    OVERRIDEABLE = 4


@contextlib.contextmanager
def sdpa_kernel(backends: SDPBackend | list[SDPBackend], set_priority: bool = False) -> Iterator[None]:
    """Name the kernels that PyTorch may use inside the block. They compute one function, so this changes nothing."""
    if not all(isinstance(each, SDPBackend) for each in (backends if isinstance(backends, list) else [backends])):
        raise ExpectationError(f"sdpa_kernel: backends must be an SDPBackend or a list of them, but got {backends!r}")
    yield


class MultiheadAttention(Module):
    """`functional.multi_head_attention_forward` with trained projections.

    `in_proj_weight` stacks those of the queries, keys and values. If `kdim` or `vdim` differs from `embed_dim`, they
    are `q_proj_weight`, `k_proj_weight` and `v_proj_weight` instead.
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        super().__init__()
        if min(embed_dim, num_heads) < 1:
            raise ArgumentError(f"MultiheadAttention: embed_dim={embed_dim} and num_heads={num_heads} must be positive")
        if embed_dim % num_heads:
            raise ExpectationError(f"MultiheadAttention: num_heads={num_heads} must divide embed_dim={embed_dim}")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim, self.vdim = (embed_dim if size is None else size for size in (kdim, vdim))
        self.dropout, self.add_zero_attn, self.batch_first = dropout, add_zero_attn, batch_first
        self._qkv_same_embed_dim = is_stacked = self.kdim == self.vdim == embed_dim

        def declare(name: str, is_present: bool, *sizes: int) -> None:
            self.register_parameter(name, blank(*sizes, device=device, dtype=dtype) if is_present else None)

        declare("in_proj_weight", is_stacked, 3 * embed_dim, embed_dim)
        for name, features in zip("qkv", (embed_dim, self.kdim, self.vdim), strict=True):
            declare(f"{name}_proj_weight", not is_stacked, embed_dim, features)
        declare("in_proj_bias", bias, 3 * embed_dim)
        declare("bias_k", add_bias_kv, 1, 1, embed_dim)
        declare("bias_v", add_bias_kv, 1, 1, embed_dim)
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, dtype)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for fill, parameters in (
            (init.xavier_uniform_, (self.in_proj_weight, self.q_proj_weight, self.k_proj_weight, self.v_proj_weight)),
            (init.zeros_, (self.in_proj_bias, self.out_proj.bias)),
            (init.xavier_normal_, (self.bias_k, self.bias_v)),
        ):
            for parameter in parameters:
                if parameter is not None:
                    fill(parameter)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """Return the result and the attention weights. A bool mask is true where a key is hidden."""
        is_swapped = self.batch_first and query.ndim == 3
        if is_swapped and query is key is value:  # Still one tensor, so that one product projects it.
            query = key = value = query.transpose(0, 1)
        elif is_swapped:
            query, key, value = (each.transpose(0, 1) for each in (query, key, value))
        output, weights = multi_head_attention_forward(
            query, key, value, self.embed_dim, self.num_heads, self.in_proj_weight, self.in_proj_bias,
            self.bias_k, self.bias_v, self.add_zero_attn, self.dropout, self.out_proj.weight, self.out_proj.bias,
            self.training, key_padding_mask, need_weights, attn_mask,
            not self._qkv_same_embed_dim, self.q_proj_weight, self.k_proj_weight, self.v_proj_weight,
            average_attn_weights=average_attn_weights, is_causal=is_causal,
        )  # fmt: skip
        return output.transpose(0, 1) if is_swapped else output, weights
