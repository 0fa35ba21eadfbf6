"""Train a small convolutional network on handwritten digits, each step as one compiled call."""

import argparse
import math
import sys
from pathlib import Path

import numpy as np
from tqdm import tqdm

import tenon
import tenon.nn.functional as F
from mnist_files import DataError, read_mnist
from tenon import nn

BATCH_SIZE = 64
LEARNING_RATE = 3e-3
CALIBRATION_IMAGES = 256


def bundled_digits():
    """Return scikit-learn's 1,797 digits of 8x8 pixels as a training and a held-out pair of images and labels."""
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    digits = load_digits()
    parts = train_test_split(digits.images, digits.target, test_size=0.25, stratify=digits.target, random_state=0)
    return parts[0::2], parts[1::2]


def build_model(height, width, classes):
    """Return a network for grey images of this size."""

    def stage(inputs, outputs):
        conv = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        return conv, nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)

    return nn.Sequential(
        *stage(1, 32),
        *stage(32, 64),
        nn.Flatten(),
        nn.Linear(64 * (height // 4) * (width // 4), 128),
        nn.ReLU(),
        nn.Dropout(0.25),
        nn.Linear(128, classes),
    )


def train(model, images, labels, epochs, in_bfloat16=False):
    """Fit `model`, with a learning rate that rises briefly and then falls to zero."""
    optimizer = tenon.optim.AdamW(model.parameters(), lr=LEARNING_RATE)

    @tenon.compile(fullgraph=True)
    def step(x, target):
        optimizer.zero_grad()
        with tenon.autocast("cpu", enabled=in_bfloat16):
            loss = F.cross_entropy(model(x), target)
        loss.backward()
        optimizer.step()
        return loss.detach()

    model.train()
    batches = [batch for _ in range(epochs) for batch in tenon.randperm(len(labels)).split(BATCH_SIZE)]
    with tqdm(batches, desc="training", unit="step", mininterval=0.1 if sys.stderr.isatty() else 5) as progress:
        for done, batch in enumerate(progress):
            share = (done + 0.5) / len(batches)
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(share / 0.1, (1 - share) / 0.9)
            loss = step(images[batch], labels[batch])
            progress.set_postfix(loss=f"{loss.item():.3f}", refresh=False)


@tenon.no_grad()
def count_correct(model, images, labels):
    """Return how many of `images` the model gives the right label."""
    predict = tenon.compile(model.eval(), fullgraph=True)
    batches = zip(images.split(250), labels.split(250), strict=True)
    return sum((predict(x).argmax(1) == target).sum().item() for x, target in batches)


def main():
    """Train, and print the accuracy on images that training never saw."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="DIR", help="MNIST-format files (default: scikit-learn's digits)")
    parser.add_argument("--epochs", type=int, help="passes over the training images (default: from 4 to 30, by size)")
    parser.add_argument("--seed", type=int, default=0, help="for the weights, the order and dropout (default: 0)")
    parser.add_argument("--bfloat16", action="store_true", help="train in mixed precision (default: in float32)")
    parser.add_argument("--int8", action="store_true", help="also print the accuracy of the network in int8")
    options = parser.parse_args()
    if options.epochs is not None and options.epochs < 1:
        parser.error("--epochs must be at least 1")
    try:
        training, held_out = bundled_digits() if options.data is None else read_mnist(options.data)
    except DataError as error:
        sys.exit(f"error: {error}")

    count, height, width = training[0].shape
    if min(height, width) < 4:
        sys.exit(f"error: the images are {height}x{width}, but the network needs at least 4x4")
    classes = int(max(training[1].max(), held_out[1].max())) + 1
    epochs = options.epochs or min(max(math.ceil(200_000 / count), 4), 30)
    print(f"{count:,} images of {height}x{width} in {classes} classes; epochs: {epochs}", flush=True)

    brightest = max(float(training[0].max()), 1.0)

    def as_tensors(images, labels):
        return tenon.from_numpy(images.astype(np.float32)[:, None] / brightest), tenon.tensor(labels, dtype=tenon.int64)

    tenon.manual_seed(options.seed)
    model = build_model(height, width, classes)
    train(model, *as_tensors(*training), epochs, options.bfloat16)
    correct, total = count_correct(model, *as_tensors(*held_out)), len(held_out[1])
    print(f"Accuracy on held-out images: {correct / total:.2%} ({correct:,} of {total:,})")
    if options.int8:
        samples, _ = as_tensors(*(part[:CALIBRATION_IMAGES] for part in training))
        for kind, calibration in (("dynamic", None), ("static", samples)):
            correct = count_correct(tenon.quantize(model, calibration), *as_tensors(*held_out))
            print(f"In {kind} int8: {correct / total:.2%} ({correct:,} of {total:,})")


if __name__ == "__main__":
    main()
