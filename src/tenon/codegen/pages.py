"""Memory that starts on a cache line, and lies on huge pages as far as it fills them.

Huge pages spare the TLB, and being physically contiguous they fill the second-level cache evenly. But one byte makes a
whole page resident, so a block's last part keeps to small ones.
"""

from __future__ import annotations

import ctypes
import mmap

import numpy as np

from tenon.codegen.capacity import OutOfMemoryError

CACHE_LINE = 64
_HUGE_PAGE = 2 << 20

_libc = ctypes.CDLL(None)


def aligned_block(nbytes: int) -> tuple[np.ndarray, int]:
    """Return uninitialised bytes, and the offset among them at which `nbytes` aligned ones start."""
    # NumPy asks for huge pages from twice their size up. The slack is never touched, so it costs no memory.
    alignment, slack = (_HUGE_PAGE, 2 * _HUGE_PAGE) if nbytes >= _HUGE_PAGE else (CACHE_LINE, CACHE_LINE)
    try:
        block = np.empty(nbytes + slack, np.uint8)
    except MemoryError:  # Under `ulimit -v`, for one.
        raise OutOfMemoryError(f"cannot allocate {nbytes / 1e9:,.2f} GB: the system refuses") from None
    address = block.ctypes.data
    start = -address % alignment
    if alignment == _HUGE_PAGE and nbytes % _HUGE_PAGE and hasattr(mmap, "MADV_NOHUGEPAGE"):
        last_page = address + start + nbytes - nbytes % _HUGE_PAGE
        _libc.madvise(ctypes.c_void_p(last_page), ctypes.c_size_t(_HUGE_PAGE), mmap.MADV_NOHUGEPAGE)
    return block, start


def whole_pages(nbytes: int) -> int:
    """Return the size to ask for if `nbytes` are swept so often that half a huge page is worth a whole one."""
    has_page = nbytes % _HUGE_PAGE >= _HUGE_PAGE // 2
    return nbytes + -nbytes % _HUGE_PAGE if has_page else nbytes
