"""How near a model comes to what the machine allows: its rate of multiply-adds or, for decoding, of reading memory."""

import contextlib
import io
import statistics
import timeit
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import tenon
from benchmarks import fma_peak
from benchmarks.kinds import Decoding, Training

_BEYOND_THE_CACHES = 1 << 29


def flops(workload):
    """Return two for each multiply-add in a workload's products, convolutions and recurrences, done the direct way."""
    arguments = workload.first_arguments()
    if isinstance(workload, Training):
        arguments.pop()  # The labels.
    with tenon.device("meta"):
        model = workload.model().eval()
    with contextlib.redirect_stdout(io.StringIO()):
        whole, *layers = tenon.summary(model, *arguments).rows
    if isinstance(workload, Decoding):
        return whole.flops * len(workload.arrays()[0])  # The cache's growth adds too little to count.
    if not isinstance(workload, Training):
        return whole.flops
    # Each product has two more in the backward pass, except that nobody needs the gradient of the data.
    return 3 * whole.flops - (layers[0].flops if arguments[0].dtype.is_floating_point else 0)


def bandwidths():
    """Return the GB/s at which Tenon's number of threads read memory, for several runs."""
    parts = np.array_split(np.ones(_BEYOND_THE_CACHES // 4, np.uint32), tenon.get_num_threads())
    with ThreadPoolExecutor(len(parts)) as pool:
        seconds = timeit.repeat(lambda: list(pool.map(np.max, parts)), number=1, repeat=3)
    return [_BEYOND_THE_CACHES / each / 1e9 for each in seconds]


class Limit:
    """The limit on one workload. It is sampled between the turns of the race, so that it drifts as they do."""

    def __init__(self, workload):
        self._workload, self._is_reading, self._rates = workload, isinstance(workload, Decoding), []

    def sample(self):
        """Measure the machine once more."""
        self._rates += bandwidths() if self._is_reading else fma_peak.rates()

    def share(self, seconds):
        """Return in words how much of the limit a call of this length reaches."""
        # With one token at a time, each multiply-add reads four bytes that no other does.
        work, unit = (2, "GB/s") if self._is_reading else (1, "GFLOP/s")
        rate = statistics.median(self._rates)
        return f"{work * flops(self._workload) / seconds / 1e9 / rate:.0%} of {rate:.0f} {unit}"
