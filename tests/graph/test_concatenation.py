"""A convolution writes straight into the concatenation that alone reads it."""

import pytest

import tenon
from tenon import nn
from tests.graph.twins import assert_as_eager


def branches():
    return nn.Conv2d(4, 5, 1), nn.Conv2d(4, 1, 3, padding=1), nn.Conv2d(4, 4, 3, padding=1, groups=4)


def test_no_kernel_copies_the_parts(capsys):
    layers = branches()
    with tenon.no_grad():
        tenon.explain(lambda x: tenon.cat([f(x).relu() for f in layers], 1).exp(), tenon.randn(2, 4, 5, 7))
    assert "Concat" not in capsys.readouterr().out


@pytest.mark.parametrize("is_training", [False, True])
def test_parts_that_are_shared_repeated_steady_or_given_are_still_right(is_training):
    def program(compile):
        (wide, thin, depthwise), pattern, history = branches(), tenon.randn(2, 4, 5, 7), tenon.zeros(2, 5, 5, 14)

        @compile
        def join(x):
            shared, repeated = wide(x).tanh(), thin(x).tanh()
            channels = tenon.cat([x, thin(x).relu(), shared, depthwise(x * 2), repeated, repeated, wide(pattern)], 1)
            history.copy_(tenon.cat([wide(x + 1), wide(history[:, :4, :, :7])], 3).detach())
            return channels, shared * 2, tenon.cat([depthwise(x + 2), depthwise(x + 3)], 2)

        with tenon.set_grad_enabled(is_training):
            for _ in range(2):
                results = join(tenon.randn(2, 4, 5, 7))
                if is_training:
                    sum(result.square().mean() for result in results).backward()
                yield results, history, wide.weight.grad

    assert_as_eager(program, count=1)
