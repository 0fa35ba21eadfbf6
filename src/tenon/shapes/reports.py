"""The error that a check raises, and how one is made from whatever the checked program raised."""

from __future__ import annotations

import linecache
import re
import traceback
from collections.abc import Iterable, Iterator, Mapping
from types import FrameType
from typing import NamedTuple

from tenon.core.dims import NotProvableError, Shape
from tenon.core.errors import ShapeError, TenonError
from tenon.graph.objects import is_library
from tenon.nn.module import Module
from tenon.shapes.annotations import as_tensor


class Place(NamedTuple):
    """A line of the user's."""

    filename: str
    lineno: int

    def __str__(self) -> str:
        return f"{self.filename}:{self.lineno}"


class CheckError(ShapeError):
    """A fault at a line of the user's. `notes` are the lines that explain it."""

    def __init__(self, place: Place, cause: str, notes: Iterable[str] = ()) -> None:
        self.filename, self.lineno = self.place = place
        self.cause, self.notes = cause, list(notes)
        super().__init__(place, cause, self.notes)

    def __str__(self) -> str:
        source = linecache.getline(*self.place).strip()
        return "\n  ".join([f"{self.place}: {self.cause}", *([f"| {source}"] if source else []), *self.notes])

    def explain(self, origins: Mapping[str, str]) -> CheckError:
        """Note where each name in the message was bound, and return this error."""
        words = set(re.findall(r"\w+", " ".join([self.cause, *self.notes])))
        self.notes += [note for name, note in origins.items() if name in words and note not in self.notes]
        return self


def is_users(frame: FrameType) -> bool:
    """Return whether `frame` runs the user's code, rather than Tenon's or Python's."""
    return not is_library(frame.f_globals.get("__name__"))


def user_place(frame: FrameType | None) -> Place:
    """Return the line of the innermost frame, from `frame` outward, that is the user's."""
    while frame is not None and not is_users(frame):
        frame = frame.f_back
    return Place("<unknown>", 0) if frame is None else Place(frame.f_code.co_filename, frame.f_lineno)


def spelled(shape: Shape) -> str:
    """Return `shape` as a shape string."""
    return " ".join(map(str, shape))


def located(error: Exception, otherwise: Place) -> CheckError:
    """Return `error` as a fault at the innermost line of the user's that it passed through, or else at `otherwise`."""
    if isinstance(error, CheckError):
        return error
    steps = list(traceback.walk_tb(error.__traceback__))
    own = [position for position, (frame, _) in enumerate(steps) if is_users(frame)]
    place = Place(steps[own[-1]][0].f_code.co_filename, steps[own[-1]][1]) if own else otherwise
    frames = [frame for frame, _ in steps]
    cause = _cause(error)
    return CheckError(place, cause, [*_layer(frames), *_operands(frames[own[-1] + 1 if own else 0 :], cause)])


def _cause(error: Exception) -> str:
    if isinstance(error, NotProvableError) or isinstance(error.__context__, NotProvableError):
        return f"not provable: {error}"
    if isinstance(error, ValueError) and "NaN to integer" in str(error):
        return "not provable: a float made from a symbolic size is used as a number; divide sizes with //"
    return str(error) if isinstance(error, TenonError) else f"{type(error).__name__}: {error}".removesuffix(": ")


def _layer(frames: list[FrameType]) -> Iterator[str]:
    modules = [frame.f_locals["self"] for frame in frames if frame.f_code is Module.__call__.__code__]
    if len(modules) > 1:
        paths = (path for path, module in modules[0].named_modules() if module is modules[-1])
        yield f"in {'.'.join([type(modules[0]).__name__, next(paths, '?')])} ({type(modules[-1]).__name__})"


def _operands(frames: list[FrameType], cause: str) -> Iterator[str]:
    """Yield the shapes that the user's line passed to Tenon, unless `cause` has them all."""
    for frame in frames:
        values = (value if type(value) is tuple else [value] for value in _arguments(frame))
        tensors = [tensor for group in values for value in group if (tensor := as_tensor(value)) is not None]
        if tensors and not frame.f_globals["__name__"].startswith(__package__):
            if not all(str(tuple(tensor.shape)) in cause for tensor in tensors):
                yield "given " + " and ".join(f"{tuple(x.shape)} of {x.dtype}" for x in tensors)
            return


def _arguments(frame: FrameType) -> list[object]:
    code = frame.f_code
    return [frame.f_locals.get(name) for name in (*code.co_varnames[: code.co_argcount], "args")]
