"""A small run that uses every kind of state, and saves it after each step."""

import hashlib
import random

import numpy as np

import tenon
from tenon import nn, optim
from tenon.utils import TrainingState
from tenon.utils.data import DataLoader, Dataset


class Augmented(Dataset):
    def __len__(self):
        return 20

    def __getitem__(self, index):
        return tenon.randn(4) + index * np.random.rand() * random.random(), index % 3


def train(path, mode, workers):
    """Train from the checkpoint, if there is one, and return the digest."""
    tenon.manual_seed(0)
    np.random.seed(0)
    random.seed(0)
    model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(0.3), nn.Linear(8, 3))
    optimizer = optim.AdamW(model.parameters(), 0.05)
    scheduler = optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
    scaler = tenon.amp.GradScaler("cpu", growth_factor=1.7, growth_interval=3)
    loader = DataLoader(Augmented(), 4, shuffle=True, num_workers=workers)

    def step(x, labels):
        optimizer.zero_grad()
        scaler.scale(nn.functional.cross_entropy(model(x), labels)).backward()
        scaler.step(optimizer)
        scaler.update()

    step = tenon.compile(step, fullgraph=True) if mode == "compiled" else step
    state = TrainingState(model=model, optimizer=optimizer, scheduler=scheduler, scaler=scaler, loader=loader)
    for epoch in range(state.restore(path, epoch=0)["epoch"], 4):
        for x, labels in loader:
            step(x * random.random() + np.random.randn(), labels)
            state.save(path, epoch=epoch)
        scheduler.step()
    return hashlib.sha256(b"".join(x.numpy().tobytes() for x in model.state_dict().values())).hexdigest()
