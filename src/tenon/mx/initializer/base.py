"""What chooses how a parameter is filled: its name, its attributes, a pattern or a file."""

from __future__ import annotations

import json
import logging
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tenon.mx.base import MXNetError
from tenon.mx.catalog import Catalog
from tenon.mx.ndarray import NDArray, load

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


def _root_mean_square(arr: NDArray) -> str:
    return str(np.sqrt(np.mean(np.square(arr.asnumpy()))))
