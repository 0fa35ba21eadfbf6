"""What `tenon run`, `draw` and `convert` share: an MXNet checkpoint, and the shapes of its inputs."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Mapping, Sequence

from tenon.cli.console import UsageError
from tenon.core.abstract import infer
from tenon.core.dims import Shape
from tenon.core.dtypes import DType, float32
from tenon.core.errors import TenonError
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor

MODEL_HELP = "an MXNet checkpoint: its prefix, its .json file or its .params file"

_USUAL_SIDES = (224, 299, 227, 112, 32, 28, 48, 24, 12, 256, 128, 96, 64, 100, 160, 320, 384, 416, 512)


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the ways to choose a checkpoint's parameters."""
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--epoch", type=int, help="the epoch of an MXNet checkpoint (default: the last)")
    choice.add_argument("--params", metavar="FILE", help="its .params file, if that is named otherwise")


def add_shape_argument(parser: argparse.ArgumentParser) -> None:
    """Declare `--shape`."""
    summary = "an input's shape, such as 1,3,224,224; give it once for each input"
    parser.add_argument("--shape", action="append", default=[], metavar="[NAME=]SIZES", help=summary)


def by_name(values: Sequence[str], names: Sequence[str], what: str) -> dict[str, str]:
    """Return values that are written `NAME=VALUE`, or else are in the order of `names`."""
    pairs = [value.partition("=") for value in values]
    named = {name: value for name, sign, value in pairs if sign and name in names}
    others = [value for value, (name, sign, _) in zip(values, pairs, strict=True) if not (sign and name in names)]
    remaining = [name for name in names if name not in named]
    if len(others) > len(remaining):
        raise UsageError(f"there are {len(values)} {what}s, but the inputs are {', '.join(names[:8])}")
    return named | dict(zip(remaining, others, strict=False))


def parse_sizes(text: str) -> tuple[int, ...]:
    """Return the sizes in "1,3,224,224" or "224x224"."""
    sizes = text.strip("()[] ").replace("x", ",").split(",")
    if not all(size.strip().isdecimal() and int(size) > 0 for size in sizes):
        raise UsageError(f"{text!r} must be positive sizes, such as 1,3,224,224, after the name of an input or alone")
    return tuple(map(int, sizes))


class Checkpoint:
    """A symbol and its weights, for inference. `inputs` names what must be fed."""

    def __init__(self, path: str, options: argparse.Namespace) -> None:
        from tenon.mx import checkpoints, subjects
        from tenon.mx.symbol.inference import infer_dtypes

        params = options.params
        if options.epoch is not None:
            prefix = str(checkpoints.find_symbol(path)).removesuffix("-symbol.json")
            params = checkpoints.epoch_path(prefix, options.epoch)
        self.symbol, *parameters = checkpoints.find_checkpoint(path, params)
        arrays = subjects.unmarked(*parameters)
        self.weights = {name: arrays[name].to_tenon() for name in self.symbol.list_inputs() if name in arrays}
        self.inputs: list[str] = subjects.data_names(self.symbol, self.weights)
        found = infer_dtypes(self.symbol._graph, {name: x.dtype for name, x in self.weights.items()}, float32)
        self.dtypes: dict[str, DType] = {name: found[name] for name in self.inputs}

    def __call__(self, inputs: Mapping[str, Tensor]) -> list[Tensor]:
        """Return the outputs."""
        return self.symbol._evaluate(dict.fromkeys(self.symbol.list_inputs()) | self.weights | dict(inputs), False)

    def fits(self, shape: Shape) -> bool:
        """Return whether the only input can have this shape."""
        (name,) = self.inputs
        try:
            infer(lambda x: self({name: x}), Spec(shape, self.dtypes[name]))
        except (TenonError, RuntimeError):
            return False
        return True

    def likely_shapes(self) -> Iterator[Shape]:
        """Yield shapes that the only input can have, for a batch of 1. A checkpoint seldom says, so usual ones lead."""
        first = next((x.shape for x in self.weights.values() if x.ndim >= 2), (0, 1))
        declared = self.symbol._graph.variables[self.inputs[0]].attributes.get("__shape__", "").strip("()[], ")
        sizes = [int(size) for size in declared.split(",") if size.strip().isdecimal()]
        sides = dict.fromkeys((*_USUAL_SIDES, *range(1, 129))) if len(first) > 2 else [0]
        guesses = (
            (1, channels, *[side] * (len(first) - 2)) for channels in dict.fromkeys((first[1], 3)) for side in sides
        )
        return filter(self.fits, (*[(1, *sizes[1:])] * (len(sizes) > 1 and all(sizes[1:])), *guesses))
