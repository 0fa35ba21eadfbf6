"""Run an MXNet checkpoint on an image or a .npy file.

It prints the most likely classes, or the range of an output that is no list of scores; -o saves the outputs. An image
becomes RGB from 0 to 255, as MXNet's iterators give it, and then (image * scale - mean) / std.
"""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from tenon.cli.checkpoint import MODEL_HELP, Checkpoint, add_model_arguments, by_name, parse_sizes
from tenon.cli.console import UsageError, print_table
from tenon.core.errors import OperationError
from tenon.core.tensor import Tensor, from_array
from tenon.formats import load, save
from tenon.formats.source import printable

_MOST_SAMPLES = 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `tenon run`."""
    parser.add_argument("model", metavar="MODEL", help=MODEL_HELP)
    parser.add_argument("inputs", nargs="+", metavar="[NAME=]INPUT", help="an image or a .npy file for each input")
    add_model_arguments(parser)
    parser.add_argument("-o", "--output", metavar="FILE", help="save one output as .npy, or all as .npz or the like")
    parser.add_argument("--top", type=int, default=5, metavar="K", help="how many classes to print (default: 5)")
    parser.add_argument("--labels", metavar="FILE", help="a text file with a line for each class")
    images = parser.add_argument_group("images")
    images.add_argument("--size", metavar="HxW", help="resize to this (default: only if the model needs it)")
    images.add_argument("--bgr", action="store_true", help="put the channels in OpenCV's order")
    images.add_argument("--scale", type=float, default=1.0, help="multiply by this, such as 0.00392157 for 1/255")
    images.add_argument(
        "--mean", type=_numbers, default=[0.0], help="then subtract one number, or one for each channel"
    )
    images.add_argument("--std", type=_numbers, default=[1.0], help="then divide likewise, as by 58.4,57.1,57.4")


def run(options: argparse.Namespace) -> int:
    """Run the model, and print or save its outputs."""
    if options.top < 1:
        raise UsageError(f"--top must be positive, but is {options.top}")
    model = Checkpoint(options.model, options)
    files = by_name(options.inputs, model.inputs, "file")
    if missing := [name for name in model.inputs if name not in files]:
        raise UsageError(f"the model also needs {', '.join(missing[:8])}, which the checkpoint has no parameters for")
    labels = Path(options.labels).read_text("utf-8", "replace").splitlines() if options.labels else None
    inputs = {name: _read(path, model, options).to(model.dtypes[name]) for name, path in files.items()}
    outputs = dict(zip(model.symbol.list_outputs(), model(inputs), strict=False))
    if options.output:
        _save(outputs, options.output)
    for name, output in outputs.items():
        print(f"{printable(name)} {tuple(output.shape)}")
        _describe(output.double().numpy(), options.top, labels)
    return 0


def _numbers(text: str) -> list[float]:
    return [float(number) for number in text.split(",")]


def _read(path: str, model: Checkpoint, options: argparse.Namespace) -> Tensor:
    if not path.lower().endswith(".npy"):
        return _image(path, model, options)
    if options.size or options.bgr or (options.scale, options.mean, options.std) != (1, [0], [1]):
        raise UsageError(f"--size, --bgr, --scale, --mean and --std are for images, but {path} is an array")
    array = load(path)
    x = from_array(array) if isinstance(array, np.ndarray) else array
    if not isinstance(x, Tensor):
        raise OperationError(f"{path} must hold one array")
    if len(model.inputs) > 1 or model.fits(x._spec.shape):
        return x
    if not model.fits((1, *x.shape)) and (usual := next(model.likely_shapes(), None)):
        raise OperationError(f"{path} is {tuple(x.shape)}, which the model does not take; {usual} would fit")
    return x[None] if model.fits((1, *x.shape)) else x


def _image(path: str, model: Checkpoint, options: argparse.Namespace) -> Tensor:
    from tenon import vision

    first = next((x for x in model.weights.values() if x.ndim >= 2), None)
    is_gray = first is not None and (first.shape[1] % 3 != 0 if first.ndim == 2 else first.shape[1] == 1)
    image = vision.read_image(path, "gray" if is_gray else "color", order="bgr" if options.bgr else "rgb")
    if options.size:
        image = vision.resize_image(image, (parse_sizes(options.size) * 2)[:2])
    elif len(model.inputs) == 1 and not model.fits((1, *image.shape)):
        shape = next((shape for shape in model.likely_shapes() if len(shape) == 4), None)
        if shape is None:
            raise OperationError(f"the model does not take an image of {tuple(image.shape)}; give its size with --size")
        print(f"resized to {shape[2]}x{shape[3]}, which the model takes; --size chooses another", file=sys.stderr)
        image = vision.resize_image(image, shape[2:])
    return vision.normalize_image(image.float() * options.scale, options.mean, options.std)[None]


def _save(outputs: dict[str, Tensor], path: str) -> None:
    if os.path.splitext(path)[1] != ".npy":
        save(outputs, path)
    elif len(outputs) == 1:
        save(next(iter(outputs.values())), path)
    else:
        raise UsageError(f"a .npy file holds one array, but the model has {len(outputs)} outputs; use .npz")


def _describe(output: Any, top: int, labels: list[str] | None) -> None:
    if not output.size:
        return
    if output.ndim < 2 or output.size != output.shape[0] * output.shape[1]:
        print(f"  from {output.min():.6g} to {output.max():.6g}, mean {output.mean():.6g}")
        return
    scores = output.reshape(output.shape[:2])
    names = labels if labels and len(labels) >= scores.shape[1] else [""] * scores.shape[1]
    if labels is not None and len(labels) < scores.shape[1]:
        print(f"there are only {len(labels)} labels for {scores.shape[1]} classes, so none is shown", file=sys.stderr)
    rows = [("  sample", "class", "score", "")]
    for sample, row in enumerate(scores[:_MOST_SAMPLES]):
        rows += [(str(sample), str(n), f"{row[n]:.6g}", names[n]) for n in np.argsort(-row, kind="stable")[:top]]
    print_table(rows, numeric=(0, 1, 2))
    if len(scores) > _MOST_SAMPLES:
        print(f"  and {len(scores) - _MOST_SAMPLES} more samples; -o saves them all")
