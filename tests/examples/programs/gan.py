"""A conditional DCGAN with spectral normalisation, a gradient penalty and an averaged generator."""

import argparse
import copy

import numpy as np
import torch
import torch.backends.cudnn as cudnn
import torch.nn as nn
import torch.nn.functional as F
import torch.nn.parallel
import torch.optim as optim
import torch.utils.data
from torch import autograd
from torch.autograd import Variable
from torch.nn.utils import parametrizations, remove_spectral_norm, spectral_norm

parser = argparse.ArgumentParser()
parser.add_argument("--compile", action="store_true")
opt = parser.parse_args()

rng = np.random.RandomState(0)
torch.manual_seed(0)
cudnn.benchmark = True
device = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")
Tensor = torch.cuda.FloatTensor if torch.cuda.is_available() else torch.FloatTensor
LATENT, WIDTH, CLASSES = 6, 4, 3


class Generator(nn.Module):
    def __init__(self):
        super().__init__()
        self.label = nn.Embedding(CLASSES, 2)
        self.main = nn.Sequential(
            nn.ConvTranspose2d(LATENT + 2, WIDTH * 2, 4, 1, 0, bias=False),
            nn.BatchNorm2d(WIDTH * 2),
            nn.ReLU(True),
            nn.Upsample(scale_factor=2),
            nn.ReflectionPad2d(1),
            nn.Conv2d(WIDTH * 2, 1, 3),
            nn.Tanh(),
        )

    def forward(self, z, labels):
        return self.main(torch.cat((z, self.label(labels)), -1)[..., None, None])


class Critic(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = spectral_norm(nn.Conv2d(1, WIDTH, 4, 2, 1))
        self.second = nn.Conv2d(WIDTH + 1, WIDTH * 2, 3, padding="same", bias=False)
        self.norm = nn.InstanceNorm2d(WIDTH * 2, affine=True)
        self.score = parametrizations.spectral_norm(nn.Linear(WIDTH * 2, 2))
        self.project = nn.Embedding(CLASSES, WIDTH * 2)

    def forward(self, x, labels):
        h = F.leaky_relu(self.first(x), 0.2, inplace=True)
        spread = torch.sqrt(h.var(0, unbiased=False) + 1e-4).mean()
        h = torch.cat([h, spread.expand(h.size(0), 1, *h.shape[2:])], dim=1)
        h = F.avg_pool2d(F.leaky_relu(self.norm(self.second(h)), 0.2), 2).sum([2, 3])
        return self.score(h).mean(1) + torch.sum(self.project(labels) * h, dim=1)


def initialise(model):
    for name, value in sorted(model.state_dict().items()):
        if value.is_floating_point() and "running" not in name:
            value.data.copy_(torch.from_numpy(rng.normal(0, 0.3, tuple(value.size()))))


def gradient_penalty(real, fake, labels, alpha):
    mixed = (alpha * real + (1 - alpha) * fake).requires_grad_(True)
    scores = critic(mixed, labels)
    (gradients,) = autograd.grad(
        outputs=scores,
        inputs=mixed,
        grad_outputs=torch.ones(scores.size(), device=device),
        create_graph=True,
        retain_graph=True,
        only_inputs=True,
    )
    return ((gradients.view(gradients.size(0), -1).norm(2, dim=1) - 1) ** 2).mean()


def critic_step(real, labels, z, alpha):
    critic.zero_grad()
    fake = generator(z, labels).detach()
    hinge = F.relu(1.0 - critic(real, labels)).mean() + F.softplus(critic(fake, labels)).mean()
    penalty = gradient_penalty(real.data, fake.data, labels, alpha)
    (hinge + 10 * penalty).backward()
    critic_optimizer.step()
    return hinge.detach(), penalty.detach()


def generator_step(labels, z):
    generator_optimizer.zero_grad(set_to_none=True)
    target = torch.full((z.size(0),), 0.9, dtype=torch.float, device=device)
    loss = nn.BCEWithLogitsLoss()(critic(generator(z, labels), labels), target)
    loss.backward()
    generator_optimizer.step()
    return loss.detach()


generator, critic = Generator().to(device), Critic().to(device)
initialise(generator)
initialise(critic)
average = copy.deepcopy(generator).eval().requires_grad_(False)
generator_optimizer = optim.Adam(generator.parameters(), lr=2e-3, betas=(0.5, 0.999), eps=1e-4)
critic_optimizer = optim.RMSprop(filter(lambda p: p.requires_grad, critic.parameters()), lr=1e-3, eps=1e-4)
schedule = optim.lr_scheduler.LambdaLR(generator_optimizer, lambda epoch: 1 - epoch / 4)
if opt.compile:
    critic_step, generator_step = torch.compile(critic_step), torch.compile(generator_step)

images = Tensor(rng.uniform(-1, 1, (8, 1, 8, 8)))
dataset = torch.utils.data.TensorDataset(images, torch.LongTensor(rng.randint(0, CLASSES, 8)))
for epoch in range(2):
    for i, (real, labels) in enumerate(torch.utils.data.DataLoader(dataset, batch_size=4, drop_last=True)):
        z = Variable(Tensor(rng.normal(0, 1, (real.shape[0], LATENT))))
        hinge, penalty = critic_step(real.type(Tensor), labels, z, Tensor(rng.random_sample((4, 1, 1, 1))))
        for p in critic.parameters():
            p.requires_grad = False
        loss = generator_step(labels, z)
        for p in critic.parameters():
            p.requires_grad = True
        with torch.no_grad():
            for kept, new in zip(average.parameters(), generator.parameters(), strict=True):
                kept.copy_(new.lerp(kept, 0.9))
            for kept, new in zip(average.buffers(), generator.buffers(), strict=True):
                kept.copy_(new)
        print(f"[{epoch}][{i}] critic {hinge.item():.5f} penalty {penalty:.5f} generator {float(loss):.5f}")
    schedule.step()

print(list(critic.state_dict()))
remove_spectral_norm(critic.first)
print(f"largest singular value {torch.linalg.matrix_norm(critic.first.weight.flatten(1), 2).item():.5f}")
with torch.inference_mode():
    samples = average(Tensor(rng.normal(0, 1, (CLASSES, LATENT))), torch.arange(CLASSES))
    pixels = samples.add(1).div(2).mul(255).add_(0.5).clamp_(0, 255).permute(0, 2, 3, 1).to("cpu", torch.uint8)
    covariance = torch.cov(samples.flatten(1))
print(pixels.shape, pixels.numpy().dtype, f"trace {covariance.trace():.5f}")
print(generator)
