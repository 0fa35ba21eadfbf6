"""Records what PyTorch's layers, optimizers and mixed precision do, so that their tests can run without it.

    python scripts/record_training.py

It needs `torch==2.13.0`, and rewrites the `expected.json` beside each `scenarios.py`.
"""

import json
import sys
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.amp import scenarios as precision
from tests.nn import scenarios as layers
from tests.nn.machinery import scenarios as machinery
from tests.nn.sequences import scenarios as sequences
from tests.optim import scenarios as optimizers


def main() -> None:
    """Write one line for each scenario."""
    if not torch.__version__.startswith("2.13."):
        raise SystemExit(f"the tests describe PyTorch 2.13, but this is {torch.__version__}")
    for scenarios in (machinery, layers, sequences, optimizers, precision):
        recorded = scenarios.record(torch)
        lines = [f"{json.dumps(name)}: {json.dumps(entry, separators=(',', ':'))}" for name, entry in recorded.items()]
        Path(scenarios.__file__).with_name("expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
        print(f"{scenarios.__name__}: {len(lines)} scenarios")


if __name__ == "__main__":
    main()
