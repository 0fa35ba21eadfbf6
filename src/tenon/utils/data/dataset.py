"""The data sets, where scripts import them from."""

# ruff: noqa: F401

from tenon.data.datasets import (
    ChainDataset,
    ConcatDataset,
    Dataset,
    IterableDataset,
    StackDataset,
    Subset,
    TensorDataset,
    random_split,
)
