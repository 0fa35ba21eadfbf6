"""`mx.gluon.data`: data sets, the orders to read them in, and the loader that makes batches of them."""

from tenon.mx.gluon.data import vision  # noqa: F401
from tenon.mx.gluon.data.dataloader import DataLoader
from tenon.mx.gluon.data.dataset import ArrayDataset, Dataset, RecordFileDataset, SimpleDataset
from tenon.mx.gluon.data.sampler import BatchSampler, FilterSampler, RandomSampler, Sampler, SequentialSampler

__all__ = [
    "ArrayDataset",
    "BatchSampler",
    "DataLoader",
    "Dataset",
    "FilterSampler",
    "RandomSampler",
    "RecordFileDataset",
    "Sampler",
    "SequentialSampler",
    "SimpleDataset",
]
