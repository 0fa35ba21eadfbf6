import threading

import pytest

from tenon.data.batching import Batcher
from tenon.data.prefetching import prefetch


@pytest.mark.parametrize(
    ("remainder", "passes"),
    [
        ("keep", [[([0, 1, 2], 0), ([3, 4], 0)]] * 2),
        ("drop", [[([0, 1, 2], 0)]] * 2),
        ("wrap", [[([0, 1, 2], 0), ([3, 4, 0], 1)]] * 2),
        ("carry", [[([0, 1, 2], 0)], [([3, 4, 0], 2), ([1, 2, 3], 0)]]),
    ],
)
def test_what_becomes_of_the_remainder(remainder, passes):
    batcher = Batcher(3, remainder)
    for expected in passes:
        assert batcher.count(5) == len(expected)
        assert list(batcher.batches(range(5))) == expected


@pytest.mark.parametrize("size", [0, -1, 1.5, True, None])
def test_a_batch_size_is_a_positive_integer(size):
    with pytest.raises(ValueError, match="batch_size must be a positive integer"):
        Batcher(size)


def test_results_keep_their_order_when_jobs_finish_out_of_it():
    second_is_done = threading.Event()

    def work(job):
        return second_is_done.wait(60) and "first" if job == 0 else second_is_done.set() or "second"

    assert list(prefetch(work, range(2), workers=2, ahead=2)) == ["first", "second"]


def test_an_error_arrives_in_its_turn_and_ends_the_threads():
    before = set(threading.enumerate())
    results = prefetch(lambda job: 6 // job, [3, 2, 0, 1], workers=2, ahead=4)
    assert [next(results), next(results)] == [2, 3]
    with pytest.raises(ZeroDivisionError):
        next(results)
    assert set(threading.enumerate()) <= before


def test_a_stuck_job_times_out():
    release = threading.Event()
    with pytest.raises(TimeoutError):
        next(prefetch(release.wait, [60], workers=1, ahead=1, timeout=0.01))
    release.set()
