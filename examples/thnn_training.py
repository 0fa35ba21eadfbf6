"""Trains a small convolutional network with THNN's passes alone, beside the same network under autograd.

    python examples/thnn_training.py

The task is to tell which of four edges of a noisy image is bright. Both columns of losses should agree.
"""

import copy

import tenon
from tenon import nn, thnn

STEPS, BATCH, LEARNING_RATE = 30, 32, 0.1


def batches(count):
    """Yield images of 8 by 8 pixels, and their classes."""
    edges = tenon.zeros(4, 1, 8, 8)
    edges[0, :, :2] = edges[1, :, -2:] = edges[2, ..., :2] = edges[3, ..., -2:] = 1
    for _ in range(count):
        classes = tenon.randint(4, (BATCH,))
        yield edges[classes] + 0.5 * tenon.randn(BATCH, 1, 8, 8), classes


def network():
    """Return the model. Its last convolution covers the whole image, and so is a linear layer."""
    return nn.Sequential(nn.Conv2d(1, 6, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(6, 4, 4), nn.Flatten())


def train_with_autograd(model, data):
    """Yield the loss of each step."""
    optimizer = tenon.optim.SGD(model.parameters(), lr=LEARNING_RATE)
    for images, classes in data:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(images), classes)
        loss.backward()
        optimizer.step()
        yield loss.item()


def train_with_thnn(model, data):
    """Yield the loss of each step. The passes size each buffer on the first step, and reuse it after."""
    weight1, bias1, weight2, bias2 = model.parameters()
    conv1, conv2 = (
        (None, None, 3, 3, 1, 1, 1, 1),
        (None, None, 4, 4, 1, 1, 0, 0),
    )  # No scratch; kernel, stride, padding.
    pool = 2, 2, 2, 2, 0, 0, False
    features, active, pooled, scores, log_shares, loss, total = (tenon.empty(0) for _ in range(7))
    d_features, d_active, d_pooled, d_scores, d_log_shares = (tenon.empty(0) for _ in range(5))
    indices, one = tenon.empty(0, dtype=tenon.int64), tenon.ones(1)

    for images, classes in data:
        targets, criterion = classes.view(-1, 1, 1), (True, None, total, -100, True)
        thnn.SpatialConvolutionMM_updateOutput(images, features, weight1, bias1, *conv1)
        thnn.Threshold_updateOutput(features, active, 0, 0, False)
        thnn.SpatialMaxPooling_updateOutput(active, pooled, indices, *pool)
        thnn.SpatialConvolutionMM_updateOutput(pooled, scores, weight2, bias2, *conv2)
        thnn.LogSoftMax_updateOutput(scores, log_shares, 1)
        thnn.SpatialClassNLLCriterion_updateOutput(log_shares, targets, loss, *criterion)

        thnn.SpatialClassNLLCriterion_updateGradInput(log_shares, targets, one, d_log_shares, *criterion)
        thnn.LogSoftMax_updateGradInput(scores, d_log_shares, d_scores, log_shares, 1)
        thnn.SpatialConvolutionMM_updateGradInput(pooled, d_scores, d_pooled, weight2, *conv2)
        thnn.SpatialMaxPooling_updateGradInput(active, d_pooled, d_active, indices, *pool)
        thnn.Threshold_updateGradInput(features, d_active, d_features, 0, 0, False)

        # Accumulating into the parameters themselves, with a negative scale, is a step of gradient descent.
        thnn.SpatialConvolutionMM_accGradParameters(pooled, d_scores, weight2, bias2, *conv2, -LEARNING_RATE)
        thnn.SpatialConvolutionMM_accGradParameters(images, d_features, weight1, bias1, *conv1, -LEARNING_RATE)
        yield loss.item()


def compare(steps=STEPS):
    """Return each step's loss under THNN and under autograd, from the same start and on the same data."""
    tenon.manual_seed(0)
    model, data = network(), list(batches(steps))
    return list(zip(train_with_thnn(copy.deepcopy(model), data), train_with_autograd(model, data), strict=True))


if __name__ == "__main__":
    print("step      THNN  autograd")
    for step, (explicit, automatic) in enumerate(compare()):
        print(f"{step:4} {explicit:9.6f} {automatic:9.6f}")
