"""THNN's passes train a network exactly as autograd does."""

import pytest

import thnn_training


def test_losses_fall_and_match_autograd():
    explicit, automatic = zip(*thnn_training.compare(12), strict=True)
    assert explicit == pytest.approx(automatic, rel=1e-4)
    assert explicit[-1] < explicit[0] / 2
