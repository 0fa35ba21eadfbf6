"""`quantize`: copies a model, and swaps its weights for int8 ones."""

from __future__ import annotations

import copy
import functools
import inspect
from typing import Any

import numpy as np

from tenon.core.dtypes import float32
from tenon.core.errors import ArgumentError, ArgumentTypeError
from tenon.core.tensor import Tensor
from tenon.graph.compiled import Compiled
from tenon.graph.objects import is_users_function
from tenon.nn.containers import ParameterDict, ParameterList
from tenon.nn.module import Module
from tenon.nn.normalization import LayerNorm, RMSNorm
from tenon.quantization.calibration import calibrate
from tenon.quantization.interpreter import in_integers
from tenon.quantization.weights import Int8Weight, encoded


def quantize(model: Any, calibration: Any = None) -> Module:
    """Return a copy of `model` for inference, whose weights are int8 and whose products are of integers.

    Without `calibration`, each row or sample that meets a weight is scaled by its own range. With it, the ranges are
    fixed at what it shows, and a compiled model passes bytes from layer to layer. It is one input, or an iterable of
    batches: each a tensor, a tuple or dict of arguments, or what a `DataLoader` or an MXNet iterator yields.

    `model` is an `nn.Module`, or from MXNet a `Module`, a `HybridBlock` or what `load_checkpoint` returns.
    """
    original = _as_module(model)
    weights = _weights(original)
    if not weights:
        hint = "it is quantized already, or needs .float() first"
        raise ArgumentError(f"quantize: this {type(original).__name__} has no float32 weight matrix; perhaps {hint}")
    result = _copy_with_stand_ins(original, weights)
    for layer in result.modules():
        if any(isinstance(value, Int8Weight) for part in layer.modules() for value in vars(part).values()):
            _enter_on_call(layer)
    result.eval().requires_grad_(False)
    if calibration is not None:
        calibrate(result, calibration)
    return result


def _as_module(model: Any) -> Module:
    if isinstance(model, Compiled):
        model = model.__wrapped__
    first, *parameters = model if isinstance(model, tuple) and len(model) in (2, 3) else (model,)
    # MXNet's vocabulary lies above this package, so its models bring their own conversion.
    if hasattr(type(first), "_to_module") and bool(parameters) == hasattr(first, "list_arguments"):
        return first._to_module(*parameters)
    if not isinstance(model, Module):
        kinds = "an nn.Module, or MXNet's Module, HybridBlock or (symbol, arg_params, aux_params)"
        raise ArgumentTypeError(f"quantize: model must be {kinds}, but is {type(model).__name__}")
    return model


def _weights(model: Module) -> list[Tensor]:
    """Return the parameters that are to be int8: matrices and filters, but no bias, gain or batch of one."""
    layers = model.modules()
    # `max_norm` writes to its table.
    exempt = (x for x in layers if isinstance(x, LayerNorm | RMSNorm) or getattr(x, "max_norm", None) is not None)
    kept = {parameter for layer in exempt for parameter in layer.parameters(recurse=False)}
    weights: list[Tensor] = []
    for name, x in model.named_parameters():
        if x.dtype is not float32 or x.ndim < 2 or x in kept or x.numel() <= x.shape[0]:
            continue
        if x.device.type == "meta" or not np.isfinite(x._array("quantize")).all():
            raise ArgumentError(f"quantize: {name} must hold finite values")
        if x.ndim == 2 or x.shape[0] > 1 or name.endswith("weight"):
            weights.append(x)
    return weights


def _copy_with_stand_ins(model: Module, weights: list[Tensor]) -> Module:
    """Return a copy in which all that referred to one of `weights` has a stand-in. Its first layer gets its buffers."""
    stand_ins = {id(weight): Int8Weight({}, "", weight._spec.shape) for weight in weights}
    unplaced = {stand_ins[id(weight)]: weight for weight in weights}
    result = copy.deepcopy(model, stand_ins)  # As the memo, so the floats are never copied.
    for layer in result.modules():
        for name, parameter in list(layer._parameters.items()):
            if isinstance(parameter, Int8Weight):
                if isinstance(layer, ParameterList | ParameterDict):  # Its parameters are its items.
                    layer._transient.add(name)
                else:
                    del layer._parameters[name]  # It stays an attribute.
                if parameter in unplaced:
                    parameter.keep_in(layer._buffers, name)
                    for suffix, buffer in encoded(unplaced.pop(parameter)).items():
                        layer.register_buffer(name + suffix, buffer)
    return result


def _enter_on_call(layer: Module) -> None:
    """Have `forward`, and each public method that the user has written, run under the int8 rules."""
    own = [name for name, _ in inspect.getmembers(type(layer), is_users_function) if not hasattr(Module, name)]
    for name in ("forward", *(name for name in own if not name.startswith("_"))):
        method = getattr(layer, name)
        if getattr(method, "func", None) is not in_integers:
            vars(layer)[name] = functools.partial(in_integers, method)
