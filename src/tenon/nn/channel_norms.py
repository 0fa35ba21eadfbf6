"""Batch and instance normalisation: the layers that can keep running statistics of each channel."""

from __future__ import annotations

from typing import Any

from tenon.core import dtypes
from tenon.core.device import Device
from tenon.core.dtypes import DType
from tenon.core.errors import ArgumentError
from tenon.core.tensor import Tensor
from tenon.nn import functional as F
from tenon.nn import init
from tenon.nn.module import Module
from tenon.nn.normalization import _Affine
from tenon.ops.creation import ones, zeros
from tenon.prims.pointwise import cast


class _ChannelNorm(_Affine):
    """A layer with parameters and running statistics for each channel."""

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

    def extra_repr(self) -> str:
        settings = self._affine_settings("eps", "momentum", "affine")
        return f"{self.num_features}, {settings}, {self._settings('track_running_stats')}"

    def _check_rank(self, input: Tensor) -> None:
        if input.ndim not in self._ranks:
            ranks = " or ".join(map(str, self._ranks))
            raise ArgumentError(
                f"{type(self).__name__}: input must have {ranks} dimensions, but is {tuple(input.shape)}"
            )


class _BatchNorm(_ChannelNorm):
    def forward(self, input: Tensor) -> Tensor:
        self._check_rank(input)
        if self.running_mean is None or (self.training and not self.track_running_stats):
            return self._by_batch(input, None, None, self.weight, self.bias, momentum=0.0)
        tensors = input, self.running_mean, self.running_var, self.weight, self.bias
        if not self.training:
            return F.batch_norm(*tensors, eps=self.eps)
        batches = self.num_batches_tracked
        momentum = 1 / cast(batches + 1, dtypes.float64) if self.momentum is None else self.momentum
        output = self._by_batch(*tensors, momentum=momentum)
        batches.add_(1)
        return output

    def _by_batch(self, *tensors: Any, momentum: float | Tensor) -> Tensor:
        return F.batch_norm(*tensors, training=True, momentum=momentum, eps=self.eps)


class BatchNorm1d(_BatchNorm):
    """Standardises each channel of `(batch, channels)` or `(batch, channels, length)`, as `BatchNorm2d` does."""

    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    """Standardises each channel of `(batch, channels, height, width)`, then scales and shifts it.

    Training uses the batch's statistics and keeps running ones, which evaluation uses. Those move by the fraction
    `momentum` on each batch, or with None are the plain average of all batches.
    """

    _ranks = (4,)


class BatchNorm3d(_BatchNorm):
    """Standardises each channel of `(batch, channels, depth, height, width)`, as `BatchNorm2d` does."""

    _ranks = (5,)


class SyncBatchNorm(_BatchNorm):
    """Batch normalisation that trains on the statistics of all ranks of `process_group` together.

    Their batches may differ in size, or be empty. In evaluation, or in a single process, it is the ordinary layer.
    """

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: Any = None,
        device: Device | str | None = None,
        dtype: DType | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)
        self.process_group = process_group

    @classmethod
    def convert_sync_batchnorm(cls, module: Module, process_group: Any = None) -> Module:
        """Return `module` with each batch norm, itself included, replaced by this layer on the same tensors."""
        if isinstance(module, _BatchNorm):
            settings = module.num_features, module.eps, module.momentum, module.affine, module.track_running_stats
            layer = cls(*settings, process_group).train(module.training)
            for name in ("weight", "bias", "running_mean", "running_var", "num_batches_tracked"):
                setattr(layer, name, getattr(module, name))
            for name, child in module._modules.items():
                layer.add_module(name, child)
            module = layer
        for name, child in list(module._modules.items()):
            if child is not None:
                module.add_module(name, cls.convert_sync_batchnorm(child, process_group))
        return module

    def _check_rank(self, input: Tensor) -> None:
        if input.ndim < 2:
            raise ArgumentError(f"SyncBatchNorm: input must have 2 or more dimensions, but is {tuple(input.shape)}")

    def _by_batch(self, *tensors: Any, momentum: float | Tensor) -> Tensor:
        from tenon.distributed import groups, statistics  # Most programs never need these.

        if self.training and groups.is_initialized():
            group = groups.resolve("SyncBatchNorm", self.process_group)
            if group.size() > 1:
                x, mean, variance, weight, bias = tensors
                return statistics.batch_norm(group, x, mean, variance, weight, bias, momentum, self.eps)
        return super()._by_batch(*tensors, momentum=momentum)


class _InstanceNorm(_ChannelNorm):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Device | str | None = None,
        dtype: DType | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)

    def forward(self, input: Tensor) -> Tensor:
        self._check_rank(input)
        is_batched = input.ndim == self._ranks[1]
        if self.affine and input.shape[int(is_batched)] != self.num_features:
            raise ArgumentError(f"{type(self).__name__}: input {tuple(input.shape)} needs {self.num_features} channels")
        tensors = (
            input if is_batched else input.unsqueeze(0),
            self.running_mean,
            self.running_var,
            self.weight,
            self.bias,
        )
        output = F.instance_norm(
            *tensors, self.training or not self.track_running_stats, self.momentum or 0.0, self.eps
        )
        return output if is_batched else output.squeeze(0)


class InstanceNorm1d(_InstanceNorm):
    """Standardises each channel of each sample of `(batch, channels, length)`, as `InstanceNorm2d` does."""

    _ranks = (2, 3)


class InstanceNorm2d(_InstanceNorm):
    """Standardises each channel of each image of `(batch, channels, height, width)`, or of one without a batch.

    With `track_running_stats`, training keeps running statistics, and evaluation uses those.
    """

    _ranks = (3, 4)


class InstanceNorm3d(_InstanceNorm):
    """Standardises each channel of each sample of `(batch, channels, depth, height, width)`, as in two dimensions."""

    _ranks = (4, 5)
