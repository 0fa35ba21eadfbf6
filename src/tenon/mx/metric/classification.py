"""Metrics for labels that are class numbers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tenon.mx.metric.metric import Names, PairedMetric, alias, check_label_shapes, register
from tenon.mx.metric.pooled import PooledMetric


@alias("acc")
class Accuracy(PairedMetric):
    """The share of right predictions. They are classes if they have the labels' shape, and else scores along `axis`."""

    def __init__(
        self, axis: int = 1, name: str = "accuracy", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names, axis=axis)
        self.axis = axis

    def _score(self, label: np.ndarray, pred: np.ndarray) -> tuple[Any, int]:
        label, pred = _classes(label, pred, self.axis)
        return np.count_nonzero(label == pred), label.size


@alias("top_k_accuracy", "top_k_acc")
class TopKAccuracy(PairedMetric):
    """The share of labels that are among the `top_k` classes with the highest scores."""

    def __init__(
        self, top_k: int = 1, name: str = "top_k_accuracy", output_names: Names = None, label_names: Names = None
    ) -> None:
        if top_k < 1:
            raise ValueError(f"top_k must be at least 1, but is {top_k}")
        super().__init__(f"{name}_{top_k}", output_names, label_names, top_k=top_k)
        self.top_k = top_k

    def _score(self, label: np.ndarray, pred: np.ndarray) -> tuple[Any, int]:
        if pred.ndim != 2 or label.size != len(pred):
            raise ValueError(
                f"{self.name} needs a row of scores for each label, but got {pred.shape} for {label.shape}"
            )
        count = min(self.top_k, pred.shape[1])
        best = np.argpartition(pred, -count)[:, -count:]
        return np.count_nonzero(best == label.astype(np.int64).reshape(-1, 1)), label.size


@alias("ce")
class CrossEntropy(PairedMetric):
    """The mean of `-log(p + eps)`, where `p` is the probability that was given to the label."""

    def __init__(
        self, eps: float = 1e-12, name: str = "cross-entropy", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names, eps=eps)
        self.eps = eps

    def _score(self, label: np.ndarray, pred: np.ndarray) -> tuple[Any, int]:
        label, pred = check_label_shapes(label.ravel().astype(np.int64), pred)
        return -np.log(pred[np.arange(label.size), label].astype(np.float64) + self.eps).sum(), label.size


@alias("nll_loss")
class NegativeLogLikelihood(CrossEntropy):
    """`CrossEntropy` under another name."""

    def __init__(
        self, eps: float = 1e-12, name: str = "nll-loss", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(eps, name, output_names, label_names)


@register
class Perplexity(PairedMetric):
    """The exponential of the cross entropy, over the labels other than `ignore_label`, which may be None."""

    def __init__(
        self,
        ignore_label: int | None,
        axis: int = -1,
        name: str = "perplexity",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(name, output_names, label_names, ignore_label=ignore_label)
        self.ignore_label, self.axis = ignore_label, axis

    def _score(self, label: np.ndarray, pred: np.ndarray) -> tuple[Any, int]:
        classes = pred.shape[self.axis]
        label, pred = check_label_shapes(label.ravel(), np.moveaxis(pred, self.axis, -1).reshape(-1, classes))
        rows = np.flatnonzero(label != self.ignore_label)
        chances = pred[rows, label[rows].astype(np.int64).clip(0, classes - 1)].astype(np.float64)
        return -np.log(np.maximum(chances, 1e-10)).sum(), rows.size

    def _value(self, total: Any, count: Any) -> Any:
        return math.exp(total / count)


class _Binary(PooledMetric):
    def _statistics(self, label: np.ndarray, pred: np.ndarray) -> np.ndarray:
        label, pred = check_label_shapes(label.ravel().astype(np.int64), pred.argmax(1).ravel())
        if len(classes := np.unique(label)) > 2:
            raise ValueError(f"{type(self).__name__} is for two classes, but the labels hold {len(classes)}")
        return _confusion(label == 1, pred == 1, 2)


@register
class F1(_Binary):
    """The harmonic mean of precision and recall for class 1: by batch ("macro"), or over all samples ("micro")."""

    def __init__(
        self, name: str = "f1", output_names: Names = None, label_names: Names = None, average: str = "macro"
    ) -> None:
        super().__init__(name, output_names, label_names, average)

    def _measure(self, confusion: np.ndarray) -> float:
        hits = 2 * confusion[1, 1]
        return hits and hits / (hits + confusion[0, 1] + confusion[1, 0])


@register
class MCC(_Binary):
    """Matthews' correlation for two classes: by batch ("macro"), or over all samples ("micro")."""

    def __init__(
        self, name: str = "mcc", output_names: Names = None, label_names: Names = None, average: str = "macro"
    ) -> None:
        super().__init__(name, output_names, label_names, average)

    def _measure(self, confusion: np.ndarray) -> float:
        return np.nan_to_num(_correlation(confusion))


@register
class PCC(PooledMetric):
    """Matthews' correlation for any number of classes, over all samples."""

    def __init__(
        self, name: str = "pcc", output_names: Names = None, label_names: Names = None, has_global_stats: bool = True
    ) -> None:
        super().__init__(name, output_names, label_names, "micro")
        self._has_global_stats = has_global_stats

    def _statistics(self, label: np.ndarray, pred: np.ndarray) -> np.ndarray:
        label, pred = _classes(label, pred, 1)
        return _confusion(label, pred, 1 + max(label.max(), pred.max()))

    def _measure(self, confusion: np.ndarray) -> float:
        return _correlation(confusion)

    def _merged(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        size = max(len(first), len(second))
        return np.pad(first, (0, size - len(first))) + np.pad(second, (0, size - len(second)))


def _classes(label: np.ndarray, pred: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    chosen = pred if pred.shape == label.shape else pred.argmax(axis)
    return check_label_shapes(label.astype(np.int64).ravel(), chosen.astype(np.int64).ravel())


def _confusion(label: np.ndarray, pred: np.ndarray, classes: int) -> np.ndarray:
    return np.bincount(label * classes + pred, minlength=classes**2).reshape(classes, classes).astype(np.float64)


def _correlation(confusion: np.ndarray) -> float:
    total, actual, predicted = confusion.sum(), confusion.sum(1), confusion.sum(0)
    spread = (total**2 - actual @ actual) * (total**2 - predicted @ predicted)
    return (total * confusion.trace() - actual @ predicted) / math.sqrt(spread) if spread else math.nan
