"""Tensors with more than 2^31 elements, where a 32-bit count or offset would wrap. `make edges` runs these."""

import numpy as np
import pytest

import tenon

ROWS, COLUMNS = 2**15 + 1, 2**16 + 2
SIZE = ROWS * COLUMNS
MARKS = {5: 3, 2**31 - 1: 4, 2**31 + 7: 9, SIZE - 1: 6}
"""The elements that are not 0. The rest take no memory until they are written."""
PLACES, VALUES = list(MARKS), list(MARKS.values())


@pytest.fixture(scope="module")
def x():
    array = np.zeros(SIZE, np.uint8)
    array[PLACES] = VALUES
    return tenon.from_numpy(array)


def assert_holds(result, places, values):
    """Check with NumPy that `result` has `values` at `places`, and zeros elsewhere."""
    flat = result.numpy().reshape(-1)
    assert flat[places].tolist() == values
    assert np.count_nonzero(flat.view(np.uint8)) == np.count_nonzero(flat[places].view(np.uint8))


def test_a_loop(run, x):
    assert_holds(run(lambda x: x + x, x), PLACES, [2 * value for value in VALUES])


def test_a_broadcast(run, x):
    factors = tenon.full((ROWS, 1), 3, dtype=tenon.uint8)
    assert_holds(run(lambda x, y: x.view(ROWS, COLUMNS) * y, x, factors), PLACES, [3 * value for value in VALUES])


def test_booleans(run, x):
    flags = run(lambda x: x > 8, x)
    assert_holds(flags, [2**31 + 7], [True])
    assert run(tenon.any, flags).item()


def test_float16(run, x):
    halves = run(lambda x: x.half(), x)
    assert_holds(halves, PLACES, VALUES)
    assert run(tenon.sum, halves).item() == sum(VALUES)
    assert run(tenon.argmax, halves).item() == 2**31 + 7


def test_a_count_that_passes_two_to_the_31(run, x):
    flags = x == 0
    assert run(tenon.sum, flags).item() == SIZE - len(MARKS)
    assert run(tenon.count_nonzero, flags).item() == SIZE - len(MARKS)


def test_reductions(run, x):
    assert run(tenon.max, x).item() == 9
    assert run(tenon.argmax, x).item() == 2**31 + 7


@pytest.mark.parametrize("dim", [0, 1])
def test_reductions_along_a_dimension(run, x, dim):
    wanted = np.zeros((COLUMNS, ROWS)[dim], np.uint8)
    np.maximum.at(wanted, np.unravel_index(PLACES, (ROWS, COLUMNS))[1 - dim], VALUES)
    np.testing.assert_array_equal(run(lambda x: x.view(ROWS, COLUMNS).amax(dim), x).numpy(), wanted)


def test_a_transposing_copy(run, x):
    places = [place % COLUMNS * ROWS + place // COLUMNS for place in PLACES]
    assert_holds(run(lambda x: x.view(ROWS, COLUMNS).t().contiguous(), x), places, VALUES)


def test_a_join(run, x):
    assert_holds(run(lambda x: tenon.cat([x[-3:], x]), x), [2, *(place + 3 for place in PLACES)], [6, *VALUES])


def test_a_stride_that_passes_two_to_the_31(run, x):
    assert run(lambda x: x[5 :: 2**31 + 2] + 1, x).tolist() == [4, 10]


def test_reading_by_index(run, x):
    index = tenon.tensor(PLACES).repeat(1 << 14)
    for read in (lambda x, i: x[i], lambda x, i: x[i - SIZE], lambda x, i: x.gather(0, i), tenon.take):
        assert run(read, x, index).tolist() == VALUES * (1 << 14)
    assert_holds(run(lambda x, i: x.view(ROWS, COLUMNS)[i], x, tenon.tensor([-1])), [COLUMNS - 1], [6])


def test_writing_by_index(run):
    def write(x, index, values):
        x[index] = values
        x.scatter_add_(0, index, values)

    target = tenon.zeros(SIZE, dtype=tenon.uint8)
    run(write, target, tenon.tensor(PLACES), tenon.tensor(VALUES, dtype=tenon.uint8))
    assert_holds(target, PLACES, [2 * value for value in VALUES])


def test_finding_what_is_not_zero(x):
    assert x.nonzero().flatten().tolist() == PLACES


def test_a_running_sum(run, x):
    totals = run(lambda x: x.cumsum(0, dtype=tenon.uint8), x).numpy()
    assert totals[PLACES].tolist() == np.cumsum(VALUES).tolist()
    assert totals[[place - 1 for place in PLACES]].tolist() == [0, *np.cumsum(VALUES)[:-1]]
