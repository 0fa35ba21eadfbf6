"""Runs a script that was written for another library, with that library's name leading to Tenon's modules.

An aliased import gives the very module that its real name gives, so no class exists twice.
"""

from __future__ import annotations

import importlib
import os
import runpy
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def install_alias(alias: str, package: str) -> None:
    """Make `import alias.x` give `package.x` from now on, whether or not a real `alias` is installed."""
    if getattr(sys.modules.get(alias), "__name__", package) != package:
        raise ImportError(f"{alias} has been imported already, so it cannot become a name for {package}")
    if (finder := _Alias(alias, package)) not in sys.meta_path:
        sys.meta_path.insert(0, finder)
        repeat_in_children(install_alias, alias, package)


def repeat_in_children(function: Callable[..., object], *arguments: Any) -> None:
    """Have each process that `multiprocessing` spawns make this call before it imports the script.

    Python has no hook for that, but the first thing that such a process does is to unpickle a dict from its parent.
    """
    spawn: Any = importlib.import_module("multiprocessing.spawn")
    prepare = spawn.get_preparation_data

    def prepare_with_call(name: str) -> dict[Any, Any]:
        sys.modules["__mp_main__"] = sys.modules["__main__"]  # The child's name for the script, which `runpy` misses.
        return prepare(name) | {(function.__name__, arguments): _Call(function, arguments)}

    spawn.get_preparation_data = prepare_with_call


def run_script(arguments: Sequence[str], aliases: Mapping[str, str], command: str) -> None:
    """Run `script.py [args]` or `-m module [args]` as Python would, under `aliases`. `command` is for messages."""
    is_module = list(arguments[:1]) == ["-m"]
    argv = list(arguments[is_module:])
    if not argv or argv[0].startswith("-"):
        wants_help = argv in (["-h"], ["--help"])
        usage = f"usage: {command} (script.py | -m module) [args]\n\nRuns it on Tenon, unedited: "
        usage += ", ".join(f"`import {alias}` gives {package}" for alias, package in aliases.items())
        print(usage, file=sys.stdout if wants_help else sys.stderr)
        raise SystemExit(0 if wants_help else 2)
    if not is_module and not os.path.exists(argv[0]):
        print(f"{command}: there is no file {argv[0]!r}", file=sys.stderr)
        raise SystemExit(2)

    for alias, package in aliases.items():
        install_alias(alias, package)
    sys.argv = argv
    if is_module:
        runpy.run_module(argv[0], run_name="__main__", alter_sys=True)
    else:
        if not sys.flags.safe_path:
            sys.path[0] = os.path.dirname(os.path.realpath(argv[0]))
        runpy.run_path(argv[0], run_name="__main__")


class _Call:
    """Is unpickled by calling a function."""

    def __init__(self, function: Callable[..., object], arguments: tuple[Any, ...]) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


@dataclass(frozen=True)
class _Alias:
    """The import system's finder and loader for the names under `alias`."""

    alias: str
    package: str

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name.partition(".")[0] != self.alias:
            return None
        module = self._resolve(name)
        return None if module is None else ModuleSpec(name, self, loader_state=module)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Let Python make a blank module. Handed the real one, it would overwrite that one's `__spec__`."""

    def exec_module(self, blank: Any) -> None:
        sys.modules[blank.__name__] = blank.__spec__.loader_state

    def _resolve(self, name: str) -> ModuleType | None:
        parent_name, _, child = name.rpartition(".")
        if not parent_name:
            return importlib.import_module(self.package)
        parent = importlib.import_module(parent_name)
        real_name = f"{parent.__name__}.{child}"
        try:
            return importlib.import_module(real_name)
        except ModuleNotFoundError as error:
            if error.name != real_name:
                raise
        member = getattr(parent, child, None)  # A module under a second name.
        return member if isinstance(member, ModuleType) else None
