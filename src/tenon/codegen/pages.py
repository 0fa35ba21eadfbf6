"""Memory that starts on a cache line, and on a huge page if it is large."""

from __future__ import annotations

import numpy as np

from tenon.codegen.capacity import OutOfMemoryError

CACHE_LINE = 64
_HUGE_PAGE = 2 << 20


def aligned_block(nbytes: int) -> tuple[np.ndarray, int]:
    """Return uninitialised bytes, and the offset among them at which `nbytes` aligned ones start.

    Huge pages spare the TLB, and being physically contiguous they fill the second-level cache evenly. NumPy asks for
    them from twice their size up. The slack is never touched, so it costs no memory.
    """
    alignment, slack = (_HUGE_PAGE, 2 * _HUGE_PAGE) if nbytes >= _HUGE_PAGE // 2 else (CACHE_LINE, CACHE_LINE)
    try:
        block = np.empty(nbytes + slack, np.uint8)
    except MemoryError:  # Under `ulimit -v`, for one.
        raise OutOfMemoryError(f"cannot allocate {nbytes / 1e9:,.2f} GB: the system refuses") from None
    return block, -block.ctypes.data % alignment
