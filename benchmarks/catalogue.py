"""Every workload, by suite and by name."""

import itertools

from benchmarks import int8, loading, operators, precision, sparse, workloads
from benchmarks.kinds import Training

_MODELS = {workload.name: workload for workload in [*workloads.MODELS, workloads.TINY]}
_LARGE = [_MODELS[name] for name in ("mlp-train", "resnet-train", "resnet-infer-16", "mobilenet-infer-16")]
_LARGE += [_MODELS[name] for name in ("transformer-train", "transformer-infer-16", "lstm-train")]

SUITES = {
    "models": list(_MODELS.values()),
    "kernels": workloads.KERNELS,
    "overhead": workloads.OPERATIONS,
    "operators": operators.OPERATORS,
    "memory": [workload for workload in workloads.MODELS if isinstance(workload, Training)],
    "startup": [_MODELS[name] for name in ("tiny-train", "resnet-infer-1", "transformer-train")],
    "stream": workloads.STREAMS,
    "scaling": _LARGE,
    "ranks": [_MODELS["resnet-train"]],
    "precision": precision.WORKLOADS,
    "sparse": sparse.WORKLOADS,
    "loader": loading.WORKLOADS,
    "accuracy": workloads.MODELS,
    "int8": int8.WORKLOADS,
}
BY_NAME = {workload.name: workload for workload in itertools.chain(*SUITES.values(), *workloads.TENFOLD.values())}
