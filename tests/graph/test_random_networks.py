"""Seeded random networks train compiled as they do on the NumPy references, in float64."""

import os
import random

import numpy as np
import pytest

import tenon
from tenon import nn
from tests.fuzz.program import on_references

SEEDS = range(200 if os.environ.get("TENON_TEST_THOROUGH") else 4)
OPTIMIZERS = [
    lambda parameters: tenon.optim.SGD(parameters, lr=0.01),
    lambda parameters: tenon.optim.SGD(parameters, lr=0.01, momentum=0.9, weight_decay=0.1),
    lambda parameters: tenon.optim.AdamW(parameters, lr=0.01, eps=0.1),
]


class Around(nn.Module):
    """`join(x, inner)`, for the connections that `Sequential` cannot make."""

    def __init__(self, join, inner=None):
        super().__init__()
        self.join, self.inner = join, inner

    def forward(self, x):
        return self.join(x, self.inner)


def attend(x, project):
    query, key, value = (part.unflatten(2, (2, -1)).transpose(1, 2) for part in project(x).chunk(3, 2))
    return nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True).transpose(1, 2).flatten(2)


def image_layer(r, channels):
    size = r.choice([1, 3])
    return r.choice(
        [
            nn.Conv2d(channels, r.choice([1, 5, 16, 35]), size, r.randint(1, 2), size // 2, bias=r.random() < 0.5),
            nn.Conv2d(channels, channels, 3, r.randint(1, 2), 1, groups=channels),
            nn.Sequential(nn.Conv2d(channels, 7, size, padding=1), nn.BatchNorm2d(7), nn.ReLU(inplace=True)),
            Around(lambda x, inner: (x + inner(x)).relu(), nn.Conv2d(channels, channels, size, padding="same")),
            Around(lambda x, inner: tenon.cat([x, inner(x)], 1), nn.Conv2d(channels, 3, 1)),
            Around(
                lambda x, inner: x * inner(x.mean((2, 3), keepdim=True)).sigmoid(), nn.Conv2d(channels, channels, 1)
            ),
            *(nn.BatchNorm2d(channels, eps=0.1), nn.MaxPool2d(3, 2, 1), nn.AvgPool2d(3, 1, 1), nn.SiLU()),
        ]
    )


def sequence_layer(r, features):
    width = r.choice([2, 6, 16, 34])
    return r.choice(
        [
            nn.Linear(features, width),
            Around(attend, nn.Linear(features, 3 * width)),
            Around(lambda x, inner: x + inner(inner(x).tanh()), nn.Linear(features, features)),
            Around(lambda x, inner: inner(x)[0], nn.LSTM(features, width, batch_first=True)),
            *(nn.LayerNorm(features, eps=0.1), nn.GELU(), nn.Dropout(0.3)),
        ]
    )


def train(seed, wrap):
    """Return the losses, the state and the predictions, in evaluation mode, after each of three steps."""
    r = random.Random(seed)
    tenon.manual_seed(seed)
    images = y = tenon.randn(r.choice([2, 3, 9]), r.choice([1, 3]), r.randint(5, 17), r.randint(5, 17)).double()
    model, labels = nn.Sequential(), tenon.arange(len(images)) % 3
    makers = [lambda: image_layer(r, y.shape[1])] * r.randint(1, 4)
    makers += [lambda: Around(lambda x, _: x.flatten(2)[..., :20].mT)]
    makers += [lambda: sequence_layer(r, y.shape[2])] * r.randint(0, 3)
    makers += [nn.Flatten, lambda: nn.Linear(y.shape[1], 3)]
    for make in makers:
        model.append(make().double())
        y = model[-1](y).detach()
    optimizer = r.choice(OPTIMIZERS)(model.parameters())
    forward, predict = wrap(model), wrap(model)

    def step(images):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(forward(images), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    step, seen = wrap(step) if r.random() < 0.7 else step, []
    for turn in range(3):
        model.train()
        loss = step(images + turn)
        model.eval()
        with tenon.no_grad():
            seen += [x.numpy().copy() for x in (loss, predict(images), *model.state_dict().values())]
    return seen


@pytest.mark.parametrize("seed", SEEDS)
def test_training_and_prediction(seed):
    with on_references():
        expected = train(seed, lambda function: function)
    for got, wanted in zip(train(seed, tenon.compile(fullgraph=True)), expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-7, atol=1e-7)
