"""`mx.gluon.data.vision`: data sets of images in local files, and `transforms` for them."""

from tenon.mx.gluon.data.vision import transforms  # noqa: F401
from tenon.mx.gluon.data.vision.datasets import (
    CIFAR10,
    CIFAR100,
    MNIST,
    FashionMNIST,
    ImageFolderDataset,
    ImageRecordDataset,
)

__all__ = ["CIFAR10", "CIFAR100", "MNIST", "FashionMNIST", "ImageFolderDataset", "ImageRecordDataset"]
