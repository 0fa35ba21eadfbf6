"""`mx.init`: the first values of parameters, chosen by their names and attributes."""

from __future__ import annotations

import json
import logging
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tenon.core import dtypes
from tenon.mx.adapting import ops
from tenon.mx.base import MXNetError
from tenon.mx.catalog import Catalog
from tenon.mx.ndarray import NDArray, empty, load

__all__ = [
    "Bilinear",
    "Constant",
    "FusedRNN",
    "InitDesc",
    "Initializer",
    "LSTMBias",
    "Load",
    "MSRAPrelu",
    "Mixed",
    "Normal",
    "One",
    "Orthogonal",
    "Uniform",
    "Xavier",
    "Zero",
    "alias",
    "create",
    "register",
]

_RULES_BY_SUFFIX = {
    **{suffix: suffix for suffix in ("weight", "bias", "gamma", "beta")},
    **dict.fromkeys(("min", "moving_mean", "moving_inv_var", "moving_avg"), "zero"),
    **dict.fromkeys(("max", "moving_var"), "one"),
}


class InitDesc(str):
    """A parameter's name, with its attributes and the initializer of the whole model."""

    attrs: Mapping[str, str]
    global_init: Any

    def __new__(cls, name: str, attrs: Mapping[str, str] | None = None, global_init: Any = None) -> InitDesc:
        """Return `name` as a string that carries the rest."""
        desc = super().__new__(cls, name)
        desc.attrs, desc.global_init = attrs or {}, global_init
        return desc


class Initializer:
    """Fills arrays. A subclass defines `_init_weight(name, arr)`, and passes its settings up for `dumps`.

    That serves names that end in "weight". A "bias" or "beta" is zeros and a "gamma" is ones. A parameter that has an
    `__init__` attribute gets the initializer that is stored there, whatever its name.
    """

    _verbose = False

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def set_verbosity(self, verbose: bool = False, print_func: Callable[[NDArray], str] | None = None) -> Initializer:
        """Log `print_func` of each array that is filled, by default its root mean square, and return `self`."""
        self._verbose, self._print_func = verbose, print_func or _root_mean_square
        return self

    def dumps(self) -> str:
        """Return the JSON from which `create` makes this initializer again."""
        return json.dumps([type(self).__name__.lower(), self._kwargs], default=lambda x: np.asarray(x).tolist())

    def __call__(self, desc: str, arr: NDArray) -> None:
        """Fill `arr`, which is the parameter that `desc` names."""
        if not isinstance(desc, str):
            raise TypeError(f"desc must be an InitDesc or a string, but is of type {type(desc).__name__}")
        if isinstance(desc, InitDesc) and desc.global_init is None:
            desc.global_init = self
        if rule := getattr(desc, "attrs", {}).get("__init__"):
            _from_attribute(desc, rule)._init_weight(desc, arr)
        else:
            rule = _rule_for(desc)
            getattr(self, f"_init_{rule}")(desc, arr)
        if self._verbose:
            logging.info("Initialized %s as %s: %s", desc, rule, self._print_func(arr))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.dumps() == other.dumps()

    def __hash__(self) -> int:
        return hash(type(self))

    def _init_weight(self, name: str, arr: NDArray) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _init_weight")

    def _init_zero(self, name: str, arr: NDArray) -> None:
        arr[:] = 0

    def _init_one(self, name: str, arr: NDArray) -> None:
        arr[:] = 1

    _init_bias = _init_beta = _init_zero
    _init_gamma = _init_one

    def _init_loc_bias(self, name: str, arr: NDArray) -> None:
        arr[:] = np.eye(2, 3).ravel()  # The affine map that moves nothing.

    def _init_bilinear(self, name: str, arr: NDArray) -> None:
        height, width = arr.shape[2:]
        scale = math.ceil(width / 2)
        tent = 1 - abs(np.arange(max(height, width)) - (scale - (1 + scale % 2) / 2)) / scale
        arr[:] = np.outer(tent[:height], tent[:width])

    def _init_default(self, name: str, arr: NDArray) -> None:
        raise ValueError(
            f"cannot tell how to initialize {name}, which does not end in weight, bias, gamma or beta; "
            "give it an initializer of its own with mx.sym.Variable(init=...)"
        )


_CATALOG = Catalog(Initializer, "initializer")
register, alias, create = _CATALOG.register, _CATALOG.alias, _CATALOG.create


class Load:
    """Copies from a dict of arrays or a `.params` file. Parameters that are not there go to `default_init`."""

    def __init__(self, param: Any, default_init: Any = None, verbose: bool = False) -> None:
        arrays = param if isinstance(param, Mapping) else load(param)
        self.param = {re.sub("^(arg|aux):", "", name): array for name, array in arrays.items()}
        self.default_init, self.verbose = default_init, verbose

    def __call__(self, name: str, arr: NDArray) -> None:
        """Fill `arr`, which is the parameter `name`."""
        if name in self.param:
            if self.param[name].shape != arr.shape:
                raise ValueError(f"Load: {name} must be {arr.shape}, but is stored as {self.param[name].shape}")
            arr[:] = self.param[name]
        elif self.default_init is None:
            raise ValueError(f"Load: there is no value for {name}, and no default_init")
        else:
            self.default_init(name, arr)
        if self.verbose:
            logging.info("Initialized %s by %s", name, "loading" if name in self.param else "default")


class Mixed:
    """Hands each parameter to the initializer of the first regular expression that matches the start of its name."""

    def __init__(self, patterns: Sequence[str], initializers: Sequence[Any]) -> None:
        if len(patterns) != len(initializers):
            raise ValueError(f"Mixed: got {len(patterns)} patterns for {len(initializers)} initializers")
        self.map = list(zip(map(re.compile, patterns), initializers, strict=True))

    def __call__(self, name: str, arr: NDArray) -> None:
        """Fill `arr`, which is the parameter `name`."""
        chosen = next((initializer for pattern, initializer in self.map if pattern.match(name)), None)
        if chosen is None:
            raise ValueError(f"Mixed: no pattern matches {name}; end the list with '.*' to catch the rest")
        chosen(name, arr)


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


def _from_attribute(name: str, rule: str) -> Initializer:
    try:
        return create(rule)
    except (ValueError, TypeError) as error:
        raise MXNetError(f"{name}: its attribute __init__, {rule!r}, is not an initializer: {error}") from None


def _rule_for(name: str) -> str:
    if not isinstance(name, InitDesc):  # Scripts older than InitDesc rely on these prefixes.
        if name.startswith("upsampling"):
            return "bilinear"
        if name.startswith("stn_loc") and name.endswith(("weight", "bias")):
            return "zero" if name.endswith("weight") else "loc_bias"
    return next((rule for suffix, rule in _RULES_BY_SUFFIX.items() if name.endswith(suffix)), "default")


def _draw(arr: NDArray, kind: str, scale: float) -> None:
    dtype = dtypes.float64 if arr.dtype is np.float64 else dtypes.float32
    unit = 2 * ops.rand(arr.shape, dtype=dtype) - 1 if kind == "uniform" else ops.randn(arr.shape, dtype=dtype)
    arr[:] = NDArray(unit * float(scale))


def _one_of(argument: str, value: str, *choices: str) -> str:
    if value not in choices:
        raise ValueError(f"{argument} must be one of {choices}, but is {value!r}")
    return value


def _root_mean_square(arr: NDArray) -> str:
    return str(np.sqrt(np.mean(np.square(arr.asnumpy()))))
