"""Normalisation layers. A `weight` starts at one and a `bias` at zero."""

# ruff: noqa: D102  (A layer's `forward` is described on its class.)

from __future__ import annotations

from collections.abc import Sequence

from tenon.core import dtypes
from tenon.core.device import Device
from tenon.core.dtypes import DType
from tenon.core.errors import ArgumentError
from tenon.core.tensor import Tensor
from tenon.nn import functional as F
from tenon.nn import init
from tenon.nn.module import Module
from tenon.nn.parameter import blank
from tenon.ops.creation import ones, zeros
from tenon.prims.pointwise import cast


class _Affine(Module):
    """A layer that ends by scaling and shifting, if it has the parameters to."""

    def __init__(
        self, sizes: Sequence[int], weight: bool, bias: bool, device: Device | str | None, dtype: DType | None
    ) -> None:
        super().__init__()
        self.register_parameter("weight", blank(*sizes, device=device, dtype=dtype) if weight else None)
        self.register_parameter("bias", blank(*sizes, device=device, dtype=dtype) if weight and bias else None)
        _Affine.reset_parameters(self)

    def reset_parameters(self) -> None:
        """Set the weight to one and the bias to zero."""
        if self.weight is not None:
            init.ones_(self.weight)
        if self.bias is not None:
            init.zeros_(self.bias)

    def _affine_settings(self, *names: str) -> str:
        return f"{self._settings(*names)}, bias={self.bias is not None}"


class _BatchNorm(_Affine):
    _ranks: tuple[int, ...]
    _optional = ("num_batches_tracked",)  # Older checkpoints lack it.

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Device | str | None = None,
        dtype: DType | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__((num_features,), affine, bias, device, dtype)
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        self.register_buffer("running_mean", zeros(num_features, dtype=dtype) if track_running_stats else None)
        self.register_buffer("running_var", ones(num_features, dtype=dtype) if track_running_stats else None)
        self.register_buffer("num_batches_tracked", zeros((), dtype=dtypes.int64) if track_running_stats else None)

    def reset_running_stats(self) -> None:
        """Forget the batches seen so far."""
        if self.running_mean is not None:
            init.zeros_(self.running_mean)
            init.ones_(self.running_var)
            init.zeros_(self.num_batches_tracked)

    def reset_parameters(self) -> None:
        """Forget the batches seen so far, and set the weight to one and the bias to zero."""
        self.reset_running_stats()
        super().reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim not in self._ranks:
            ranks = " or ".join(map(str, self._ranks))
            raise ArgumentError(
                f"{type(self).__name__}: input must have {ranks} dimensions, but is {tuple(input.shape)}"
            )
        if self.running_mean is None or (self.training and not self.track_running_stats):
            return F.batch_norm(input, None, None, self.weight, self.bias, training=True, eps=self.eps)
        tensors = input, self.running_mean, self.running_var, self.weight, self.bias
        if not self.training:
            return F.batch_norm(*tensors, eps=self.eps)
        batches = self.num_batches_tracked
        momentum = 1 / cast(batches + 1, dtypes.float64) if self.momentum is None else self.momentum
        output = F.batch_norm(*tensors, training=True, momentum=momentum, eps=self.eps)
        batches.add_(1)
        return output

    def extra_repr(self) -> str:
        settings = self._affine_settings("eps", "momentum", "affine")
        return f"{self.num_features}, {settings}, {self._settings('track_running_stats')}"


class BatchNorm1d(_BatchNorm):
    """Standardises each channel of `(batch, channels)` or `(batch, channels, length)`, as `BatchNorm2d` does."""

    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    """Standardises each channel of `(batch, channels, height, width)`, then scales and shifts it.

    Training uses the batch's statistics and keeps running ones, which evaluation uses. Those move by the fraction
    `momentum` on each batch, or with None are the plain average of all batches.
    """

    _ranks = (4,)


class LayerNorm(_Affine):
    """Standardises over the last axes, of `normalized_shape`, then scales and shifts each element."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        sizes = _sizes(normalized_shape)
        super().__init__(sizes, elementwise_affine, bias, device, dtype)
        self.normalized_shape, self.eps, self.elementwise_affine = sizes, eps, elementwise_affine

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return f"{self.normalized_shape}, {self._affine_settings('eps', 'elementwise_affine')}"


class RMSNorm(_Affine):
    """Divides by the root mean square over the last axes, of `normalized_shape`, then scales each element."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Device | str | None = None,
        dtype: DType | None = None,
    ) -> None:
        sizes = _sizes(normalized_shape)
        super().__init__(sizes, elementwise_affine, False, device, dtype)
        self.normalized_shape, self.eps, self.elementwise_affine = sizes, eps, elementwise_affine

    def forward(self, input: Tensor) -> Tensor:
        return F.rms_norm(input, self.normalized_shape, self.weight, self.eps)

    def extra_repr(self) -> str:
        return f"{self.normalized_shape}, {self._settings('eps', 'elementwise_affine')}"


class GroupNorm(_Affine):
    """Standardises each sample within `num_groups` groups of channels, then scales and shifts each channel."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Device | str | None = None,
        dtype: DType | None = None,
        *,
        bias: bool = True,
    ) -> None:
        if num_groups < 1 or num_channels % num_groups:
            raise ArgumentError(f"GroupNorm: num_groups={num_groups} must divide num_channels={num_channels}")
        super().__init__((num_channels,), affine, bias, device, dtype)
        self.num_groups, self.num_channels, self.eps, self.affine = num_groups, num_channels, eps, affine

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return f"{self.num_groups}, {self.num_channels}, {self._affine_settings('eps', 'affine')}"


def _sizes(shape: int | Sequence[int]) -> tuple[int, ...]:
    return tuple(shape) if isinstance(shape, Sequence) else (shape,)
