"""The `tenon` command. Each subcommand is a module with `add_arguments` and `run`, and its docstring is its help.

A subcommand reports a failure by raising: the command prints it in one line.
"""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence

from tenon.cli import cache, check, convert, draw, info, inspect, run
from tenon.cli.console import UsageError
from tenon.core.errors import TenonError
from tenon.formats.source import printable

_SUBCOMMANDS = {
    "inspect": inspect, "run": run, "convert": convert, "draw": draw, "check": check, "info": info, "cache": cache,
}  # fmt: skip

_FAILED, _MISUSED, _INTERRUPTED, _PIPE_CLOSED = 1, 2, 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Names come from files, and the terminal may be ASCII.
    try:
        status = _SUBCOMMANDS[options.command].run(options)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # As under `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        print(f"tenon {options.command}: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except Exception as error:
        if options.traceback:
            raise
        print(f"tenon {options.command}: {printable(' '.join(_cause(error).splitlines()))}", file=sys.stderr)
        return _MISUSED if isinstance(error, UsageError) else _FAILED


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tenon",
        description="Tools for models, their files, and programs that use Tenon.",
        epilog="The exit status is 0 for success, 1 for a failure, and 2 for a mistake in the command line.",
    )
    parser.add_argument("--version", action="version", version=f"tenon {sys.modules['tenon'].__version__}")
    parser.add_argument("--traceback", action="store_true", help="on a failure, show where in the code it arose")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _SUBCOMMANDS.items():
        summary = (module.__doc__ or "").partition("\n")[0]
        module.add_arguments(subparsers.add_parser(name, help=summary, description=module.__doc__))
    return parser


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    if isinstance(error, TenonError | ImportError) or type(error) is RuntimeError:
        return str(error)
    return f"{type(error).__name__}: {error} (`tenon --traceback` shows where)"
