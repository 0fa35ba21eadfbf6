"""Normalisation layers. A `weight` starts at one and a `bias` at zero."""

# ruff: noqa: D102  (A layer's `forward` is described on its class.)

from __future__ import annotations

from collections.abc import Sequence

from tenon.core.device import Device
from tenon.core.dtypes import DType
from tenon.core.errors import ArgumentError
from tenon.core.tensor import Tensor
from tenon.nn import functional as F
from tenon.nn import init
from tenon.nn.module import Module
from tenon.nn.parameter import blank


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

    def forward(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, self.normalized_shape, self.weight, self.eps)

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


class LocalResponseNorm(Module):
    """`functional.local_response_norm`: divides each channel by a power of the energy of the `size` around it."""

    def __init__(self, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> None:
        super().__init__()
        self.size, self.alpha, self.beta, self.k = size, alpha, beta, k

    def forward(self, input: Tensor) -> Tensor:
        return F.local_response_norm(input, self.size, self.alpha, self.beta, self.k)

    def extra_repr(self) -> str:
        return f"{self.size}, {self._settings('alpha', 'beta', 'k')}"


class CrossMapLRN2d(LocalResponseNorm):
    """`LocalResponseNorm` of a batch of images, under its older name."""

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim != 4:
            raise ArgumentError(f"CrossMapLRN2d: input must have 4 dimensions, but is {tuple(input.shape)}")
        return super().forward(input)


def _sizes(shape: int | Sequence[int]) -> tuple[int, ...]:
    return tuple(shape) if isinstance(shape, Sequence) else (shape,)
