"""Refuses an allocation that cannot fit.

Linux grants memory that it does not have, and kills the process once it is used. So a large request is first compared
with what the machine and the process's control groups have left.
"""

from __future__ import annotations

import contextlib
import math
from pathlib import Path

SMALLEST_CHECKED = 1 << 26
"""Asking costs a fraction of a millisecond, which is nothing beside filling this many bytes."""

_PROC, _GROUPS = Path("/proc"), Path("/sys/fs/cgroup")
_GROUP_FILES = {  # By a group's controllers: its folder, limit and usage, and the prefix of its statistics.
    "": ("", "memory.max", "memory.current", ""),
    "memory": ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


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
        for line in (_PROC / "self" / "cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers in _GROUP_FILES:
                limits += [_room(group, *_GROUP_FILES[controllers]) for group in (Path(path), *Path(path).parents)]
    return max(min(limits), 0)


def _room(group: Path, folder: str, limit: str, usage: str, prefix: str) -> float:
    """Return what a control group may still use. Its cached files do not count, since they give way."""
    home = _GROUPS / folder / group.relative_to("/")
    try:
        room = int((home / limit).read_text()) - int((home / usage).read_text())
        statistics = _numbers(home / "memory.stat")
        return room + statistics[f"{prefix}inactive_file"] + statistics[f"{prefix}active_file"]
    except (OSError, KeyError, ValueError):  # Its limit is "max", or it is hidden from a container.
        return math.inf


def _numbers(path: Path) -> dict[str, int]:
    return {name: int(number) for name, number, *_ in map(str.split, path.read_text().splitlines())}
