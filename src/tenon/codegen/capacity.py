"""The cores and the memory that this process may use.

Linux grants memory that it does not have, and kills the process once it is used. So a large request is first compared
with what the machine and the process's control groups have left.
"""

from __future__ import annotations

import contextlib
import math
import os
from pathlib import Path

SMALLEST_CHECKED = 1 << 26
"""Asking costs a fraction of a millisecond, which is nothing beside filling this many bytes."""

_PROC, _GROUPS = Path("/proc"), Path("/sys/fs/cgroup")
_GROUP_FILES = {  # By a group's controller, which version 2 leaves empty: its limit, usage and statistics' prefix.
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}
_QUOTA_FILES = {"": ["cpu.max"], "cpu": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}


class OutOfMemoryError(MemoryError, RuntimeError):
    """A tensor needs more memory than is available."""


def check_fits(nbytes: int) -> None:
    """Raise unless `nbytes` more bytes can be had."""
    if nbytes >= SMALLEST_CHECKED and nbytes > (available := available_bytes()):
        raise OutOfMemoryError(f"cannot allocate {nbytes / 1e9:,.2f} GB: only {available / 1e9:,.2f} GB are available")


def available_bytes() -> float:
    """Return how much more memory this process can use, or infinity where the system does not say."""
    limits = [math.inf]
    with contextlib.suppress(OSError, KeyError, ValueError):
        machine = _numbers(_PROC / "meminfo")
        limits.append((machine["MemAvailable:"] + machine["SwapFree:"]) * 1024)
    limits += [_room(group, *files) for controller, files in _GROUP_FILES.items() for group in _groups(controller)]
    return max(min(limits), 0)


def available_cores() -> int:
    """Return how many cores this process may run on, or as many as the least quota of its control groups pays for."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for controller, files in _QUOTA_FILES.items():
        for group in _groups(controller):
            with contextlib.suppress(OSError, ValueError):  # It is hidden from a container, or its quota is "max".
                quota, period = map(int, " ".join((group / name).read_text() for name in files).split())
                if quota > 0:
                    limits.append(math.ceil(quota / period))
    return min(limits)


def _groups(controller: str) -> list[Path]:
    """Return the folders of this process's control group and of those that contain it."""
    with contextlib.suppress(OSError, ValueError):
        for line in (_PROC / "self" / "cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                return [_GROUPS / controller / group.relative_to("/") for group in (Path(path), *Path(path).parents)]
    return []


def _room(home: Path, limit: str, usage: str, prefix: str) -> float:
    """Return what a control group may still use. Its cached files do not count, since they give way."""
    try:
        room = int((home / limit).read_text()) - int((home / usage).read_text())
        statistics = _numbers(home / "memory.stat")
        return room + statistics[f"{prefix}inactive_file"] + statistics[f"{prefix}active_file"]
    except (OSError, KeyError, ValueError):  # Its limit is "max", or it is hidden from a container.
        return math.inf


def _numbers(path: Path) -> dict[str, int]:
    return {name: int(number) for name, number, *_ in map(str.split, path.read_text().splitlines())}
