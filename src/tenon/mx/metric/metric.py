"""What all metrics share, and the metrics that are made of others or of a function."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy

from tenon.mx.base import listed
from tenon.mx.catalog import Catalog

Names: TypeAlias = Sequence[str] | None


class EvalMetric:
    """A running mean. A subclass defines `update`, which adds to `sum_metric` and `num_inst`.

    `output_names` and `label_names` choose among a module's outputs and labels. A metric with `has_global_stats` also
    keeps `global_sum_metric` and `global_num_inst`, which `reset_local` leaves alone.
    """

    def __init__(self, name: Any, output_names: Names = None, label_names: Names = None, **kwargs: Any) -> None:
        self.name: Any = str(name)
        self.output_names, self.label_names = output_names, label_names
        self._has_global_stats, self._kwargs = kwargs.pop("has_global_stats", False), kwargs
        self.reset()

    def update(self, labels: Any, preds: Any) -> None:
        """Take in a batch: an array of labels and one of predictions, or a list of each."""
        raise NotImplementedError(f"{type(self).__name__} must define update")

    def update_dict(self, label: Mapping[str, Any], pred: Mapping[str, Any]) -> None:
        """Do `update` on arrays that come by name."""
        self.update(list(_chosen(label, self.label_names).values()), list(_chosen(pred, self.output_names).values()))

    def reset(self) -> None:
        """Forget every batch."""
        self.sum_metric: Any = 0.0
        self.num_inst: Any = 0
        self.global_sum_metric: Any = 0.0
        self.global_num_inst: Any = 0

    def reset_local(self) -> None:
        """Forget every batch, except for `get_global`."""
        self.sum_metric, self.num_inst = 0.0, 0

    def get(self) -> tuple[Any, Any]:
        """Return the name and the value, which is NaN before the first batch."""
        return self.name, self._value(self.sum_metric, self.num_inst) if self.num_inst else math.nan

    def get_global(self) -> tuple[Any, Any]:
        """Do `get` for all the batches since `reset`."""
        if not self._has_global_stats:
            return self.get()
        count = self.global_num_inst
        return self.name, self._value(self.global_sum_metric, count) if count else math.nan

    def get_name_value(self) -> list[tuple[str, Any]]:
        """Return `get` as a list of pairs."""
        return _paired(*self.get())

    def get_global_name_value(self) -> list[tuple[str, Any]]:
        """Return `get_global` as a list of pairs."""
        return _paired(*self.get_global()) if self._has_global_stats else self.get_name_value()

    def get_config(self) -> dict[str, Any]:
        """Return the dict from which `create` makes this metric again."""
        names = {"output_names": self.output_names, "label_names": self.label_names}
        return self._kwargs | {"metric": type(self).__name__, "name": self.name} | names

    def __str__(self) -> str:
        return f"EvalMetric: {dict(self.get_name_value())}"

    def _value(self, total: Any, count: Any) -> Any:
        return total / count

    def _add(self, total: Any, count: Any) -> None:
        self.sum_metric, self.num_inst = self.sum_metric + total, self.num_inst + count
        self.global_sum_metric, self.global_num_inst = self.global_sum_metric + total, self.global_num_inst + count


class PairedMetric(EvalMetric):
    """A metric to which each label array, with its predictions, adds a sum and a count."""

    def __init__(self, name: str, output_names: Names, label_names: Names, **kwargs: Any) -> None:
        super().__init__(name, output_names, label_names, has_global_stats=True, **kwargs)

    def update(self, labels: Any, preds: Any) -> None:
        """Take in a batch: an array of labels and one of predictions, or a list of each."""
        for total, count in [self._score(*pair) for pair in numpy_pairs(labels, preds)]:
            self._add(float(total), count)

    def _score(self, label: numpy.ndarray, pred: numpy.ndarray) -> tuple[Any, int]:
        raise NotImplementedError


_CATALOG = Catalog(EvalMetric, "metric")
register, alias = _CATALOG.register, _CATALOG.alias


def create(metric: Any, *args: Any, **kwargs: Any) -> Any:
    """Return a metric from its name, its configuration, a function of NumPy arrays, or a list of any of those."""
    if isinstance(metric, list):
        return CompositeEvalMetric([create(child, *args, **kwargs) for child in metric])
    return (CustomMetric if callable(metric) else _CATALOG.create)(metric, *args, **kwargs)


@alias("composite")
class CompositeEvalMetric(EvalMetric):
    """Several metrics as one. `get` returns a list of names and a list of values."""

    def __init__(
        self, metrics: Any = None, name: str = "composite", output_names: Names = None, label_names: Names = None
    ) -> None:
        self.metrics = [create(metric) for metric in metrics or ()]
        super().__init__(name, output_names, label_names, has_global_stats=True)

    def add(self, metric: Any) -> None:
        """Append whatever `create` accepts."""
        self.metrics.append(create(metric))

    def get_metric(self, index: int) -> EvalMetric:
        """Return the metric at this position."""
        return self.metrics[index]

    def update(self, labels: Any, preds: Any) -> None:
        """Pass a batch to each metric."""
        for metric in self.metrics:
            metric.update(labels, preds)

    def update_dict(self, labels: Mapping[str, Any], preds: Mapping[str, Any]) -> None:
        """Pass a batch to each metric, which chooses its own arrays by name."""
        for metric in self.metrics:
            metric.update_dict(_chosen(labels, self.label_names), _chosen(preds, self.output_names))

    def reset(self) -> None:
        """Reset each metric."""
        for metric in self.metrics:
            metric.reset()

    def reset_local(self) -> None:
        """Do `reset_local` on each metric."""
        for metric in self.metrics:
            metric.reset_local()

    def get(self) -> tuple[Any, Any]:
        """Return all the names, and all the values."""
        return _unpaired([pair for metric in self.metrics for pair in _paired(*metric.get())])

    def get_global(self) -> tuple[Any, Any]:
        """Do `get` for all the batches since `reset`."""
        return _unpaired([pair for metric in self.metrics for pair in _paired(*metric.get_global())])

    def get_config(self) -> dict[str, Any]:
        """Return the dict from which `create` makes these metrics again."""
        return super().get_config() | {"metrics": [metric.get_config() for metric in self.metrics]}


@register
class CustomMetric(EvalMetric):
    """The mean of `feval(label, pred)`, which takes NumPy arrays and returns a number, or a sum and a count."""

    def __init__(
        self,
        feval: Callable[..., Any],
        name: str | None = None,
        allow_extra_outputs: bool = False,
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        if name is None:
            name = getattr(feval, "__name__", type(feval).__name__)
            name = f"custom({name})" if "<" in name else name
        settings = {"feval": feval, "allow_extra_outputs": allow_extra_outputs}
        super().__init__(name, output_names, label_names, has_global_stats=True, **settings)
        self._feval, self._allow_extra_outputs = feval, allow_extra_outputs

    def update(self, labels: Any, preds: Any) -> None:
        """Call the function on each label array and its predictions."""
        if self._allow_extra_outputs:
            count = min(len(listed(labels)), len(listed(preds)))
            labels, preds = listed(labels)[:count], listed(preds)[:count]
        for pair in numpy_pairs(labels, preds):
            result = self._feval(*pair)
            self._add(*(result if isinstance(result, tuple) else (result, 1)))


def np(numpy_feval: Callable[..., Any], name: str | None = None, allow_extra_outputs: bool = False) -> CustomMetric:
    """Return the `CustomMetric` of a function."""
    return CustomMetric(numpy_feval, name, allow_extra_outputs)


def check_label_shapes(labels: Any, preds: Any, wrap: bool = False, shape: bool = False) -> tuple[Any, Any]:
    """Return both, which must have one length, or with `shape` one shape. `wrap` puts a lone array in a list."""
    of_labels, of_preds = (x.shape if shape else len(x) for x in (labels, preds))
    if of_labels != of_preds:
        measure = "shape" if shape else "length"
        raise ValueError(f"the labels have the {measure} {of_labels}, but the predictions have {of_preds}")
    return (listed(labels), listed(preds)) if wrap else (labels, preds)


def numpy_pairs(labels: Any, preds: Any) -> Iterator[tuple[numpy.ndarray, numpy.ndarray]]:
    """Yield each label array with its predictions."""
    for label, pred in zip(*check_label_shapes(listed(labels), listed(preds)), strict=True):
        yield numpy.asarray(label), numpy.asarray(pred)


def _chosen(arrays: Mapping[str, Any], names: Names) -> Mapping[str, Any]:
    return arrays if names is None else {name: arrays[name] for name in names}


def _paired(names: Any, values: Any) -> list[tuple[str, Any]]:
    return list(zip(listed(names), listed(values), strict=False))


def _unpaired(pairs: list[tuple[str, Any]]) -> tuple[list[str], list[Any]]:
    return [name for name, _ in pairs], [value for _, value in pairs]
