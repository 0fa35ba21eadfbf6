"""PyTorch's path to `ZeroRedundancyOptimizer`. It is an optimizer, so it lives with them, in a layer above this one."""

import importlib

__all__ = ["ZeroRedundancyOptimizer"]

ZeroRedundancyOptimizer = importlib.import_module("tenon.optim.sharded").ZeroRedundancyOptimizer
