"""Dense, embedding, dropout and reshaping layers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenon.core.errors import ExpectationError
from tenon.mx.gluon.block import HybridBlock
from tenon.mx.gluon.nn.activations import Activation


class Affine(HybridBlock):
    """Base of the layers that have a weight, perhaps a bias, and perhaps an activation after them."""

    def _build(
        self,
        shape: Sequence[int],
        units: int,
        activation: str | None,
        use_bias: bool,
        weight_initializer: Any,
        bias_initializer: Any,
        **settings: Any,
    ) -> None:
        self.weight = self.params.get(
            "weight", shape=shape, init=weight_initializer, allow_deferred_init=True, **settings
        )
        self.bias = self.params.get("bias", shape=units, init=bias_initializer, **settings) if use_bias else None
        with self.name_scope():
            self.act = Activation(activation, prefix=f"{activation}_") if activation else None

    def _activated(self, x: Any) -> Any:
        return x if self.act is None else self.act(x)


class Dense(Affine):
    """`activation(x @ weight.T + bias)`. `flatten` first merges all axes after the batch; `in_units` 0 is inferred."""

    def __init__(
        self,
        units: int,
        activation: str | None = None,
        use_bias: bool = True,
        flatten: bool = True,
        dtype: Any = "float32",
        weight_initializer: Any = None,
        bias_initializer: Any = "zeros",
        in_units: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._units, self._flatten = units, flatten
        self._build((units, in_units), units, activation, use_bias, weight_initializer, bias_initializer, dtype=dtype)

    def hybrid_forward(self, F: Any, x: Any, weight: Any, bias: Any = None) -> Any:
        settings = {"no_bias": bias is None, "num_hidden": self._units, "flatten": self._flatten}
        return self._activated(F.FullyConnected(x, weight, bias, name="fwd", **settings))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.weight.shape[1] or None} -> {self._units}, {self.act or 'linear'})"


class Embedding(HybridBlock):
    """Looks up a vector of `output_dim` for each index below `input_dim`. `sparse_grad` allows lazy updates."""

    def __init__(
        self,
        input_dim: int,
        output_dim: int,
        dtype: Any = "float32",
        weight_initializer: Any = None,
        sparse_grad: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        shape = (input_dim, output_dim)
        self._sparse = {"sparse_grad": True} if sparse_grad else {}
        grad_stype = "row_sparse" if sparse_grad else "default"
        self.weight = self.params.get(
            "weight", shape=shape, init=weight_initializer, dtype=dtype, grad_stype=grad_stype
        )

    def hybrid_forward(self, F: Any, x: Any, weight: Any) -> Any:
        (rows, columns), dtype = self.weight.shape, self.weight.dtype
        return F.Embedding(x, weight, input_dim=rows, output_dim=columns, dtype=dtype, name="fwd", **self._sparse)

    def __repr__(self) -> str:
        return "{}({} -> {}, {})".format(type(self).__name__, *self.weight.shape, self.weight.dtype)


class Dropout(HybridBlock):
    """In training, zeroes each element with probability `rate` and scales up the rest. `axes` share their draws."""

    def __init__(self, rate: float, axes: Sequence[int] = (), **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._rate, self._axes = rate, axes

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.Dropout(x, p=self._rate, axes=self._axes, name="fwd") if self._rate else F.identity(x)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p = {self._rate}, axes={self._axes})"


class Flatten(HybridBlock):
    """Merges all axes after the first."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.Flatten(x)

    def __repr__(self) -> str:
        return type(self).__name__


class ReflectionPad2D(HybridBlock):
    """Mirrors the edges of images outward, by one width all round, or by a width before and after each of four axes."""

    def __init__(self, padding: int | Sequence[int] = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._padding = tuple(padding) if isinstance(padding, Sequence) else (0,) * 4 + (padding,) * 4
        if len(self._padding) != 8:
            raise ExpectationError(f"ReflectionPad2D: padding must be one width or eight, but is {padding}")

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.pad(x, mode="reflect", pad_width=self._padding)
