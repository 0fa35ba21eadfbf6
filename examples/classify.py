"""Say what is in a photo, with a pretrained ResNet-18 from the Hugging Face hub (47 MB, downloaded once)."""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps

import tenon
import tenon.nn.functional as F
from tenon import nn

MODEL = "timm/resnet18.a1_in1k"
NAMES_FROM = "microsoft/resnet-50"
"""`MODEL` comes without the names of ImageNet's classes. This model's configuration lists them."""


class BasicBlock(nn.Module):
    """Two convolutions, added to their input."""

    def __init__(self, inputs, outputs, stride=1):
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Identity()
        if stride != 1:
            self.downsample = nn.Sequential(nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs))

    def forward(self, x):
        """Return the block's output."""
        change = self.bn2(self.conv2(F.relu(self.bn1(self.conv1(x)))))
        return F.relu(change + self.downsample(x))


class ResNet18(nn.Module):
    """ResNet-18, with the parameter names of the published weights."""

    def __init__(self, classes):
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(BasicBlock(64, 64), BasicBlock(64, 64))
        self.layer2 = nn.Sequential(BasicBlock(64, 128, stride=2), BasicBlock(128, 128))
        self.layer3 = nn.Sequential(BasicBlock(128, 256, stride=2), BasicBlock(256, 256))
        self.layer4 = nn.Sequential(BasicBlock(256, 512, stride=2), BasicBlock(512, 512))
        self.fc = nn.Linear(512, classes)

    def forward(self, x):
        """Return each image's logits."""
        x = F.max_pool2d(F.relu(self.bn1(self.conv1(x))), 3, stride=2, padding=1)
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(x.mean((2, 3)))


def read_photo(path):
    """Return the photo upright and in 8-bit RGB, on white where it is transparent."""
    with Image.open(path) as file:
        photo = ImageOps.exif_transpose(file)
    if photo.mode.startswith("I;16"):  # `convert` would clip 16-bit grey, and not scale it.
        photo = Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8))
    if photo.has_transparency_data:
        photo = Image.alpha_composite(Image.new("RGBA", photo.size, "white"), photo.convert("RGBA"))
    return photo.convert("RGB")


def preprocess(photo, config):
    """Return a batch of one: the middle of the photo, scaled and normalised as the model's `config` says."""
    settings = config["pretrained_cfg"]
    side = settings["input_size"][-1]
    short_side = int(side / settings["crop_pct"])
    width, height = (size * short_side // min(photo.size) for size in photo.size)
    photo = photo.resize((width, height), Image.Resampling[settings["interpolation"].upper()])
    left, top = round((width - side) / 2), round((height - side) / 2)
    pixels = np.asarray(photo.crop((left, top, left + side, top + side))) / 255
    return ((pixels - settings["mean"]) / settings["std"]).transpose(2, 0, 1)[None].astype(np.float32, order="C")


def download_config(repository):
    """Return the configuration of a model on the hub."""
    return json.loads(Path(hf_hub_download(repository, "config.json")).read_bytes())


def load_model(config, weights):
    """Return the pretrained network, compiled."""
    model = ResNet18(config["num_classes"])
    model.load_state_dict(tenon.load(weights))
    return tenon.compile(model.eval(), fullgraph=True)


def class_names():
    """Return the name of each class by its number, or none if they cannot be fetched."""
    try:
        return {int(number): name for number, name in download_config(NAMES_FROM)["id2label"].items()}
    except OSError:
        print(f"Cannot fetch the class names from {NAMES_FROM}, so showing numbers.", file=sys.stderr)
        return {}


def main():
    """Print the likeliest classes."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path, help="an image in any format that Pillow reads")
    parser.add_argument("--top", type=int, default=5, metavar="N", help="how many classes to print (default: 5)")
    options = parser.parse_args()
    if options.top < 1:
        parser.error("--top must be at least 1")
    try:
        photo = read_photo(options.photo)
    except (OSError, Image.DecompressionBombError) as error:
        sys.exit(f"error: cannot read {options.photo}: {getattr(error, 'strerror', None) or error}")
    try:
        config, weights = download_config(MODEL), hf_hub_download(MODEL, "model.safetensors")
    except OSError as error:
        sys.exit(f"error: cannot download {MODEL}: {' '.join(str(error).split())}")

    with tenon.no_grad():
        logits = load_model(config, weights)(tenon.from_numpy(preprocess(photo, config)))[0]
    chances, numbers = logits.softmax(0).topk(min(options.top, len(logits)))
    names = class_names()
    for chance, number in zip(chances.tolist(), numbers.tolist(), strict=True):
        print(f"{chance:6.1%}  {names.get(number, f'ImageNet class {number}')}")


if __name__ == "__main__":
    main()
