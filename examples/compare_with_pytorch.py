"""Check that the logits of classify.py are PyTorch's, within 1e-3. Needs PyTorch installed.

The PyTorch side shares only the pixels: it reads the weights itself, and has its own definition of the network.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from sklearn.datasets import load_sample_images

import classify
import tenon

TOLERANCE = 1e-3


def pytorch_resnet18(x, weights):
    """Return the logits for the images `x`."""

    def conv_norm(x, conv, norm, stride):
        kernel = weights[f"{conv}.weight"]
        statistics = (weights[f"{norm}.{name}"] for name in ("running_mean", "running_var", "weight", "bias"))
        return F.batch_norm(F.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2), *statistics)

    x = F.max_pool2d(conv_norm(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block in (f"layer{stage}.{index}" for stage in (1, 2, 3, 4) for index in (0, 1)):
        shrinks = f"{block}.downsample.0.weight" in weights
        shortcut = conv_norm(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if shrinks else x
        x = conv_norm(x, f"{block}.conv1", f"{block}.bn1", 2 if shrinks else 1).relu()
        x = (conv_norm(x, f"{block}.conv2", f"{block}.bn2", 1) + shortcut).relu()
    return F.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"])


def main():
    """Print the largest difference for each photo, and fail if one is too large."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs="*", help="default: the two that come with scikit-learn")
    photos = parser.parse_args().photos or map(Path, load_sample_images().filenames)

    config, path = classify.download_config(classify.MODEL), hf_hub_download(classify.MODEL, "model.safetensors")
    model, weights = classify.load_model(config, path), safetensors.torch.load_file(path)
    differences = []
    for photo in photos:
        pixels = classify.preprocess(classify.read_photo(photo), config)
        with tenon.no_grad():
            ours = model(tenon.from_numpy(pixels)).numpy()
        theirs = pytorch_resnet18(torch.from_numpy(pixels), weights).numpy()
        differences.append(np.abs(ours - theirs).max())
        print(f"{photo.name}: class {ours.argmax()} and {theirs.argmax()}; logits differ by {differences[-1]:.1e}")
    if not np.max(differences) <= TOLERANCE:
        sys.exit(f"error: the logits differ by more than {TOLERANCE}")


if __name__ == "__main__":
    main()
