"""An ordinary Gluon script: a small convolutional network learns which way the stripes in a noisy image run.

    python -m tenon.mx examples/mxnet_gluon.py

It runs unchanged on MXNet itself, and prints the same losses there.
"""

import mxnet as mx
import numpy as np
from mxnet import autograd, gluon
from mxnet.gluon import nn

SIZE, BATCH, EPOCHS = 12, 32, 4
DIRECTIONS = np.array([[0, 1], [1, 0], [1, 1], [1, -1]])
generator = np.random.RandomState(0)


class SeededHe(mx.init.Initializer):
    """He's initialisation from NumPy's generator, which draws the same numbers under any library."""

    def _init_weight(self, name, array):
        array[:] = generator.randn(*array.shape) * np.sqrt(2 / np.prod(array.shape[1:]))


def stripes(count):
    """Return noisy images of stripes, and the direction of each."""
    labels = generator.randint(len(DIRECTIONS), size=count)
    phase = np.tensordot(DIRECTIONS[labels], np.indices((SIZE, SIZE)), 1) + generator.uniform(0, 6, (count, 1, 1))
    images = np.sin(phase) + generator.randn(count, SIZE, SIZE)
    return mx.nd.array(images[:, None]), mx.nd.array(labels)


def main():
    """Train the network, and return each epoch's mean loss and the accuracy on new images."""
    net = nn.HybridSequential()
    with net.name_scope():
        for channels in (8, 16):
            net.add(nn.Conv2D(channels, 3, padding=1, use_bias=False), nn.BatchNorm(), nn.Activation("relu"))
            net.add(nn.MaxPool2D())
        net.add(nn.GlobalAvgPool2D(), nn.Dense(len(DIRECTIONS)))
    net.initialize(SeededHe())
    net.hybridize()
    cross_entropy = gluon.loss.SoftmaxCrossEntropyLoss()
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.05, "momentum": 0.9, "wd": 1e-4})

    images, labels = stripes(8 * BATCH)
    losses = []
    for epoch in range(EPOCHS):
        total = 0.0
        for start in range(0, len(images), BATCH):
            with autograd.record():
                loss = cross_entropy(net(images[start : start + BATCH]), labels[start : start + BATCH])
            loss.backward()
            trainer.step(BATCH)
            total += float(loss.sum().asscalar())
        losses.append(total / len(images))
        print(f"epoch {epoch}: loss {losses[-1]:.4f}")

    images, labels = stripes(200)
    accuracy = (net(images).argmax(axis=1) == labels).mean().asscalar()
    print(f"accuracy on new images: {accuracy:.1%}")
    return losses, accuracy


if __name__ == "__main__":
    main()
