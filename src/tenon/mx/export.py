"""A way out: an MXNet checkpoint as a Tenon module."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tenon.core.tensor import Tensor
from tenon.mx.base import MXNetError
from tenon.mx.ndarray.ndarray import NDArray
from tenon.nn.module import Module
from tenon.nn.parameter import Parameter
from tenon.prims.creation import copy


def to_module(symbol: Any, arg_params: Mapping[str, Any], aux_params: Mapping[str, Any] | None = None) -> Module:
    """Return a trainable `tenon.nn.Module` that computes `symbol`, with copies of these parameters and states.

    It takes the remaining arguments as tensors, in order or by name, and returns a tensor, or a tuple of several.
    Labels come last and may be left out: a loss layer such as `SoftmaxOutput` is then its plain function, to which you
    can apply a loss of your own. Given its label, it emits its own gradient, as in MXNet.
    """
    return SymbolModule(symbol, arg_params, aux_params or {})


class SymbolModule(Module):
    """The module that `to_module` returns. `input_names` lists what it takes."""

    def __init__(self, symbol: Any, arg_params: Mapping[str, Any], aux_params: Mapping[str, Any]) -> None:
        super().__init__()
        if missing := [name for name in symbol.list_auxiliary_states() if name not in aux_params]:
            raise MXNetError(f"to_module: aux_params lacks {', '.join(missing)}")
        self.symbol = symbol
        inputs = [name for name in symbol.list_arguments() if name not in arg_params]
        self._labels = tuple(name for name in inputs if name in symbol._graph.loss_labels)
        self.input_names = (*(name for name in inputs if name not in self._labels), *self._labels)
        keys = []
        for name in (name for name in symbol.list_inputs() if name not in inputs):
            key = name.replace(".", "_")
            while hasattr(self, key):
                key += "_"
            is_state = name in symbol._graph.auxiliary
            value = copy((aux_params if is_state else arg_params)[name].to_tenon().detach())
            if is_state or not value.dtype.is_floating_point:
                self.register_buffer(key, value)
            else:
                self.register_parameter(key, Parameter(value))
            keys.append((name, key))
        self._keys = tuple(keys)

    def forward(self, *inputs: Tensor | NDArray, **named: Tensor | NDArray) -> Any:
        """Return the symbol's outputs: as `NDArray`s with no history, if an input is one."""
        if len(inputs) > len(self.input_names) or not named.keys() <= set(self.input_names[len(inputs) :]):
            raise MXNetError(f"this module takes {', '.join(self.input_names)}, each once")
        given = dict(zip(self.input_names, inputs, strict=False)) | named
        arrays = {name: x.to_tenon() for name, x in given.items() if isinstance(x, NDArray)}
        values = dict.fromkeys(self._labels) | given | arrays | {name: getattr(self, key) for name, key in self._keys}
        outputs = self.symbol._evaluate(values, self.training)
        if arrays:
            outputs = [NDArray(output.detach()) for output in outputs]
        return outputs[0] if len(outputs) == 1 else tuple(outputs)
