"""Layers that take their first size from their first input, or from a `state_dict`, and then become ordinary ones."""

from __future__ import annotations

import inspect
from typing import Any

from tenon.autograd.modes import no_grad
from tenon.core.state import needs_data
from tenon.core.tensor import Tensor
from tenon.nn import channel_norms, convolution
from tenon.nn.linear import Linear
from tenon.nn.module import Module
from tenon.nn.parameter import Parameter, UninitializedBuffer, UninitializedParameter, is_lazy
from tenon.random import fork_rng


class _Lazy(Module):
    """Comes before an ordinary layer among the bases, and takes that layer's arguments without the first."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._becomes: Any = next(cls for cls in type(self).__mro__ if not issubclass(cls, _Lazy))
        self._arguments = args, kwargs
        given = inspect.signature(self._becomes).bind(0, *args, **kwargs).arguments
        with fork_rng():
            super().__init__(given.get("groups", 1), *args, **kwargs)  # type: ignore[call-arg]
        self._size_name = next(iter(given))
        setattr(self, self._size_name, 0)
        for name, tensor in self._own_state().items():
            if tensor.ndim:
                kind = UninitializedParameter if isinstance(tensor, Parameter) else UninitializedBuffer
                setattr(self, name, kind(dtype=tensor.dtype))
        self._handle = self.register_forward_pre_hook(_Lazy._before_first_call, prepend=True, with_kwargs=True)

    def has_uninitialized_params(self) -> bool:
        """Return whether any tensor is still without a shape."""
        return any(map(is_lazy, self._own_state().values()))

    def _size_of_input(self, input: Tensor) -> int:
        return input.shape[1]

    def _size_of_weight(self, weight: Tensor) -> int:
        return weight.shape[0]

    def _before_first_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        needs_data("a lazy module makes its parameters on its first call")
        self._materialize(self._size_of_input(args[0] if args else kwargs["input"]))

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any, **named: Any) -> None:
        super()._load_from_state_dict(state_dict, prefix, *rest, **named)
        saved = state_dict.get(f"{prefix}weight", state_dict.get(f"{prefix}running_mean"))
        if isinstance(saved, Tensor) and not is_lazy(saved) and self.has_uninitialized_params():
            self._materialize(self._size_of_weight(saved))

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars or self.has_uninitialized_params())

    def _materialize(self, size: int) -> None:
        args, kwargs = self._arguments
        model = self._becomes(size, *args, **kwargs)
        tensor: Any
        for name, tensor in self._own_state().items():
            if is_lazy(tensor):
                tensor.materialize(getattr(model, name).shape)
                with no_grad():
                    tensor.copy_(getattr(model, name))
        setattr(self, self._size_name, size)
        self._handle.remove()
        if type(self).__module__ == __name__:  # A subclass of the user's keeps its own methods.
            self.__class__ = self._becomes
            del self._becomes, self._arguments, self._size_name, self._handle


class _LazyConvolution(_Lazy):
    def _size_of_input(self, input: Tensor) -> int:
        return input.shape[-1 - len(self.kernel_size)]

    def _size_of_weight(self, weight: Tensor) -> int:
        return (
            weight.shape[0] if isinstance(self, convolution._TransposedConvolution) else weight.shape[1] * self.groups
        )


class LazyLinear(_Lazy, Linear):
    """`Linear` without `in_features`."""

    def _size_of_input(self, input: Tensor) -> int:
        return input.shape[-1]

    def _size_of_weight(self, weight: Tensor) -> int:
        return weight.shape[1]


class LazyConv1d(_LazyConvolution, convolution.Conv1d):
    """`Conv1d` without `in_channels`."""


class LazyConv2d(_LazyConvolution, convolution.Conv2d):
    """`Conv2d` without `in_channels`."""


class LazyConv3d(_LazyConvolution, convolution.Conv3d):
    """`Conv3d` without `in_channels`."""


class LazyConvTranspose1d(_LazyConvolution, convolution.ConvTranspose1d):
    """`ConvTranspose1d` without `in_channels`."""


class LazyConvTranspose2d(_LazyConvolution, convolution.ConvTranspose2d):
    """`ConvTranspose2d` without `in_channels`."""


class LazyConvTranspose3d(_LazyConvolution, convolution.ConvTranspose3d):
    """`ConvTranspose3d` without `in_channels`."""


class LazyBatchNorm1d(_Lazy, channel_norms.BatchNorm1d):
    """`BatchNorm1d` without `num_features`."""


class LazyBatchNorm2d(_Lazy, channel_norms.BatchNorm2d):
    """`BatchNorm2d` without `num_features`."""


class LazyBatchNorm3d(_Lazy, channel_norms.BatchNorm3d):
    """`BatchNorm3d` without `num_features`."""


class _LazyInstanceNorm(_Lazy):
    """As in PyTorch, and unlike the ordinary layer, it has a weight and running statistics by default."""

    def __init__(
        self,
        eps: float = 1e-5,
        momentum: float = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(eps, momentum, affine, track_running_stats, *args, **kwargs)

    def _size_of_input(self, input: Tensor) -> int:
        return input.shape[-min(self._ranks)]


class LazyInstanceNorm1d(_LazyInstanceNorm, channel_norms.InstanceNorm1d):
    """`InstanceNorm1d` without `num_features`."""


class LazyInstanceNorm2d(_LazyInstanceNorm, channel_norms.InstanceNorm2d):
    """`InstanceNorm2d` without `num_features`."""


class LazyInstanceNorm3d(_LazyInstanceNorm, channel_norms.InstanceNorm3d):
    """`InstanceNorm3d` without `num_features`."""
