"""The part of `tenon convert` that turns an MXNet checkpoint into an ONNX model."""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from tenon.cli.checkpoint import Checkpoint, add_model_arguments, add_shape_argument, by_name, parse_sizes
from tenon.cli.console import UsageError, counted, progress
from tenon.core.dims import Shape
from tenon.core.errors import OperationError
from tenon.core.tensor import Tensor, from_array
from tenon.formats.atomic import replacing
from tenon.formats.source import printable

_SPATIAL = {3: ("length",), 4: ("height", "width"), 5: ("depth", "height", "width")}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments that concern ONNX."""
    group: Any = parser.add_argument_group("from an MXNet checkpoint to .onnx")
    add_model_arguments(group)
    add_shape_argument(group)
    group.add_argument("--static", action="store_true", help="fix the batch size too")
    group.add_argument("--opset", type=int, help="the version of ONNX's operators")


def is_asked_for(options: argparse.Namespace) -> bool:
    """Return whether the command is a conversion to ONNX, having checked that its options are for that kind."""
    is_onnx = options.target.lower().endswith(".onnx") and options.format is None
    others = ("key", "dtype", "max_shard_size") if is_onnx else ("epoch", "params", "shape", "static", "opset")
    if misplaced := [name for name in others if getattr(options, name) not in (None, [], False)]:
        raise UsageError(f"--{misplaced[0].replace('_', '-')} does not apply to {options.target}")
    return is_onnx


def run(options: argparse.Namespace) -> int:
    """Export the checkpoint, and compare what was written with it."""
    model = Checkpoint(options.source, options)
    shapes = _shapes(model, options)
    with progress("exporting", 2, "step") as bar, replacing(options.target) as draft:
        graph, axes = _exported(model, shapes, options)
        graph.write(draft)
        draft.flush()
        bar.update()
        bar.set_description("verifying")
        other_batch = {name: (shape[0] + bool(axes[name]), *shape[1:]) for name, shape in shapes.items()}
        nodes, error = _verify(draft.name, model, _samples(model, other_batch))
    inputs = (
        f"{name} ({', '.join(str(axes[name].get(*each)) for each in enumerate(x))})" for name, x in shapes.items()
    )
    summary = f"{counted(nodes, 'node')} on {', '.join(inputs)}, verified (relative error {error:.1g})"
    print(printable(f"{options.target}: ONNX, {summary}"))
    for condition in graph.conditions:
        print(f"  it needs {condition}")
    if not options.shape:
        print(f"  the shape {shapes[model.inputs[0]]} was found to fit; --shape gives another")
    return 0


def _shapes(model: Checkpoint, options: argparse.Namespace) -> dict[str, Shape]:
    given = by_name(options.shape, model.inputs, "shape")
    if not model.inputs:
        raise OperationError(f"{options.source} has no inputs: its parameters give every variable a value")
    if len(given) == len(model.inputs):
        return {name: parse_sizes(given[name]) for name in model.inputs}
    if len(model.inputs) == 1 and (shape := next(model.likely_shapes(), None)):
        return {model.inputs[0]: shape}
    raise UsageError(f"give a --shape for each of {', '.join(model.inputs[:8])}, as in --shape 1,3,224,224")


def _exported(model: Checkpoint, shapes: Mapping[str, Shape], options: argparse.Namespace) -> tuple[Any, Any]:
    """Return the graph with as many dynamic axes as it allows, and those. An image size that was given stays fixed."""
    from tenon.onnx.exporting import checked_opset

    opset = checked_opset(options.opset)
    from tenon.onnx import OnnxExporterError
    from tenon.onnx.translation import Settings, translate
    from tenon.tracing.models import subject_of

    subject = subject_of((model.symbol, model.weights), _samples(model, shapes))
    fixed, batch = {name: dict[int, str]() for name in shapes}, {name: {0: "batch"} for name in shapes}
    planes = {name: {0: "batch", **dict(enumerate(_SPATIAL.get(len(x), ()), 2))} for name, x in shapes.items()}
    for axes in [] if options.static else [batch] if options.shape else [planes, batch]:
        with contextlib.suppress(OnnxExporterError):
            # A guessed size may be one of several that fit, so the others must stay possible.
            graph = translate(subject, Settings(model.inputs, None, axes, opset, narrows=axes != batch))
            if not any(condition.relation == "==" and "batch" in str(condition) for condition in graph.conditions):
                return graph, axes
    return translate(subject, Settings(model.inputs, None, fixed, opset)), fixed


def _samples(model: Checkpoint, shapes: Mapping[str, Shape]) -> dict[str, Tensor]:
    random = np.random.default_rng(0)
    return {name: from_array(random.random(shape)).to(model.dtypes[name]) for name, shape in shapes.items()}


def _verify(path: str, model: Checkpoint, inputs: Mapping[str, Tensor]) -> tuple[int, float]:
    """Return the number of nodes in the file, and how far ONNX's own evaluator is from Tenon on `inputs`."""
    import onnx.reference

    written = onnx.load_model(path, "protobuf")
    onnx.checker.check_model(written, full_check=True)
    with np.errstate(all="ignore"):
        found: Any = onnx.reference.ReferenceEvaluator(written).run(None, {k: x.numpy() for k, x in inputs.items()})
    worst = 0.0
    for name, ours, theirs in zip(model.symbol.list_outputs(), model(inputs), found, strict=True):
        wanted, allowed = ours.double().numpy(), 2e-2 if ours.dtype.itemsize == 2 else 1e-3
        is_finite = np.isfinite(wanted)
        largest = np.abs(wanted[is_finite]).max(initial=0) or 1.0
        if theirs.shape != wanted.shape or not np.allclose(theirs, wanted, 0, allowed * largest, equal_nan=True):
            raise OperationError(f"{name} is not the same in ONNX's evaluator, so nothing was written")
        worst = max(worst, np.abs(theirs[is_finite] - wanted[is_finite]).max(initial=0) / largest)
    return len(written.graph.node), worst
