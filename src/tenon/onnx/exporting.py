"""`tenon.onnx.export`: its arguments, and the order of its work."""

from __future__ import annotations

import contextvars
import enum
import importlib
import os
from collections.abc import Mapping, Sequence
from typing import Any

from tenon.core.errors import ArgumentError, ArgumentTypeError, TenonError
from tenon.onnx.naming import as_dynamic_axes, renamed
from tenon.tracing.models import subject_of

OLDEST_OPSET, USUAL_OPSET = 11, 20

_is_exporting = contextvars.ContextVar("is_exporting", default=False)


class TrainingMode(enum.Enum):
    """The mode in which a module is exported: evaluation, the one that each layer is in, or training."""

    EVAL = 0
    PRESERVE = 1
    TRAINING = 2


_IS_TRAINING = {TrainingMode.EVAL: False, TrainingMode.PRESERVE: None, TrainingMode.TRAINING: True}


def is_in_onnx_export() -> bool:
    """Return whether the caller runs inside `export`."""
    return _is_exporting.get()


def export(
    model: Any,
    args: Any = (),
    path: Any = None,
    *,
    f: Any = None,
    kwargs: Mapping[str, Any] | None = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    dynamic_axes: Mapping[str, Mapping[int, str] | Sequence[int]] | None = None,
    dynamic_shapes: Any = None,
    opset_version: int | None = None,
    training: TrainingMode = TrainingMode.EVAL,
    export_params: bool = True,
    keep_initializers_as_inputs: bool | None = False,
    do_constant_folding: bool = True,
    external_data: bool | None = None,
    verbose: bool | None = None,
    dynamo: bool | None = None,
) -> Any:
    """Write `model` as an ONNX graph to `path` (or `f`), a path or a binary file, and return the `onnx.ModelProto`.

    `model` is a function or a module; a Gluon block or an MXNet `Module`; `(symbol, arg_params, aux_params)`; or the
    prefix of an MXNet checkpoint. `args` and `kwargs` are an example call, whose tensors become the graph's inputs.
    The model is traced without data, and is not changed.

    `dynamic_axes` leaves sizes open, as in `{"x": {0: "batch"}}`; `dynamic_shapes` says the same with an entry for each
    input. An axis that cannot be left open, or an operator that ONNX cannot express, raises `OnnxExporterError`, and
    nothing is written. Weights go to `path + ".data"` if they exceed 2 GiB, or with `external_data=True`.
    `verbose` prints the graph. `dynamo` chooses between PyTorch's exporters, and Tenon has one.
    """
    token = _is_exporting.set(True)
    try:
        opset = checked_opset(opset_version)
        from tenon.onnx.translation import Settings, translate

        target = _checked_target(path, f)
        if not isinstance(training, TrainingMode):
            raise ArgumentTypeError(f"training must be a tenon.onnx.TrainingMode, but got {training!r}")
        subject = subject_of(model, args, kwargs)
        names = renamed("input_names", input_names, subject.inputs)
        if dynamic_shapes is not None:
            if dynamic_axes is not None:
                raise ArgumentError("pass dynamic_axes or dynamic_shapes, not both")
            dynamic_axes = as_dynamic_axes(dynamic_shapes, list(subject.inputs), names)
        axes = {} if dynamic_axes is None else dynamic_axes
        settings = Settings(
            names, output_names, axes, opset, _IS_TRAINING[training], do_constant_folding, export_params
        )
        result = translate(subject, settings).write(target, external_data, bool(keep_initializers_as_inputs))
    except TenonError as error:
        error.operator = error.operator or "onnx.export"
        raise
    finally:
        _is_exporting.reset(token)
    if verbose:
        for node in result.graph.node:
            print(f"{', '.join(node.output)} = {node.op_type}({', '.join(node.input)})")
    return result


def checked_opset(opset: int | None) -> int:
    """Return the opset to write, having checked that the onnx package is there and knows it."""
    try:
        newest = importlib.import_module("onnx").defs.onnx_opset_version()
    except ImportError:
        raise ImportError("exporting to ONNX needs the onnx package: pip install 'tenon-ml[onnx]'") from None
    if opset is not None and (type(opset) is not int or not OLDEST_OPSET <= opset <= newest):
        raise ArgumentError(f"opset_version must be from {OLDEST_OPSET} to {newest}, but got {opset!r}")
    return opset or USUAL_OPSET


def _checked_target(path: Any, f: Any) -> Any:
    if path is not None and f is not None:
        raise ArgumentError("path and f are one argument; pass only one")
    target = f if path is None else path
    if not (isinstance(target, str | os.PathLike | None) or hasattr(target, "write")):
        raise ArgumentTypeError(
            f"path must be a path or a binary file, but got {type(target).__name__}; several arguments go in one tuple"
        )
    return target
