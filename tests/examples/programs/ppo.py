"""Proximal policy optimisation of a point that steers to the origin, with a discrete gear and a bounded push."""

import argparse
import tempfile
from collections import deque, namedtuple

import numpy as np
import torch
import torch.nn as nn
import torch.optim as optim
from torch.distributions import AffineTransform, Normal, TransformedDistribution
from torch.distributions.categorical import Categorical
from torch.distributions.transforms import TanhTransform
from torch.utils.data.sampler import BatchSampler, SequentialSampler

parser = argparse.ArgumentParser()
parser.add_argument("--compile", action="store_true")
args = parser.parse_args()
rng = np.random.default_rng(3)
torch.backends.cudnn.deterministic = True
torch.set_num_threads(1)
torch.distributions.Distribution.set_default_validate_args(False)
ENVS, STEPS, GAMMA, LAMBDA, CLIP = 4, 6, 0.99, 0.95, 0.2
Rollout = namedtuple("Rollout", "states gears pushes log_probs values rewards dones")


class Points:
    def __init__(self):
        self.position = rng.normal(size=(ENVS, 2))

    def step(self, gear, push):
        self.position = self.position + 0.2 * (gear[:, None] + 1) * push
        distance = np.linalg.norm(self.position, axis=1)
        done = distance > 2
        self.position[done] = rng.normal(size=(done.sum(), 2))
        return self.position, -distance, done


def layer(inputs, outputs, gain=2**0.5):
    linear = nn.Linear(inputs, outputs)
    torch.nn.init.orthogonal_(linear.weight, gain)
    torch.nn.init.constant_(linear.bias, 0.0)
    length = linear.weight.detach().norm()
    linear.weight.data[:] = torch.Tensor(rng.normal(size=(outputs, inputs)))
    linear.weight.data *= length / linear.weight.data.norm()
    return linear


class Agent(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(layer(2, 8), nn.LayerNorm(8), nn.Tanh())
        self.heads = nn.ModuleDict({"gear": layer(8, 3, 0.5), "push": layer(8, 2, 0.3), "value": layer(8, 1, 1)})
        self.log_std = nn.Parameter(-0.5 * torch.ones(1, 2))

    def forward(self, states):
        h = self.body(states)
        return self.heads["gear"](h), self.heads["push"](h), self.heads["value"](h).squeeze(-1)

    def policy(self, states):
        logits, mean, value = self(states)
        allowed = torch.stack([torch.ones_like(value, dtype=torch.bool)] * 2 + [states.norm(dim=-1) > 0.5], -1)
        gear = Categorical(logits=torch.where(allowed, logits, torch.tensor(-1e8)))
        normal = Normal(mean, self.log_std.expand_as(mean).clamp(-5, 2).exp())
        return gear, TransformedDistribution(normal, [TanhTransform(cache_size=1), AffineTransform(0, 2)]), value


@torch.no_grad()
def collect(state):
    rows = []
    for _ in range(STEPS):
        gear, push, value = agent.policy(state)
        assert gear.sample().shape == (ENVS,)
        assert push.sample().abs().max() <= 2
        chosen = torch.searchsorted(gear.probs.cumsum(-1), torch.Tensor(rng.random((ENVS, 1)))).flatten()
        action = push.base_dist.icdf(torch.Tensor(rng.uniform(0.05, 0.95, (ENVS, 2))))
        for transform in push.transforms:
            action = transform(action)
        log_prob = gear.log_prob(chosen) + push.log_prob(action).sum(axis=-1)
        after, reward, done = envs.step(chosen.cpu().numpy(), action.cpu().numpy())
        rows.append((state, chosen, action, log_prob, value, torch.tensor(reward).float(), torch.Tensor(done)))
        recent.extend(reward)
        state = torch.FloatTensor(after)
    return Rollout(*map(torch.stack, zip(*rows, strict=True))), state


def advantages_of(rollout, last_value):
    advantages, running = torch.zeros_like(rollout.rewards), 0
    for t in reversed(range(STEPS)):
        following = last_value if t == STEPS - 1 else rollout.values[t + 1]
        alive = 1.0 - rollout.dones[t]
        delta = rollout.rewards[t] + GAMMA * following * alive - rollout.values[t]
        advantages[t] = running = delta + GAMMA * LAMBDA * alive * running
    return advantages


def update(batch, advantages):
    gear, push, value = agent.policy(batch.states)
    log_ratio = gear.log_prob(batch.gears.long()) + push.log_prob(batch.pushes).sum(1) - batch.log_probs
    ratio, returns = log_ratio.exp(), advantages + batch.values
    advantages = (advantages - advantages.mean()) / (advantages.std() + np.finfo(np.float32).eps.item())
    policy_loss = torch.max(-advantages * ratio, -advantages * torch.clamp(ratio, 1 - CLIP, 1 + CLIP)).mean()
    value_loss = nn.functional.smooth_l1_loss(value, returns)
    entropy = gear.entropy().mean() + push.base_dist.entropy().sum(-1).mean()
    optimizer.zero_grad()
    (policy_loss + np.float64(0.5) * value_loss - 0.01 * entropy).backward()
    nn.utils.clip_grad_norm_(agent.parameters(), 0.5)
    optimizer.step()
    with torch.no_grad():
        return torch.stack([policy_loss, value_loss, entropy, ((ratio - 1) - log_ratio).mean()])


envs, agent, recent = Points(), Agent(), deque(maxlen=20)
optimizer = optim.Adam(agent.parameters(), lr=torch.tensor(1e-2), eps=1e-5)
if args.compile:
    update = torch.compile(update, mode="reduce-overhead")
state = torch.from_numpy(envs.position).to(torch.float32)
for iteration in range(3):
    optimizer.param_groups[0]["lr"].fill_(1e-2 * (1 - iteration / 3))
    rollout, state = collect(state)
    advantages = advantages_of(rollout, agent(state)[2].detach()).reshape(-1)
    flat, order = Rollout(*(each.flatten(0, 1) for each in rollout)), rng.permutation(STEPS * ENVS)
    logs = [
        update(Rollout(*(each[order[rows]] for each in flat)), advantages[order[rows]])
        for rows in BatchSampler(SequentialSampler(order), 12, drop_last=False)
    ]
    print(iteration, *(f"{each:.5f}" for each in torch.vstack(logs).mean(0)), f"reward {np.mean(recent):.5f}")
    print("gears", torch.bincount(flat.gears, minlength=3), f"variance {np.var(flat.values.numpy()):.5f}")

traced = torch.jit.trace(agent.eval(), state)
print(*(f"{each:.5f}" for each in traced(state * 2)[2].tolist()))
with tempfile.TemporaryFile() as file:
    torch.save(traced.state_dict(), file)
    file.seek(0)
    print(Agent().load_state_dict(torch.load(file)))
