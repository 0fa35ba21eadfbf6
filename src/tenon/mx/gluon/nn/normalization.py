"""Layers that standardise, then scale by `gamma` and shift by `beta`.

Without `scale` or `center`, that parameter exists but is not trained. `in_channels` 0 is inferred.
"""

from __future__ import annotations

from typing import Any

from tenon.mx.gluon.block import HybridBlock
from tenon.mx.gluon.block.imported import statistics_dtype
from tenon.mx.gluon.parameter import Parameter


class _Normalization(HybridBlock):
    _kwargs: dict[str, Any]

    def _build(self, size: int, center: bool, scale: bool, beta_initializer: Any, gamma_initializer: Any) -> None:
        self.gamma = self._vector("gamma", size, gamma_initializer, scale)
        self.beta = self._vector("beta", size, beta_initializer, center)

    def _vector(self, name: str, size: int, init: Any, is_trained: bool) -> Parameter:
        settings = {"grad_req": "write" if is_trained else "null", "differentiable": self._may_train(is_trained)}
        return self.params.get(name, shape=size, init=init, allow_deferred_init=True, **settings)

    def _may_train(self, is_trained: bool) -> bool:
        """Return whether a later change of `grad_req` is heeded."""
        return True

    def __repr__(self) -> str:
        settings = ", ".join(f"{key}={value}" for key, value in self._shown().items())
        return f"{type(self).__name__}({settings})"

    def _shown(self) -> dict[str, Any]:
        return self._kwargs | {"in_channels": self.gamma.shape[0]}


class BatchNorm(_Normalization):
    """Standardises each channel along `axis`: in training over the batch, and otherwise by running statistics.

    Those keep the fraction `momentum` at each step. With `use_global_stats` they serve in training too, unchanged.
    """

    def __init__(
        self,
        axis: int = 1,
        momentum: float = 0.9,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        use_global_stats: bool = False,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        running_mean_initializer: Any = "zeros",
        running_variance_initializer: Any = "ones",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._kwargs = {"axis": axis, "eps": epsilon, "momentum": momentum}
        self._kwargs |= {"fix_gamma": not scale, "use_global_stats": use_global_stats}
        self._build(in_channels, center, scale, beta_initializer, gamma_initializer)
        self.running_mean = self._vector("running_mean", in_channels, running_mean_initializer, False)
        self.running_var = self._vector("running_var", in_channels, running_variance_initializer, False)

    def cast(self, dtype: Any) -> None:
        """Convert the parameters to `dtype`, but to nothing narrower than float32."""
        super().cast(statistics_dtype(dtype))

    def hybrid_forward(self, F: Any, x: Any, gamma: Any, beta: Any, running_mean: Any, running_var: Any) -> Any:
        return F.BatchNorm(x, gamma, beta, running_mean, running_var, name="fwd", **self._kwargs)

    def _may_train(self, is_trained: bool) -> bool:
        return is_trained

    def _shown(self) -> dict[str, Any]:
        return self._kwargs | {"in_channels": self.gamma.shape[0] or None}


class BatchNormReLU(BatchNorm):
    """`BatchNorm`, then ReLU."""

    def hybrid_forward(self, F: Any, x: Any, *args: Any, **kwargs: Any) -> Any:
        return F.relu(super().hybrid_forward(F, x, *args, **kwargs))


class InstanceNorm(_Normalization):
    """Standardises each channel along `axis` of each sample."""

    def __init__(
        self,
        axis: int = 1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = False,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        in_channels: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._kwargs = {"eps": epsilon, "axis": axis, "center": center, "scale": scale}
        self._build(in_channels, center, scale, beta_initializer, gamma_initializer)

    def hybrid_forward(self, F: Any, x: Any, gamma: Any, beta: Any) -> Any:
        def swapped(data: Any) -> Any:
            return data if self._kwargs["axis"] == 1 else F.swapaxes(data, 1, self._kwargs["axis"])

        return swapped(F.InstanceNorm(swapped(x), gamma, beta, eps=self._kwargs["eps"], name="fwd"))


class LayerNorm(_Normalization):
    """Standardises along `axis`."""

    def __init__(
        self,
        axis: int = -1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        in_channels: int = 0,
        prefix: str | None = None,
        params: Any = None,
    ) -> None:
        super().__init__(prefix, params)
        self._kwargs = {"eps": epsilon, "axis": axis, "center": center, "scale": scale}
        self._build(in_channels, center, scale, beta_initializer, gamma_initializer)

    def hybrid_forward(self, F: Any, x: Any, gamma: Any, beta: Any) -> Any:
        return F.LayerNorm(x, gamma, beta, axis=self._kwargs["axis"], eps=self._kwargs["eps"])


class GroupNorm(_Normalization):
    """Standardises each of `num_groups` groups of channels in each sample. A group has one scale and one shift."""

    def __init__(
        self,
        num_groups: int = 1,
        epsilon: float = 1e-5,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = "zeros",
        gamma_initializer: Any = "ones",
        prefix: str | None = None,
        params: Any = None,
    ) -> None:
        super().__init__(prefix, params)
        self._kwargs = {"eps": epsilon, "num_groups": num_groups, "center": center, "scale": scale}
        self._build(num_groups, center, scale, beta_initializer, gamma_initializer)

    def hybrid_forward(self, F: Any, x: Any, gamma: Any, beta: Any) -> Any:
        return F.GroupNorm(x, gamma, beta, num_groups=self._kwargs["num_groups"], eps=self._kwargs["eps"])

    def _shown(self) -> dict[str, Any]:
        return self._kwargs
