"""Depthwise convolutions and poolings that run in one pass with their neighbours, against the same layers apart."""

import random

import numpy as np
import pytest

import tenon
from tenon import nn
from tenon.kernels import chain
from tests.graph.twins import assert_close


@pytest.fixture
def chains(monkeypatch):
    """Make every chain worthwhile, however small, and list which neighbours each one had."""
    seen, run = [], chain.run

    def noting(program, before, middle, after):
        seen.append((before is not None, after is not None))
        run(program, before, middle, after)

    monkeypatch.setattr(chain, "is_worthwhile", lambda *args: True)
    monkeypatch.setattr(chain, "run", noting)
    return seen


def random_block(draw):
    channels, wide, size = draw.choice([3, 7]), draw.choice([5, 32, 75]), draw.choice([2, 3, 5])
    stride, gap = draw.choice([1, 2, (3, 1)]), draw.choice([1, 2])
    first = nn.Conv2d(channels, wide, draw.choice([1, 3]), draw.choice([1, 2]), draw.choice([0, 1]))
    depthwise = [nn.Conv2d(wide, wide, size, stride, draw.choice([0, 1, 7]), gap, groups=wide), nn.Hardswish()]
    middle = depthwise if draw.random() < 0.7 else [nn.MaxPool2d(size, stride, 1, gap, ceil_mode=True)]
    layers = [first, nn.BatchNorm2d(wide), nn.ReLU6(), *middle, nn.Conv2d(wide, draw.choice([4, 70]), 1, bias=False)]
    return nn.Sequential(*layers).eval(), tenon.randn(draw.choice([1, 3]), channels, 23, draw.randint(21, 40))


@pytest.mark.parametrize("seed", range(10))
def test_a_block_gives_what_its_layers_give_in_float64(chains, seed):
    tenon.manual_seed(seed)
    model, x = random_block(random.Random(seed))
    with tenon.no_grad():
        result = tenon.compile(model, fullgraph=True, dynamic=seed % 2 == 1)(x)
        assert_close(result, model.double()(x.double()).float())
    assert chains == [(True, True)]


@pytest.mark.parametrize(("returned", "expected"), [(0, (False, True)), (1, (True, False))])
def test_an_image_that_something_else_reads_stays_out(chains, returned, expected):
    layers = [nn.Conv2d(6, 20, 1), nn.Conv2d(20, 20, 3, padding=1, groups=20), nn.Conv2d(20, 6, 1)]

    def block(x):
        images = [wide := layers[0](x).relu(), layers[1](wide)]
        return x + layers[2](images[1]), images[returned][:, ::2]

    with tenon.no_grad():
        x = tenon.randn(2, 6, 9, 13)
        assert_close(tenon.compile(block, fullgraph=True)(x), block(x))
    assert chains == [expected]


def test_the_bits_do_not_depend_on_the_strips_that_threads_take(chains):
    (model, x), results, count = random_block(random.Random(0)), [], tenon.get_num_threads()
    try:
        for threads in (1, 5):
            tenon.set_num_threads(threads)
            with tenon.no_grad():
                results.append(tenon.compile(model, fullgraph=True)(x).numpy())
    finally:
        tenon.set_num_threads(count)
    assert len(chains) == 2
    np.testing.assert_array_equal(*results)


def test_a_wide_image_of_few_channels_stays_inside_the_scratch_memory():
    model, x = nn.Sequential(nn.Conv2d(1, 1, 1), nn.MaxPool2d(3, 1)), tenon.randn(1, 1, 4, 40_000)
    with tenon.no_grad():
        assert_close(tenon.compile(model, fullgraph=True)(x), model(x))
