"""The instruction sets that kernels are generated for, and which of them this CPU runs."""

from __future__ import annotations

import functools
import os
import platform
from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    """An instruction set. Kernels take their tile shapes from its vectors and registers."""

    name: str
    architecture: str
    cpu: str
    """LLVM's name for it. These are generic levels, so cached code suits every CPU that passes `needs`."""
    needs: tuple[str, ...]
    vector_bytes: int
    registers: int
    panel_bytes: int
    """What a kernel may count on keeping in the second-level cache: half of what such CPUs usually have."""


_AVX2 = ("avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe")
_AVX512 = (*_AVX2, "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl")

TARGETS = {
    target.name: target
    for target in (
        Target("avx512", "x86_64", "x86-64-v4", _AVX512, vector_bytes=64, registers=32, panel_bytes=512 << 10),
        Target("avx2", "x86_64", "x86-64-v3", _AVX2, vector_bytes=32, registers=16, panel_bytes=256 << 10),
        Target("sse2", "x86_64", "x86-64", (), vector_bytes=16, registers=16, panel_bytes=256 << 10),
        Target("neon", "aarch64", "generic", (), vector_bytes=16, registers=32, panel_bytes=256 << 10),
    )
}


def host_architecture() -> str:
    """Return this machine's architecture, as LLVM spells it."""
    machine = platform.machine().lower()
    return {"amd64": "x86_64", "arm64": "aarch64"}.get(machine, machine)


def runnable_targets() -> list[Target]:
    """Return the targets that this CPU runs, the widest first."""
    import llvmlite.binding as llvm

    candidates = [target for target in TARGETS.values() if target.architecture == host_architecture()]
    features = llvm.get_host_cpu_features() if any(target.needs for target in candidates) else {}
    return [target for target in candidates if all(features.get(feature) for feature in target.needs)]


@functools.cache
def current_target() -> Target:
    """Return the target that `TENON_TARGET` names, or else the widest that this CPU runs."""
    runnable = {target.name: target for target in runnable_targets()}
    if not runnable:
        raise RuntimeError(f"Tenon generates code for x86-64 and ARM64, but this machine is {platform.machine()}")
    name = os.environ.get("TENON_TARGET", "").strip().lower() or next(iter(runnable))
    if name not in runnable:
        raise RuntimeError(f"TENON_TARGET is {name!r}, but this CPU runs only: {', '.join(runnable)}")
    return runnable[name]
