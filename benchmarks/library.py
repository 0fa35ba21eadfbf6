"""The library that this process builds its models from: Tenon, unless its contender has asked for PyTorch."""

import importlib
import os

torch = importlib.import_module(os.environ.get("BENCHMARK_LIBRARY", "tenon"))
nn = torch.nn
F = nn.functional
