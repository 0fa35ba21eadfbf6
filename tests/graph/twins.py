"""Runs one program eagerly and compiled, and holds the second to the first."""

import numpy as np

import tenon
from tenon import nn


def strict(function):
    return tenon.compile(function, fullgraph=True)


def recordings(compiled):
    return compiled._recordings.count


def snapshot(value):
    """Return `value` with each tensor replaced by a copy of what it holds now."""
    if isinstance(value, tenon.Tensor):
        return value.detach().clone().numpy()
    if isinstance(value, dict):
        return [[key, snapshot(item)] for key, item in value.items()]
    return [snapshot(item) for item in value] if isinstance(value, list | tuple) else value


def assert_close(actual, expected):
    actual, expected = snapshot(actual), snapshot(expected)
    assert type(actual) is type(expected)
    if isinstance(expected, np.ndarray):
        np.testing.assert_allclose(actual, expected, rtol=2e-4, atol=2e-5, strict=True)
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_close(*pair)
    elif type(expected) is float:
        np.testing.assert_allclose(actual, expected, rtol=2e-4)
    else:
        assert actual == expected


def assert_as_eager(program, count=None):
    """`program` takes a decorator, and yields what it sees. It must make `count` recordings, if that is given."""
    compiled = []

    def decorator(function):
        compiled.append(strict(function))
        return compiled[-1]

    tenon.manual_seed(0)
    expected = [snapshot(seen) for seen in program(lambda function: function)]
    tenon.manual_seed(0)
    assert_close([snapshot(seen) for seen in program(decorator)], expected)
    assert expected
    assert count is None or sum(map(recordings, compiled)) == count


def as_eager(count=None):
    """Make a test of a program for `assert_as_eager`."""

    def decorate(program):
        def test():
            assert_as_eager(program, count)

        return test

    return decorate


def mlp(*middle):
    return nn.Sequential(nn.Linear(4, 8), *middle, nn.Tanh(), nn.Linear(8, 3))


def batch(size=6):
    return tenon.randn(size, 4), tenon.randint(0, 3, (size,))


def training_step(model, optimizer):
    def step(x, labels):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step
