"""`TrainingState` and `DistributedSampler` on several ranks."""

import tempfile
from pathlib import Path

import tenon
from tenon import nn
from tenon.distributed.optim import ZeroRedundancyOptimizer
from tenon.utils import TrainingState
from tenon.utils.data import DataLoader, DistributedSampler, TensorDataset


def trained(path, seed, stop=None):
    tenon.manual_seed(seed)
    model = nn.parallel.DistributedDataParallel(nn.Sequential(nn.Linear(2, 4), nn.Dropout(), nn.Linear(4, 1)))
    optimizer = ZeroRedundancyOptimizer(model.parameters(), tenon.optim.Adam, lr=0.1)
    dataset = TensorDataset(tenon.linspace(-1, 1, 48).reshape(24, 2))
    loader = DataLoader(dataset, 2, sampler=DistributedSampler(dataset))
    state = TrainingState(model=model, optimizer=optimizer, loader=loader)
    saved = state.restore(path, epoch=0)
    for epoch in range(saved["epoch"], 3):
        loader.sampler.set_epoch(epoch)
        for number, (x,) in enumerate(loader):
            optimizer.zero_grad()
            model(x).square().mean().backward()
            optimizer.step()
            if (epoch, number) == stop:
                state.save(path, epoch=epoch)
    return [parameter.tolist() for parameter in model.parameters()]


def check_each_rank_resumes_with_its_own_state_from_the_first_ranks_file(rank, size):
    with tempfile.TemporaryDirectory() as folder:  # Each rank has another.
        path = Path(folder, "run.pt")
        assert trained(path, seed=rank, stop=(1, 1)) == trained(path, seed=99)
        assert path.exists() == (rank == 0)
