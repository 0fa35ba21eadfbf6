"""The `tenon` command. Each subcommand is a module with `add_arguments` and `run`, and its docstring is its help."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

from tenon.cli import check

_SUBCOMMANDS = {"check": check}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    parser = argparse.ArgumentParser(prog="tenon", description="Tools for programs that use Tenon.")
    parser.add_argument("--version", action="version", version=f"tenon {sys.modules['tenon'].__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _SUBCOMMANDS.items():
        summary = (module.__doc__ or "").partition("\n")[0]
        module.add_arguments(subparsers.add_parser(name, help=summary, description=module.__doc__))
    options = parser.parse_args(arguments)
    return _SUBCOMMANDS[options.command].run(options)
