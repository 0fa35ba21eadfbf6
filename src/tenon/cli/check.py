"""Prove the shape annotations in Python files.

It imports each file, and so runs its top level. It then checks each annotated function, and each annotated module
that takes no arguments or has an instance in the file. The exit status is 1 if it finds an error.
"""

from __future__ import annotations

import argparse
import collections
import contextlib
import importlib.util
import inspect
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from tenon.core.device import META
from tenon.core.errors import TenonError
from tenon.nn.module import Module
from tenon.shapes.annotations import declared_by
from tenon.shapes.inputs import Inputs, MissingInputError
from tenon.shapes.proving import prove
from tenon.shapes.reports import CheckError, Place, located


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `tenon check`."""
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="a Python file to import and check")


def run(options: argparse.Namespace) -> int:
    """Check the files, print what was found, and return the exit status."""
    report = _Report()
    for path in options.files:
        if not path.is_file():
            report.say("failed", f"{path}: {'not a file' if path.exists() else 'no such file'}")
            continue
        try:
            with _imported(path) as module:
                for function, owner in _functions(module):
                    _check(function, owner, module, report)
        except SyntaxError as error:
            report.error(CheckError(Place(error.filename or str(path), error.lineno or 1), f"SyntaxError: {error.msg}"))
        except SystemExit:
            report.error(CheckError(Place(str(path), 1), "it exits on import; test __name__ == '__main__' first"))
        except Exception as error:
            report.error(located(error, Place(str(path), 1)))
    print(", ".join(f"{report.counts[outcome]} {outcome}" for outcome in ("proved", "failed", "skipped")))
    return int(report.counts["failed"] > 0)


class _Report:
    def __init__(self) -> None:
        self.counts: collections.Counter[str] = collections.Counter()
        self._faults: set[Place] = set()

    def say(self, outcome: str, *lines: str) -> None:
        self.counts[outcome] += 1
        for line in lines:
            print(line)

    def error(self, error: CheckError) -> None:
        """Print a fault once, however many of its function's callers meet it."""
        self.say("failed", *[str(error)] * (error.place not in self._faults))
        self._faults.add(error.place)


@contextlib.contextmanager
def _imported(path: Path) -> Iterator[ModuleType]:
    """Import a file, as a member of its package if it is in one. Its neighbours are forgotten after the block."""
    root, parts = path.resolve().parent, [] if path.stem == "__init__" else [path.stem]
    while (root / "__init__.py").is_file():
        root, parts = root.parent, [root.name, *parts]
    name = ".".join(parts)
    if parts[0] in sys.stdlib_module_names or name in sys.modules:
        name += "_checked"
    module = ModuleType(name)
    vars(module).update(__file__=str(path), __package__=".".join(parts if path.stem == "__init__" else parts[:-1]))
    code = compile(importlib.util.decode_source(path.read_bytes()), str(path), "exec", dont_inherit=True)
    loaded, search_path = set(sys.modules), list(sys.path)
    sys.modules[name] = module
    sys.path.insert(0, str(root))
    try:
        exec(code, vars(module))
        yield module
    finally:
        sys.path[:] = search_path
        for each in set(sys.modules) - loaded:
            top = each.partition(".")[0]
            if each == name or (top != "tenon" and ((root / top).is_dir() or (root / f"{top}.py").is_file())):
                del sys.modules[each]


def _functions(module: ModuleType) -> Iterator[tuple[Any, type | None]]:
    """Yield each function that the file defines, once, with its class if it is a method that needs an instance."""
    values = {id(value): value for value in vars(module).values() if not isinstance(value, Module)}
    for value in values.values():
        if isinstance(value, type) and value.__module__ == module.__name__:
            for name, member in vars(value).items():
                if isinstance(member, staticmethod | classmethod):
                    yield getattr(value, name), None
                elif name != "__init__" and _is_from(module, member):
                    yield member, value
        elif _is_from(module, value):
            yield value, None


def _is_from(module: ModuleType, value: Any) -> bool:
    function = inspect.unwrap(value) if callable(value) else None
    return isinstance(function, FunctionType) and function.__globals__ is vars(module)


def _check(function: Any, owner: type | None, module: ModuleType, report: _Report) -> None:
    code = inspect.unwrap(function).__code__
    place = Place(code.co_filename, code.co_firstlineno)
    try:
        if not declared_by(function):
            return
        instance, sizes = (None, {}) if owner is None else _instance(owner, module)
        bound = function if owner is None else function.__get__(instance)
        proof = prove(bound, Inputs(bound, (), {}, place, sizes), place)
    except MissingInputError as error:
        report.say("skipped", f"{place}: note: {code.co_qualname} is skipped: {error.args[0]}")
    except Exception as error:
        report.error(located(error, place))
    else:
        notes = (f"{at}: note: {code.co_qualname} holds if {condition}" for condition, at in proof.places.items())
        report.say("proved", *notes)


def _instance(kind: type, module: ModuleType) -> tuple[Any, dict[str, int]]:
    """Return an instance of `kind`, and the numbers that its constructor's parameters are known to have had."""
    for value in vars(module).values():
        if isinstance(value, Module):
            value = next((each for each in value.modules() if isinstance(each, kind)), None)
        if isinstance(value, kind):
            return value, {}
    try:
        arguments = inspect.signature(kind).bind()
    except TypeError:
        raise MissingInputError(f"{kind.__name__}() needs arguments, and the file has no instance of it") from None
    arguments.apply_defaults()
    with contextlib.suppress(TenonError), META:  # A constructor that reads values needs real ones.
        return kind(), arguments.arguments
    return kind(), arguments.arguments
