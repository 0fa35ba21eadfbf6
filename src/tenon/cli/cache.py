"""Clear the cache of compiled kernels, or print where it is.

Kernels are compiled again when they are next needed. Only Tenon's own files are removed from the folder.
"""

from __future__ import annotations

import argparse

from tenon.cli.console import counted, size_text
from tenon.codegen import cache


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `tenon cache`."""
    parser.add_argument("action", choices=("clear", "dir"), help="remove the kernels, or print their folder")


def run(options: argparse.Namespace) -> int:
    """Carry out the action."""
    if options.action == "dir":
        print(cache.directory())
        return 0
    sizes = cache.entries()
    for path in sizes:
        path.unlink(missing_ok=True)
    print(f"removed {counted(len(sizes), 'file')} of {size_text(sum(sizes.values()))} from {cache.directory()}")
    return 0
