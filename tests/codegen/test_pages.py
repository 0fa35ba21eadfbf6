"""What a block costs in resident memory."""

import ctypes
import mmap
import sys

import numpy as np
import pytest

from tenon.codegen.pages import aligned_block, whole_pages

MIB = 1 << 20


@pytest.mark.skipif(sys.platform != "linux", reason="huge pages are asked for on Linux alone")
def test_filling_a_block_leaves_the_rest_of_its_last_huge_page_alone():
    nbytes = 34 * MIB + 1  # The C library maps a block this large afresh.
    block, start = aligned_block(nbytes)
    block[start : start + nbytes] = 1
    flags = np.zeros(36 * MIB // mmap.PAGESIZE, np.uint8)
    address, flags_address = ctypes.c_void_p(block.ctypes.data + start), ctypes.c_void_p(flags.ctypes.data)
    assert ctypes.CDLL(None).mincore(address, ctypes.c_size_t(36 * MIB), flags_address) == 0
    assert (flags & 1).sum() * mmap.PAGESIZE < 35 * MIB


def test_working_memory_takes_a_huge_page_that_it_half_fills():
    sizes = [100, MIB, 2 * MIB, 2 * MIB + 100, 5 * MIB]
    assert list(map(whole_pages, sizes)) == [100, 2 * MIB, 2 * MIB, 2 * MIB + 100, 6 * MIB]
