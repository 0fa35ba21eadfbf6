"""Data sets and samplers for the loader's tests."""

import random

import numpy as np

import tenon
from tenon.utils import data


def draws():
    return tenon.rand(()).item(), np.random.randn(), random.random()


def seed_everything(seed):
    tenon.manual_seed(seed)
    np.random.seed(seed)
    random.seed(seed)


def plain(batch):
    return [plain(part) for part in batch] if isinstance(batch, list | tuple) else batch.tolist()


class Computed(data.Dataset):
    def __init__(self, function, length=10):
        self.function, self.length = function, length

    def __getitem__(self, index):
        return self.function(index)

    def __len__(self):
        return self.length


def noisy(length=10):
    return Computed(lambda index: (index, *draws()), length)


class Shared(data.IterableDataset):
    """The numbers below 11, dealt between the workers, each with draws."""

    def __iter__(self):
        info = data.get_worker_info()
        return ((n, *draws()) for n in (range(info.id, 11, info.num_workers) if info else range(11)))


class Lazy(data.Sampler):
    """Draws as it goes, from a global generator and from one of its own."""

    def __init__(self):
        self.rng = np.random.default_rng(0)

    def __iter__(self):
        for _ in range(10):
            yield int(np.random.randint(5) + self.rng.integers(5))
