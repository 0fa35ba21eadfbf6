"""Metrics for labels that are quantities, and the mean of a loss."""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import numpy as np

from tenon.mx.base import listed
from tenon.mx.metric.metric import EvalMetric, Names, PairedMetric, alias, check_label_shapes, register
from tenon.mx.metric.pooled import PooledMetric

_Moments: TypeAlias = tuple[int, np.ndarray, np.ndarray]
"""A count, the means of the labels and of the predictions, and the sums of the products of their deviations."""


@register
class MAE(PairedMetric):
    """The mean over batches of the mean absolute error."""

    def __init__(self, name: str = "mae", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)

    def _score(self, label: np.ndarray, pred: np.ndarray) -> tuple[Any, int]:
        return np.abs(_errors(label, pred)).mean(), 1


@register
class MSE(PairedMetric):
    """The mean over batches of the mean squared error."""

    def __init__(self, name: str = "mse", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)

    def _score(self, label: np.ndarray, pred: np.ndarray) -> tuple[Any, int]:
        return np.square(_errors(label, pred)).mean(), 1


@register
class RMSE(MSE):
    """The mean over batches of the root of the mean squared error."""

    def __init__(self, name: str = "rmse", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)

    def _score(self, label: np.ndarray, pred: np.ndarray) -> tuple[Any, int]:
        return math.sqrt(super()._score(label, pred)[0]), 1


@alias("pearsonr")
class PearsonCorrelation(PooledMetric):
    """The correlation of predictions with labels: by batch ("macro"), or over all samples ("micro")."""

    def __init__(
        self, name: str = "pearsonr", output_names: Names = None, label_names: Names = None, average: str = "macro"
    ) -> None:
        super().__init__(name, output_names, label_names, average)

    def _statistics(self, label: np.ndarray, pred: np.ndarray) -> _Moments:
        both = np.array(check_label_shapes(label.ravel(), pred.ravel()), np.float64)
        means = both.mean(1, keepdims=True)
        return label.size, means, (both - means) @ (both - means).T

    def _merged(self, first: _Moments, second: _Moments) -> _Moments:
        count, gap = first[0] + second[0], second[1] - first[1]
        share = second[0] / count
        return count, first[1] + share * gap, first[2] + second[2] + first[0] * share * (gap @ gap.T)

    def _measure(self, moments: _Moments) -> float:
        (of_labels, shared), (_, of_preds) = moments[2]
        return shared / math.sqrt(of_labels * of_preds) if of_labels * of_preds else math.nan


@register
class Loss(EvalMetric):
    """The mean of the outputs themselves, for a model that puts out its loss."""

    def __init__(self, name: str = "loss", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=True)

    def update(self, labels: Any, preds: Any) -> None:
        """Take in an array of losses or a list of them. `labels` may be anything."""
        for losses in map(np.asarray, listed(preds)):
            self._add(float(losses.sum(dtype=np.float64)), losses.size)


@register
class Torch(Loss):
    """`Loss` under another name."""

    def __init__(self, name: str = "torch", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)


@register
class Caffe(Loss):
    """`Loss` under another name."""

    def __init__(self, name: str = "caffe", output_names: Names = None, label_names: Names = None) -> None:
        super().__init__(name, output_names, label_names)


def _errors(label: np.ndarray, pred: np.ndarray) -> np.ndarray:
    label, pred = (x[:, None] if x.ndim == 1 else x for x in (label, pred))
    return np.subtract(label, pred, dtype=np.float64)
