"""A storage knows of every write, and of every outside array that could write unseen."""

import gc
import weakref

import numpy as np
import pytest

import tenon
from tenon.core.dtypes import ALL_DTYPES
from tenon.core.storage import Storage


@pytest.mark.parametrize("dtype", ALL_DTYPES, ids=str)
@pytest.mark.parametrize("index", [np.s_[...], np.s_[::-1, 1::2], np.s_[1, 2, ...], np.s_[:0]], ids=str)
def test_a_loan_is_the_same_memory(dtype, index):
    array = np.zeros((3, 4), dtype._numpy)[index]
    loan = Storage().lend(array)
    loan[...] = 1
    np.testing.assert_array_equal(array, np.ones_like(array), strict=True)
    np.testing.assert_array_equal(loan, array, strict=True)


def test_a_loan_of_read_only_memory_is_read_only():
    assert not Storage().lend(np.broadcast_to(0.0, 3)).flags.writeable


def test_a_loan_counts_until_its_last_view_dies_and_then_as_a_write():
    storage = Storage()
    view = storage.lend(np.zeros(4))[1:].reshape(3, 1)
    assert (storage.outsiders, storage.writes) == (1, 0)
    del view
    assert (storage.outsiders, storage.writes, storage.version) == (0, 1, 0)


def test_a_loan_keeps_its_memory_alive():
    array = np.arange(3)
    alive, loan = weakref.ref(array), Storage().lend(array)
    del array
    assert alive() is not None
    assert loan.tolist() == [0, 1, 2]


def test_borrowing_a_loan_back_finds_its_storage():
    storage = Storage()
    assert Storage.borrow(storage.lend(np.zeros(4))[::2]) is storage


def test_views_of_one_array_share_a_storage_that_is_never_private():
    array = np.zeros((2, 3))
    storage = Storage.borrow(array[0])
    assert Storage.borrow(array.T) is storage
    assert Storage.borrow(array.copy()) is not storage
    assert storage.outsiders > 0


def test_a_borrowed_array_is_let_go_with_its_tensors():
    array = np.zeros(3)
    alive, tensor = weakref.ref(array), tenon.from_numpy(array)
    gc.disable()
    try:
        del array, tensor
        assert alive() is None
    finally:
        gc.enable()


def test_a_write_through_data_counts_but_autograd_does_not_see_it():
    x = tenon.zeros(3)
    storage = x._storage
    writes, version = storage.writes, storage.version
    x.data[1:].add_(1)
    assert (storage.writes, storage.version) == (writes + 1, version)
    x.detach()[1:].add_(1)
    assert (storage.writes, storage.version) == (writes + 2, version + 1)


def test_data_ptr_is_the_address_of_the_first_element():
    array = np.zeros((2, 3), np.float32)
    assert tenon.from_numpy(array)[1].data_ptr() == array.ctypes.data + 12
