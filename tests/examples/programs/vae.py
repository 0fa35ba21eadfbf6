"""A variational autoencoder with a mixture prior, which stops, saves a checkpoint and resumes from it."""

import argparse
import math
import tempfile
from collections import OrderedDict, defaultdict
from pathlib import Path

import numpy as np
import torch
import torch.distributions as D
from torch import nn
from torch.distributions.kl import kl_divergence
from torch.distributions.normal import Normal
from torch.distributions.utils import broadcast_all, logits_to_probs, probs_to_logits
from torch.nn import functional as F
from torch.types import Device
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, Dataset, Subset, random_split

parser = argparse.ArgumentParser()
parser.add_argument("--compile", action="store_true")
args = parser.parse_args()
rng = np.random.default_rng(1)
torch.set_float32_matmul_precision("high")
torch.use_deterministic_algorithms(True)
LATENT = 3


class Blots(Dataset):
    def __init__(self, count):
        self.images = (rng.random((count, 1, 6, 6)) < 0.3).astype(np.float32)

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        return {"image": self.images[index], "index": index, "name": f"blot{index}"}


class VAE(nn.Module):
    def __init__(self, device: Device = None):
        super().__init__()
        layers = OrderedDict(conv=nn.Conv2d(1, 4, 3, stride=2, padding=1), norm=nn.GroupNorm(2, 4), act=nn.SiLU())
        self.encoder = nn.Sequential(layers)
        self.head = nn.Sequential(nn.Flatten(), nn.Linear(36, 2 * LATENT, device=device))
        self.decoder = nn.Sequential(
            nn.Linear(LATENT, 36),
            nn.ELU(),
            nn.Unflatten(1, (4, 3, 3)),
            nn.ConvTranspose2d(4, 1, 3, stride=2, padding=1, output_padding=1),
        )
        self.prior = nn.ParameterDict({"logits": torch.zeros(2), "means": torch.zeros(2, LATENT)})
        self.register_buffer("unit", torch.ones(LATENT), persistent=False)

    def posterior(self, x):
        mean, raw = self.head(checkpoint(self.encoder, x, use_reentrant=False)).chunk(2, dim=-1)
        return D.Independent(Normal(mean, F.softplus(raw) + 1e-3), 1)

    def forward(self, x, noise):
        q = self.posterior(x)
        z = q.mean + q.stddev * noise
        components = D.Independent(Normal(self.prior["means"], self.unit), 1)
        prior = D.MixtureSameFamily(D.Categorical(logits=self.prior["logits"]), components)
        logits = self.decoder(z.flatten(0, 1)).unflatten(0, z.shape[:2])
        likelihood = D.Independent(D.Bernoulli(logits=logits), 3).log_prob(x)
        weights = likelihood + prior.log_prob(z) - q.log_prob(z)
        bound = torch.logsumexp(weights, 0) - math.log(len(noise))
        kl = kl_divergence(q.base_dist, Normal(*broadcast_all(0.0, self.unit))).clamp(min=0.05).sum(-1)
        return {"bound": -bound.mean(), "kl": kl.mean(), "entropy": q.entropy().mean()}


def build():
    model = VAE()
    decayed = [p for p in model.parameters() if p.ndim > 1]
    others = [p for p in model.parameters() if p.ndim <= 1]
    optimizer = torch.optim.AdamW([{"params": decayed}, {"params": others, "weight_decay": 0.0}], lr=1e-2, eps=1e-5)
    return model, optimizer, torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-2, total_steps=10)


def train(epoch, model, optimizer, scheduler):
    model.train()
    forward = torch.compile(model) if args.compile else model
    totals = defaultdict(float)
    for batch in loader:
        x = batch["image"].to("cpu", non_blocking=True)
        losses = forward(x, torch.as_tensor(rng.normal(size=(2, len(x), LATENT)), dtype=x.dtype))
        optimizer.zero_grad()
        (losses["bound"] + 0.1 * losses["kl"]).backward()
        totals["norm"] += nn.utils.clip_grad_norm_(model.parameters(), 5.0, error_if_nonfinite=True).item()
        optimizer.step()
        scheduler.step()
        for name, value in losses.items():
            totals[name] += value.item() / len(loader)
    print(epoch, *(f"{name} {value:.5f}" for name, value in totals.items()), f"lr {scheduler.get_last_lr()[0]:.5f}")


data = Blots(16)
print([len(part) for part in random_split(data, [0.75, 0.25], generator=torch.Generator().manual_seed(0))])
loader = DataLoader(Subset(data, range(12)), batch_size=4, sampler=rng.permutation(12).tolist())
model, optimizer, scheduler = build()
count = sum(p.numel() for p in model.parameters())
nn.utils.vector_to_parameters(torch.tensor(rng.normal(0, 0.3, count)).float(), model.parameters())
train(0, model, optimizer, scheduler)

with tempfile.TemporaryDirectory() as folder:
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "scheduler": scheduler.state_dict()}
    torch.save({**state, "epoch": 1, "rng": torch.get_rng_state()}, Path(folder) / "last.pt")
    saved = torch.load(Path(folder) / "last.pt", map_location=torch.device("cpu"), weights_only=True)
model, optimizer, scheduler = build()
print(model.load_state_dict(saved["model"]))
optimizer.load_state_dict(saved["optimizer"])
scheduler.load_state_dict(saved["scheduler"])
torch.set_rng_state(saved["rng"])
for epoch in range(saved["epoch"], 3):
    train(epoch, model, optimizer, scheduler)

model.eval()
with torch.no_grad():
    batch = next(iter(DataLoader(Subset(data, range(12, 16)), batch_size=4)))
    q = model.posterior(batch["image"])
    print(batch["name"], batch["index"], q, q.rsample((5,)).shape, q.batch_shape, q.event_shape, q.has_rsample)
    probs = logits_to_probs(model.decoder(q.mean), is_binary=True)
    print(f"reconstruction {F.binary_cross_entropy(probs, batch['image'], reduction='sum'):.5f}")
    print(f"logits {probs_to_logits(probs, is_binary=True).mean():.5f}")
    fitted = D.MultivariateNormal(q.mean.mean(0), torch.cov(q.mean.T) + 0.1 * torch.eye(LATENT))
    print(f"gap {kl_divergence(fitted, D.MultivariateNormal(torch.zeros(LATENT), torch.eye(LATENT))):.5f}")
    relaxed = D.RelaxedOneHotCategorical(torch.tensor(0.5), logits=model.prior["logits"])
    print(f"relaxed {relaxed.log_prob(torch.tensor([0.3, 0.7])):.5f} {relaxed.rsample().sum():.3f}")
    print(f"continuous {D.ContinuousBernoulli(probs=probs).log_prob(batch['image']).mean():.5f}")
    print(f"scale {D.transform_to(Normal.arg_constraints['scale'])(q.mean).mean():.5f}")
