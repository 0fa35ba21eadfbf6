"""The loops of the losses and distances, at sizes that do not fill a vector."""

import numpy as np
import pytest

from tenon.prims import class_losses, distance, dropout, losses, normalization
from tests.kernels.harness import check_kernel, normal, run_kernel

pytestmark = pytest.mark.parametrize("specialise", [False, True])

LOSSES = [
    losses.SquaredError(),
    losses.AbsoluteError(),
    losses.Huber(0.3, 2.0),
    losses.BinaryCrossEntropy(),
    losses.LogitCrossEntropy(),
    losses.SoftMargin(),
    losses.Hinge(0.3),
    losses.HingeEmbedding(0.5),
    losses.Divergence(False),
    losses.Poisson(True, True, 1e-8),
]


def chances(*shape):
    return 1 / (1 + np.exp(-normal(*shape)))


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_element_losses(loss, target, specialise):
    x, y = chances(5, 37), chances(37, 5).T
    check_kernel(losses.Summed(loss), [x, y], target, specialise)
    check_kernel(losses.LossGrad(loss, 0), [normal(1, 1), x, y], target, specialise)


def test_counting_faults(target, specialise):
    check_kernel(losses.CountOutside(0, 1, True), [normal(5, 37)], target, specialise)


def test_class_losses(target, specialise):
    x, labels, loss = normal(5, 37), np.array([[36], [0], [7], [7], [20]]), class_losses.MultiMargin(2, 1.0)
    check_kernel(loss, [x, labels], target, specialise)
    check_kernel(class_losses.MultiMarginGrad(loss), [normal(5, 1), x, labels], target, specialise)
    check_kernel(class_losses.PickGrad(1, 37), [normal(5, 1), labels], target, specialise)


@pytest.mark.parametrize(("rows", "classes"), [(3, 1), (130, 37)])
def test_multilabel_margin(rows, classes, target, specialise):
    x, labels = normal(rows, classes, order=[1, 0]), np.random.default_rng(0).integers(-1, classes, (rows, classes))
    x[2, 0], labels[0], labels[1] = np.nan, 0, -1
    check_kernel(class_losses.MultiLabelMargin(), [x, labels], target, specialise)
    labels[1, -1] = -2
    with pytest.raises(RuntimeError, match="target -2 is out of bounds"):
        run_kernel(class_losses.MultiLabelMargin(), [x, labels], target, specialise)


@pytest.mark.parametrize("shape", [(2, 3, 1), (3, 70, 5, 19)], ids=str)
def test_sums_over_neighbouring_channels(shape, target, specialise):
    check_kernel(normalization.NeighbourSum(4, 1), [normal(*shape)], target, specialise)


@pytest.mark.parametrize("p", [1.0, 2.0, 2.5])
def test_distances(p, target, specialise):
    a, b = normal(5, 1, 19), normal(1, 7, 19)
    check_kernel(distance.Distance(p), [a, b], target, specialise)
    for axis in (0, 1):
        check_kernel(distance.DistanceGrad(p, axis), [normal(5, 7, 1), a, b, chances(5, 7, 1)], target, specialise)


def test_alpha_dropout(target, specialise):
    bits = np.random.default_rng(0).integers(2**32, size=(5, 1), dtype=np.uint32)
    check_kernel(dropout.AlphaDrop(0.4), [normal(5, 37), bits], target, specialise)
