"""Presents MXNet's symbols, modules, checkpoints and blocks to `tenon.onnx` and `tenon.draw`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from tenon.core.errors import ArgumentTypeError
from tenon.core.tensor import Tensor, from_array
from tenon.mx.base import MXNetError, as_dtype, listed
from tenon.mx.checkpoints import find_checkpoint
from tenon.mx.gluon.block import Block
from tenon.mx.modes import switched
from tenon.mx.module import BaseModule
from tenon.mx.ndarray import NDArray
from tenon.mx.registry import Operator
from tenon.mx.symbol import Symbol
from tenon.mx.symbol.evaluation import evaluate
from tenon.prims.creation import full
from tenon.tracing.origins import LAYER_FRAMES, OPERATOR_FRAMES
from tenon.tracing.subjects import Subject

OPERATOR_FRAMES[Operator.run.__code__] = lambda variables: variables["self"].name
LAYER_FRAMES[evaluate.__code__] = lambda variables: variables["node"].name if "node" in variables else ""
LAYER_FRAMES[Block.__call__.__code__] = lambda variables: variables["self"]


def subject_of(model: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Subject:
    """Return the subject for a block, a module, a symbol with any dicts of parameters, or a checkpoint's path."""
    if isinstance(model, Block):
        return _BlockSubject(model, args, kwargs)
    if isinstance(model, str | os.PathLike):
        model = find_checkpoint(model)
    elif isinstance(model, BaseModule):
        if not (args or kwargs) and model.binded:
            kwargs = {each.name: full(each.shape, 0, as_dtype(each.dtype)) for each in model.data_shapes}
        model = model.symbol, *model.get_params()
    symbol, *parameters = listed(model)
    if not isinstance(symbol, Symbol) or not all(isinstance(each, Mapping) for each in parameters):
        raise ArgumentTypeError("an MXNet model must be a block, a module, a path or (symbol, arg_params, aux_params)")
    return _SymbolSubject(symbol, parameters, args, kwargs)


def unmarked(*parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return the dicts as one, without the `arg:` or `aux:` before a name."""
    pairs = (pair for each in parameters for pair in each.items())
    return {name[4:] if name.startswith(("arg:", "aux:")) else name: array for name, array in pairs}


def data_names(symbol: Symbol, parameters: Mapping[str, Any]) -> list[str]:
    """Return the variables that must be fed: all but the parameters, and the labels of loss layers."""
    return [name for name in symbol.list_inputs() if name not in parameters and name not in symbol._graph.loss_labels]


class _SymbolSubject(Subject):
    def __init__(
        self, symbol: Symbol, parameters: Sequence[Mapping[str, Any]], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> None:
        given = unmarked(*parameters)
        self._weights = {name: _tensor(given[name]) for name in symbol.list_inputs() if name in given}
        match args:
            case [Mapping() as named]:
                args, kwargs = (), {**named, **kwargs}
            case [list() as listed_arrays]:
                args = listed_arrays
        names = data_names(symbol, self._weights)
        fed = dict(zip(names, args, strict=False)) | dict(kwargs)
        if len(args) + len(kwargs) != len(names) or fed.keys() != set(names):
            wanted = ", ".join(names[:8]) + ", ..." * (len(names) > 8)
            raise MXNetError(f"the symbol needs an example for each variable that is not a parameter: {wanted}")
        super().__init__(symbol, (), {name: _tensor(fed[name]) for name in names})

    def weights(self) -> Mapping[str, Tensor]:
        return self._weights

    def call(self, args: Sequence[Any], kwargs: Mapping[str, Any], is_training: bool | None) -> Any:
        graph = self.model._graph
        return evaluate(graph, dict.fromkeys(graph.variables) | self._weights | dict(kwargs), bool(is_training))

    def output_names(self, result: Any) -> list[str]:
        names = self.model.list_outputs()
        return [name if name not in names[:n] else f"{name}_{n}" for n, name in enumerate(names)]


class _BlockSubject(Subject):
    def __init__(self, block: Block, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        super().__init__(block, args, kwargs)
        if not all(parameter._copies for parameter in block.collect_params().values()):
            with switched(recording=False, training=False):  # Deferred parameters are made on the first real call.
                block(*(NDArray(_tensor(x)) if hasattr(x, "shape") else x for x in args))

    def argument_names(self) -> list[str]:
        return ["data"] if len(self.args) == 1 else [f"data{position}" for position in range(len(self.args))]

    def layers(self) -> Mapping[str, Any]:
        blocks = [self.model]
        for block in blocks:
            blocks += block._children.values()
        return {"" if block is self.model else block.name: block for block in blocks}

    def weights(self) -> Mapping[str, Tensor]:
        parameters = self.model.collect_params().items()
        return {name: each.list_data()[0].to_tenon() for name, each in parameters if each._copies}

    def stand_in(self, example: Any, tensor: Tensor) -> NDArray:
        return NDArray(tensor)

    def call(self, args: Sequence[Any], kwargs: Mapping[str, Any], is_training: bool | None) -> Any:
        with switched(recording=False, training=bool(is_training)):
            return self.model(*args, **kwargs)


def _tensor(array: Any) -> Tensor:
    if not hasattr(array, "shape"):
        raise ArgumentTypeError(f"expected an array, but got {type(array).__name__}")
    return array if isinstance(array, Tensor) else array.to_tenon() if isinstance(array, NDArray) else from_array(array)
