"""Records what PyTorch does with each row of the operator tables, so that the tests can run without it.

    python scripts/record_expected.py [FAMILY ...]

It needs `torch==2.13.0`, and rewrites `tests/ops/expected/FAMILY.json`: by default for every family.
"""

from __future__ import annotations

import json
import sys
import warnings
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.ops import cases, outcomes


def main(families: list[str]) -> None:
    """Write one line for each row of `families`."""
    if not torch.__version__.startswith("2.13."):
        raise SystemExit(f"the tests describe PyTorch 2.13, but this is {torch.__version__}")
    warnings.simplefilter("ignore")
    for family in families:
        rows = cases.table(family)
        records = (json.dumps(outcomes.record(torch, case), separators=(",", ":")) for case in rows)
        lines = [f"{json.dumps(str(case))}: {record}" for case, record in zip(rows, records, strict=True)]
        (outcomes.EXPECTED / f"{family}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
        print(f"{family}: {len(rows)} rows")


if __name__ == "__main__":
    main(sys.argv[1:] or cases.families())
