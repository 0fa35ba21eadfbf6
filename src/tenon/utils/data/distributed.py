"""Divides a data set between the ranks of a distributed run."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sized
from typing import Generic, TypeVar

from tenon.core.errors import ArgumentError
from tenon.distributed import get_rank, get_world_size
from tenon.ops.generator import Generator
from tenon.ops.random import randperm
from tenon.utils.data.sampler import Sampler

_Key = TypeVar("_Key")


class DistributedSampler(Sampler[int], Generic[_Key]):
    """One rank's share of the indices. Call `set_epoch` before each pass, or every pass has the same order.

    All shares have one length: the first indices are repeated to fill them, or with `drop_last` the last are left out.
    """

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        if num_replicas is None:
            num_replicas = get_world_size()
        if rank is None:
            rank = get_rank()
        if not 0 <= rank < num_replicas:
            raise ArgumentError(f"DistributedSampler: rank must be from 0 to {num_replicas - 1}, but is {rank}")
        self.dataset, self.num_replicas, self.rank = dataset, num_replicas, rank
        self.shuffle, self.seed, self.drop_last, self.epoch = shuffle, seed, drop_last, 0
        self.num_samples = len(dataset) // num_replicas if drop_last else -(-len(dataset) // num_replicas)
        self.total_size = self.num_samples * num_replicas

    def __iter__(self) -> Iterator[int]:
        size, generator = len(self.dataset), Generator().manual_seed(self.seed + self.epoch)
        order = randperm(size, generator=generator).tolist() if self.shuffle else range(size)
        return itertools.islice(itertools.cycle(order), self.rank, self.total_size, self.num_replicas)

    def __len__(self) -> int:
        return self.num_samples

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the next pass, which is the same on every rank."""
        self.epoch = epoch
