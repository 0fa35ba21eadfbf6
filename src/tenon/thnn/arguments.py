"""The notation for a pass's arguments, and the checks that follow from it.

    input           a tensor that is read                bias?       it may be None
    >output         resized and written                  #target     it holds int64
    +gradWeight     gains `scale` times a gradient       ~columns    scratch: None or any tensor, left alone
    =running_mean   written by the body itself

A setting is known by its name, which means the same in every kernel.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from tenon.autograd.mutation import check_writable
from tenon.core import dtypes
from tenon.core.dims import Shape, known
from tenon.core.dtypes import Kind
from tenon.core.errors import ArgumentTypeError, DTypeError, GradientError, OperationError, ShapeError, TenonError
from tenon.core.promotion import kind_of
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_int
from tenon.ops.generator import Generator

_PER_AXIS = re.compile(r"(k|poolSize|d|s|p|pad|dilation|a|adj|o|osize|output|isize|input)([BCTHW]|[Hh]eight|[Ww]idth)")
_STEMS = {
    **dict.fromkeys(["k", "poolSize"], "kernel_size"),
    **dict.fromkeys(["d", "s"], "stride"),
    **dict.fromkeys(["p", "pad"], "padding"),
    **dict.fromkeys(["a", "adj"], "output_padding"),
    **dict.fromkeys(["o", "osize", "output"], "output_size"),
    **dict.fromkeys(["isize", "input"], "input_size"),
    "dilation": "dilation",
}


def _integer(least: int | None) -> Callable[[str, Any], Any]:
    def read(name: str, value: Any) -> Any:
        value = as_int(value, name)
        if least is not None and known(value < least):
            raise OperationError(f"{name} must be at least {least}, but got {value}")
        return value

    return read


def _number(name: str, value: Any) -> Any:
    if kind_of(value) in (None, Kind.COMPLEX):
        raise ArgumentTypeError(f"{name} must be a real number, but got {type(value).__name__}")
    return value


def _flag(name: str, value: Any) -> bool:
    if kind_of(value) not in (Kind.BOOL, Kind.INTEGER) or value not in (0, 1):
        raise ArgumentTypeError(f"{name} must be True or False, but got {value!r}")
    return bool(value)


def _generator(name: str, value: Any) -> Any:
    if not isinstance(value, Generator | None):
        raise ArgumentTypeError(f"{name} must be a Generator or None, but got {type(value).__name__}")
    return value


# The first pattern that matches a name says how the setting is read.
_SETTINGS = {
    "(p|pad|a|adj)[THW]|isizeB|padding_mode": _integer(0),
    f"{_PER_AXIS.pattern}|.*FrameSize|width|stride|scale_factor": _integer(1),
    "pad_.*|dim|ignore_index|p": _integer(None),
    "sizeAverage|reduce|train|inplace|ceil_mode|ceilMode|count_include_pad|batchMode|featFirst": _flag,
    "alpha|beta|eps|lambd|lower|upper|margin|momentum|negval|power|scale|threshold|(min_|max_)?val": _number,
    "weightDecay|learningRate": _number,
    "generator": _generator,
}


class Argument(NamedTuple):
    """One argument of a pass."""

    name: str
    role: str
    """The mark `>`, `+`, `=` or `~`, or none."""
    is_index: bool
    is_optional: bool
    read_setting: Callable[[str, Any], Any] | None

    @classmethod
    def parse(cls, word: str) -> Argument:
        """Return the argument that a `word` of the notation declares."""
        name, role = word.strip(">+=~#?"), word[0] if word[0] in ">+=~" else ""
        reader = next((read for pattern, read in _SETTINGS.items() if re.fullmatch(pattern, name)), None)
        return cls(name, role, "#" in word, "?" in word or role == "~", reader)


def read_arguments(arguments: Sequence[Argument], given: Sequence[Any]) -> dict[str, Any]:
    """Return the `given` values by name, once each is of its kind and the real tensors share a dtype."""
    values: dict[str, Any] = {}
    first = None
    for (name, role, is_index, is_optional, read_setting), value in zip(arguments, given, strict=True):
        values[name] = read_setting(name, value) if read_setting else value
        if read_setting or (value is None and is_optional):
            continue
        if not isinstance(value, Tensor):
            raise ArgumentTypeError(f"{name} must be a tensor{' or None' * is_optional}, not {type(value).__name__}")
        if role == "~":
            continue
        if is_index:
            if value.dtype is not dtypes.int64:
                raise DTypeError(f"{name} must be tenon.int64, but is {value.dtype}")
        elif not value.dtype.is_floating_point:
            raise DTypeError(f"{name} must be floating-point, but is {value.dtype}")
        elif value.dtype is not values[first := first or name].dtype:
            raise DTypeError(f"{name} is {value.dtype}, but {first} is {values[first].dtype}")
        if role == ">" and value.requires_grad:
            raise GradientError(f"{name} requires grad, but autograd cannot follow a pass that writes it")
        if role:
            check_target(name, value)
    return values


def check_target(name: str, target: Tensor) -> None:
    """Refuse the argument called `name` if it cannot be written."""
    try:
        check_writable(target)
    except TenonError as error:
        raise type(error)(f"cannot write {name}: {error}") from None


def per_axis_groups(names: Sequence[str]) -> Mapping[str, list[str]]:
    """Return the settings that `ops` takes as one tuple, by its name and in its order: `kernel_size` is `kH, kW`."""
    stems = _STEMS | {"d": "dilation"} if "sH" in names else _STEMS  # Im2Col's `d` is not its stride.
    groups = {"pad": sides} if (sides := [name for name in names if name.startswith("pad_")]) else {}
    matches = filter(None, map(_PER_AXIS.fullmatch, names))
    for match in sorted(matches, key=lambda match: "BCTHW".index(match[2][0].upper())):
        groups.setdefault(stems[match[1]], []).append(match[0])
    return groups


def expect(shape: Shape, **tensors: Tensor | None) -> None:
    """Refuse any of the named `tensors` that is given and has another `shape`."""
    for name, tensor in tensors.items():
        if tensor is not None and tensor._spec.shape != tuple(shape):
            raise ShapeError(f"{name} is {tensor._spec.shape}, but must be {tuple(shape)}")


def expect_rank(ranks: Sequence[int], **tensors: Tensor) -> None:
    """Refuse any of the named `tensors` whose number of dimensions is not among `ranks`."""
    for name, tensor in tensors.items():
        if tensor.ndim not in ranks:
            raise ShapeError(f"{name} must have {' or '.join(map(str, ranks))} dimensions, but is {tensor._spec.shape}")
