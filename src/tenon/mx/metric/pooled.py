"""Metrics that are not means over samples, but functions of statistics that batches can pool."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tenon.mx.metric.metric import EvalMetric, Names, numpy_pairs


class PooledMetric(EvalMetric):
    """The mean of each batch's measure ("macro"), or the measure of all the batches together ("micro")."""

    def __init__(self, name: str, output_names: Names, label_names: Names, average: str) -> None:
        if average not in ("macro", "micro"):
            raise ValueError(f"average must be 'macro' or 'micro', but is {average!r}")
        super().__init__(name, output_names, label_names, has_global_stats=True)
        self.average = average
        self._local: list[Any] = []
        self._global: list[Any] = []

    def update(self, labels: Any, preds: Any) -> None:
        """Take in a batch: an array of labels and one of predictions, or a list of each."""
        pairs = list(numpy_pairs(labels, preds))
        batch = [self._statistics(*pair) for pair in pairs]
        if self.average == "macro":
            self._add(float(self._measure(functools.reduce(self._merged, batch))), 1)
            return
        self._local = [functools.reduce(self._merged, (self._local if self.num_inst else []) + batch)]
        self._global = [functools.reduce(self._merged, (self._global if self.global_num_inst else []) + batch)]
        self._add(0, sum(label.size for label, _ in pairs))
        self.sum_metric = float(self._measure(*self._local)) * self.num_inst
        self.global_sum_metric = float(self._measure(*self._global)) * self.global_num_inst

    def _statistics(self, label: np.ndarray, pred: np.ndarray) -> Any:
        raise NotImplementedError

    def _measure(self, statistics: Any, /) -> float:
        raise NotImplementedError

    def _merged(self, first: Any, second: Any) -> Any:
        return first + second
