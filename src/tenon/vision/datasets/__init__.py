"""Data sets of `(image, label)` pairs under torchvision's names. An image is Pillow's, until a transform changes it."""

from tenon.vision.datasets.folder import DatasetFolder, ImageFolder
from tenon.vision.datasets.published import CIFAR10, CIFAR100, KMNIST, MNIST, FashionMNIST
from tenon.vision.datasets.records import ImageRecordDataset
from tenon.vision.datasets.vision import VisionDataset

__all__ = [
    "CIFAR10",
    "CIFAR100",
    "KMNIST",
    "MNIST",
    "DatasetFolder",
    "FashionMNIST",
    "ImageFolder",
    "ImageRecordDataset",
    "VisionDataset",
]
