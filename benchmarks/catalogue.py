"""Every workload, by suite and by name."""

from benchmarks import operators, workloads

SUITES = {
    "models": [*workloads.MODELS, workloads.TINY],
    "kernels": workloads.KERNELS,
    "overhead": workloads.OPERATIONS,
    "operators": operators.OPERATORS,
}
BY_NAME = {workload.name: workload for suite in SUITES.values() for workload in suite}
