"""Measures the peak memory of a call as the operating system sees it, which is the same for every library."""

import ctypes
import gc
import re
import sys
from pathlib import Path


def held():
    """Return the private resident memory, once all that is spare has been given back. None, except on Linux."""
    if sys.platform != "linux":
        return None
    gc.collect()
    if pool := sys.modules.get("tenon.kernels.memory"):
        pool.empty_pool()
    libc = ctypes.CDLL(None)
    libc.mallopt(-3, 1 << 16)  # M_MMAP_THRESHOLD: a freed block then goes back at once, and hides no later one.
    libc.malloc_trim(0)
    return _status("RssAnon")


def growth(call):
    """Return how far the resident memory rises during `call`, from a heap with nothing spare. None, except on Linux."""
    if held() is None:
        return None
    Path("/proc/self/clear_refs").write_text("5")  # Restarts the high-water mark.
    before = _status("VmRSS")
    call()
    return _status("VmHWM") - before


def _status(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])
