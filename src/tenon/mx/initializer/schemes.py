"""The initializers, each of which fills weights in its own way."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tenon.core import dtypes
from tenon.mx.adapting import ops
from tenon.mx.initializer.base import InitDesc, Initializer, alias, create, register
from tenon.mx.ndarray import NDArray, empty


@alias("zeros")
class Zero(Initializer):
    """Fills weights with 0."""

    _init_weight = Initializer._init_zero


@alias("ones")
class One(Initializer):
    """Fills weights with 1."""

    _init_weight = Initializer._init_one


@register
class Constant(Initializer):
    """Fills weights with `value`: a number, or an array that broadcasts to them."""

    def __init__(self, value: Any) -> None:
        super().__init__(value=value)
        self.value = value

    def _init_weight(self, name: str, arr: NDArray) -> None:
        arr[:] = self.value


@register
class Uniform(Initializer):
    """Draws weights evenly from `[-scale, scale]`."""

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)
        self.scale = scale

    def _init_weight(self, name: str, arr: NDArray) -> None:
        _draw(arr, "uniform", self.scale)


@register
class Normal(Initializer):
    """Draws weights from a normal distribution of mean 0 and standard deviation `sigma`."""

    def __init__(self, sigma: float = 0.01) -> None:
        super().__init__(sigma=sigma)
        self.sigma = sigma

    def _init_weight(self, name: str, arr: NDArray) -> None:
        _draw(arr, "gaussian", self.sigma)


@register
class Orthogonal(Initializer):
    """Makes each weight `scale` times a matrix with orthonormal rows or columns."""

    def __init__(self, scale: float = 1.414, rand_type: str = "uniform") -> None:
        super().__init__(scale=scale, rand_type=rand_type)
        self.scale, self.rand_type = scale, _one_of("rand_type", rand_type, "uniform", "normal")

    def _init_weight(self, name: str, arr: NDArray) -> None:
        shape = arr.shape[0], math.prod(arr.shape[1:])
        _draw(noise := empty(shape), self.rand_type, 1)
        left, _, right = np.linalg.svd(noise.asnumpy(), full_matrices=False)
        arr[:] = self.scale * (left if left.shape == shape else right).reshape(arr.shape)


@register
class Xavier(Initializer):
    """Draws weights with a bound ("uniform") or a standard deviation ("gaussian") of `sqrt(magnitude / fan)`.

    The fan is the number of inputs to a unit ("in"), the number of outputs ("out"), or their mean ("avg").
    """

    def __init__(self, rnd_type: str = "uniform", factor_type: str = "avg", magnitude: float = 3) -> None:
        super().__init__(rnd_type=rnd_type, factor_type=factor_type, magnitude=magnitude)
        self.rnd_type = _one_of("rnd_type", rnd_type, "uniform", "gaussian")
        self.factor_type, self.magnitude = _one_of("factor_type", factor_type, "avg", "in", "out"), float(magnitude)

    def _init_weight(self, name: str, arr: NDArray) -> None:
        if arr.ndim < 2:
            raise ValueError(f"{type(self).__name__} needs two axes or more, but {name} is {arr.shape}")
        outputs, inputs, *window = arr.shape
        units = {"in": inputs, "out": outputs, "avg": (inputs + outputs) / 2}[self.factor_type]
        _draw(arr, self.rnd_type, math.sqrt(self.magnitude / (units * math.prod(window))))


@register
class MSRAPrelu(Xavier):
    """Draws normal weights that keep the variance steady through rectifiers whose negative side has this `slope`."""

    def __init__(self, factor_type: str = "avg", slope: float = 0.25) -> None:
        super().__init__("gaussian", factor_type, 2 / (1 + slope**2))
        self._kwargs = {"factor_type": factor_type, "slope": slope}


@register
class Bilinear(Initializer):
    """Makes the weight with which a deconvolution interpolates linearly."""

    _init_weight = Initializer._init_bilinear


@register
class LSTMBias(Initializer):
    """Fills the bias of an LSTM with 0, but for the forget gate's quarter."""

    def __init__(self, forget_bias: float = 1.0) -> None:
        super().__init__(forget_bias=forget_bias)
        self.forget_bias = forget_bias

    def _init_weight(self, name: str, arr: NDArray) -> None:
        hidden = len(arr) // 4
        arr[:] = 0
        arr[hidden : 2 * hidden] = self.forget_bias


@register
class FusedRNN(Initializer):
    """Fills the flat parameters of `RNN` gate by gate, with `init`, or with the model's initializer if that is None."""

    def __init__(
        self,
        init: Any,
        num_hidden: int,
        num_layers: int,
        mode: str,
        bidirectional: bool = False,
        forget_bias: float = 1.0,
    ) -> None:
        self._init = None if init is None else create(init)
        _one_of("mode", mode, "rnn_relu", "rnn_tanh", "lstm", "gru")
        sizes = {"num_hidden": num_hidden, "num_layers": num_layers, "mode": mode, "bidirectional": bidirectional}
        super().__init__(init=self._init and self._init.dumps(), **sizes, forget_bias=forget_bias)

    def _init_weight(self, name: str, arr: NDArray) -> None:
        whole = getattr(name, "global_init", None)
        start, init = 0, self._init or whole
        if init is None or init is self:
            raise ValueError(f"FusedRNN: {name} needs an init, since the model has no other initializer")
        for title, shape in self._pieces(arr.size):
            piece = arr[start : start + math.prod(shape)].reshape(shape)
            start += piece.size
            if title.endswith("_f_bias"):
                piece[:] = self._kwargs["forget_bias"]
            else:
                init(InitDesc(title, global_init=whole), piece)

    def _pieces(self, size: int) -> list[tuple[str, tuple[int, ...]]]:
        hidden, layers, mode = (self._kwargs[key] for key in ("num_hidden", "num_layers", "mode"))
        sides = "lr" if self._kwargs["bidirectional"] else "l"
        gates = {"lstm": ["_i", "_f", "_c", "_o"], "gru": ["_r", "_z", "_o"]}.get(mode, [""])
        between = hidden * len(sides)
        first = size // (between * len(gates)) - layers * (hidden + 2) - (layers - 1) * between
        widths = {
            f"{side}{layer}_{source}{gate}": width
            for layer in range(layers)
            for side in sides
            for source, width in (("i2h", between if layer else first), ("h2h", hidden))
            for gate in gates
        }
        weights = [(f"{title}_weight", (hidden, width)) for title, width in widths.items()]
        return [*weights, *((f"{title}_bias", (hidden,)) for title in widths)]


def _draw(arr: NDArray, kind: str, scale: float) -> None:
    dtype = dtypes.float64 if arr.dtype is np.float64 else dtypes.float32
    unit = 2 * ops.rand(arr.shape, dtype=dtype) - 1 if kind == "uniform" else ops.randn(arr.shape, dtype=dtype)
    arr[:] = NDArray(unit * float(scale))


def _one_of(argument: str, value: str, *choices: str) -> str:
    if value not in choices:
        raise ValueError(f"{argument} must be one of {choices}, but is {value!r}")
    return value
