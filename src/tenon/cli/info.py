"""Show the versions, the CPU target, the number of threads and the kernel cache."""

from __future__ import annotations

import argparse
import contextlib
import importlib.metadata
import platform
import sys

from tenon.cli.console import counted, print_table, size_text
from tenon.codegen import cache
from tenon.codegen.target import current_target, runnable_targets
from tenon.codegen.threads import get_num_threads

_PACKAGES = ("numpy", "scipy", "llvmlite", "ml_dtypes", "onnx", "opencv-python-headless", "pillow", "mpi4py")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """`tenon info` has no arguments."""


def run(options: argparse.Namespace) -> int:
    """Print the facts that a report of a fault or of a timing needs."""
    import llvmlite.binding as llvm

    target, versions = current_target(), []
    for package in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions.append(f"{package} {importlib.metadata.version(package)}")
    sizes = cache.entries().values()
    runnable = ", ".join(each.name for each in runnable_targets())
    print_table(
        [
            ("Tenon", sys.modules["tenon"].__version__),
            ("Python", f"{platform.python_version()} on {platform.system()} {platform.machine()}"),
            ("Packages", ", ".join(versions)),
            ("CPU", f"{llvm.get_host_cpu_name()}, which runs {runnable}"),
            ("Target", f"{target.name}, with {target.registers} vectors of {8 * target.vector_bytes} bits"),
            ("Threads", get_num_threads()),
            ("Cache", f"{cache.directory()}, with {counted(len(sizes), 'file')} of {size_text(sum(sizes))}"),
        ]
    )
    return 0
