"""Optimizers. Their steps run eagerly or inside `tenon.compile`."""

from tenon.optim.adam import Adam, AdamW
from tenon.optim.optimizer import Optimizer
from tenon.optim.sgd import SGD

__all__ = ["SGD", "Adam", "AdamW", "Optimizer"]
