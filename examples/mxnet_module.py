"""Trains a small convolutional network with MXNet's Module interface, to tell which way a bar runs.

It is an ordinary MXNet script, and prints the same losses on either library:

    python -m tenon.mx examples/mxnet_module.py    # on Tenon
    python examples/mxnet_module.py                # on MXNet
"""

import mxnet as mx
import numpy as np

BATCH_SIZE, SIDE = 32, 12


def bars(count, random):
    """Return noisy pictures with a bar across (class 0), a bar down (1) or none (2), and their classes."""
    images, labels = random.normal(0, 0.5, (count, 1, SIDE, SIDE)), random.randint(3, size=count)
    places = random.randint(SIDE, size=count)
    images[labels == 0, 0, places[labels == 0], :] += 1.5
    images[labels == 1, 0, :, places[labels == 1]] += 1.5
    return images, labels


def network():
    """Return two blocks of convolution, batch normalisation and pooling, under a classifier."""
    net = mx.sym.Variable("data")
    for block, filters in enumerate((8, 16)):
        net = mx.sym.Convolution(net, num_filter=filters, kernel=(3, 3), pad=(1, 1), no_bias=True, name=f"conv{block}")
        net = mx.sym.BatchNorm(net, fix_gamma=False, name=f"bn{block}")
        net = mx.sym.Activation(net, act_type="relu", name=f"relu{block}")
        net = mx.sym.Pooling(net, kernel=(2, 2), stride=(2, 2), pool_type="avg", name=f"pool{block}")
    return mx.sym.SoftmaxOutput(mx.sym.FullyConnected(net, num_hidden=3, name="fc"), name="softmax")


def first_weights(net, random):
    """Return weights from NumPy, since the two libraries' own random numbers differ."""
    shapes = dict(zip(net.list_arguments(), net.infer_shape(data=(1, 1, SIDE, SIDE))[0]))  # noqa: B905
    return {name: mx.nd.array(random.normal(0, 0.1, shapes[name])) for name in shapes if name.endswith("weight")}


def train(epochs=4):
    """Return the trained module, and each epoch's loss and accuracy on pictures that it was not trained on."""
    random, net, history = np.random.RandomState(0), network(), []
    training, held_out = (mx.io.NDArrayIter(*bars(count, random), BATCH_SIZE) for count in (320, 128))
    schedule = mx.lr_scheduler.FactorScheduler(step=20, factor=0.5)
    module = mx.mod.Module(net, context=mx.cpu())
    module.fit(
        training,
        held_out,
        eval_metric=["ce", "acc"],
        optimizer="sgd",
        optimizer_params={"learning_rate": 0.05, "momentum": 0.9, "wd": 1e-4, "lr_scheduler": schedule},
        arg_params=first_weights(net, random),
        allow_missing=True,
        eval_end_callback=lambda param: history.append(param.eval_metric.get()[1]),
        num_epoch=epochs,
    )
    return module, history


if __name__ == "__main__":
    for epoch, (loss, accuracy) in enumerate(train()[1]):
        print(f"epoch {epoch}: loss {loss:.4f}, accuracy {accuracy:.3f}")
