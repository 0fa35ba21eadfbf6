"""Tables with a trained vector for each index."""

# ruff: noqa: D102  (A layer's `forward` is described on its class.)

from __future__ import annotations

from typing import Any, Self

from tenon.core.device import Device
from tenon.core.dtypes import DType
from tenon.core.errors import ShapeError
from tenon.core.tensor import Tensor
from tenon.nn import functional as F
from tenon.nn import init
from tenon.nn.module import Module
from tenon.nn.parameter import Parameter, blank
from tenon.ops.embedding import padding_row


class _Table(Module):
    def __init__(
        self,
        sizes: tuple[int, int],
        padding_idx: int | None,
        max_norm: float | None,
        norm_type: float,
        scale_grad_by_freq: bool,
        sparse: bool,
        weight: Tensor | None,
        device: Device | str | None,
        dtype: DType | None,
    ) -> None:
        super().__init__()
        self.num_embeddings, self.embedding_dim = sizes
        self.padding_idx, self.max_norm, self.norm_type = padding_row(padding_idx, sizes[0]), max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        if weight is not None and tuple(weight.shape) != sizes:
            raise ShapeError(f"{type(self).__name__}: the weight is {tuple(weight.shape)}, but must be {sizes}")
        self.weight = blank(*sizes, device=device, dtype=dtype) if weight is None else Parameter(weight, False)
        if weight is None:
            self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the vectors from the standard normal distribution."""
        init.normal_(self.weight)
        if self.padding_idx is not None:
            init.zeros_(self.weight.detach()[self.padding_idx])

    def _unusual(self, **usual: Any) -> list[str]:
        return [self._settings(name) for name, value in usual.items() if getattr(self, name) != value]


class Embedding(_Table):
    """A table with a trained vector for each index. The one at `padding_idx` starts at zero and is not trained."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        settings = padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse
        super().__init__((num_embeddings, embedding_dim), *settings, _weight, device, dtype)
        self.weight.requires_grad_(not _freeze)

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
    ) -> Self:
        """Return a table on the memory of `embeddings`, which is not trained if `freeze`."""
        return cls(
            *_sizes(embeddings), padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse, embeddings, freeze
        )

    def forward(self, input: Tensor) -> Tensor:
        settings = self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq, self.sparse
        return F.embedding(input, self.weight, *settings)

    def extra_repr(self) -> str:
        settings = self._unusual(padding_idx=None, max_norm=None, norm_type=2, scale_grad_by_freq=False)
        return ", ".join([f"{self.num_embeddings}, {self.embedding_dim}", *settings])


class EmbeddingBag(_Table):
    """`functional.embedding_bag`: the sum, mean or maximum of the `Embedding` of each bag of indices."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Tensor | None = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        settings = padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse
        super().__init__((num_embeddings, embedding_dim), *settings, _weight, device, dtype)
        self.mode, self.include_last_offset = mode, include_last_offset
        self.weight.requires_grad_()

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
    ) -> Self:
        """Return a table on the memory of `embeddings`, which is not trained if `freeze`."""
        rows, columns = _sizes(embeddings)
        settings = max_norm, norm_type, scale_grad_by_freq, mode, sparse
        table = cls(rows, columns, *settings, embeddings, include_last_offset, padding_idx)
        table.weight.requires_grad_(not freeze)
        return table

    def forward(self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None) -> Tensor:
        settings = self.max_norm, self.norm_type, self.scale_grad_by_freq, self.mode, self.sparse
        return F.embedding_bag(
            input, self.weight, offsets, *settings, per_sample_weights, self.include_last_offset, self.padding_idx
        )

    def extra_repr(self) -> str:
        settings = self._unusual(max_norm=None, norm_type=2, scale_grad_by_freq=False, mode=None, padding_idx=None)
        return ", ".join([f"{self.num_embeddings}, {self.embedding_dim}", *settings])


def _sizes(embeddings: Tensor) -> tuple[int, int]:
    if embeddings.ndim != 2:
        raise ShapeError(f"from_pretrained: embeddings must be a matrix, but are {tuple(embeddings.shape)}")
    return embeddings.shape[0], embeddings.shape[1]
