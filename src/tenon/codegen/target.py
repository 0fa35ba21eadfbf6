"""The instruction sets that kernels are generated for, and which of them this CPU runs."""

from __future__ import annotations

import ctypes
import dataclasses
import functools
import os
import platform
import sys
from dataclasses import dataclass

from tenon.codegen.locks import in_llvm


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
    extensions: frozenset[str] = frozenset()
    """Those of its `EXTENSIONS` that the code may use."""

    def __str__(self) -> str:
        return "+".join([self.name, *sorted(self.extensions)])

    def has(self, extension: str) -> bool:
        """Return whether the code may use `extension`."""
        return extension in self.extensions

    def extended(self, *extensions: str) -> Target:
        """Return this instruction set with exactly these extensions."""
        return dataclasses.replace(self, extensions=frozenset(extensions))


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

EXTENSIONS = {"avx512": ("avx512vnni", "avx512bf16"), "avx2": ("avxvnni",), "sse2": (), "neon": ("dotprod", "bf16")}
"""Optional instructions for products of int8 and of bfloat16, by LLVM's names."""

# Where Linux reports each of ARM's: an entry of the auxiliary vector and its bit. Then where macOS does.
_ARM_FLAGS = {"dotprod": (16, 20, b"hw.optional.arm.FEAT_DotProd"), "bf16": (26, 14, b"hw.optional.arm.FEAT_BF16")}


def host_architecture() -> str:
    """Return this machine's architecture, as LLVM spells it."""
    machine = platform.machine().lower()
    return {"amd64": "x86_64", "arm64": "aarch64"}.get(machine, machine)


def runnable_targets() -> list[Target]:
    """Return the targets that this CPU runs, the widest first, with no extensions."""
    candidates = [target for target in TARGETS.values() if target.architecture == host_architecture()]
    return [target for target in candidates if _host_features().issuperset(target.needs)]


def runnable_with(*extensions: str) -> list[Target]:
    """Return each target that this CPU runs: alone, and with each one of `extensions` that suits both."""
    return [
        variant
        for target in runnable_targets()
        for variant in (*(target.extended(name) for name in _offered(target) if name in extensions), target)
    ]


@functools.cache
def current_target() -> Target:
    """Return the target that `TENON_TARGET` spells, such as `avx2` or `avx2+avxvnni`, or else all that this CPU has."""
    runnable = {target.name: target for target in runnable_targets()}
    if not runnable:
        raise RuntimeError(f"Tenon generates code for x86-64 and ARM64, but this machine is {platform.machine()}")
    fullest = [target.extended(*_offered(target)) for target in runnable.values()]
    wish = os.environ.get("TENON_TARGET", "").strip().lower()
    if not wish:
        return fullest[0]
    name, *extensions = wish.split("+")
    if name not in runnable or not set(extensions).issubset(_offered(runnable[name])):
        raise RuntimeError(f"TENON_TARGET is {wish!r}, but this CPU runs only: {', '.join(map(str, fullest))}")
    return runnable[name].extended(*extensions)


def _offered(target: Target) -> list[str]:
    return [name for name in EXTENSIONS[target.name] if name in _host_features()]


@functools.cache
def _host_features() -> frozenset[str]:
    if host_architecture() == "aarch64":  # LLVM reports few of these, and on some systems none.
        return frozenset(name for name, places in _ARM_FLAGS.items() if _has_arm_flag(*places))
    with in_llvm():
        import llvmlite.binding as llvm

        return frozenset(name for name, is_present in llvm.get_host_cpu_features().items() if is_present)


def _has_arm_flag(entry: int, bit: int, setting: bytes) -> bool:
    libc = ctypes.CDLL(None)
    if sys.platform == "darwin":
        flag, size = ctypes.c_int(0), ctypes.c_size_t(ctypes.sizeof(ctypes.c_int))
        libc.sysctlbyname(setting, ctypes.byref(flag), ctypes.byref(size), None, ctypes.c_size_t(0))
        return bool(flag.value)
    return hasattr(libc, "getauxval") and bool(libc.getauxval(ctypes.c_ulong(entry)) >> bit & 1)
