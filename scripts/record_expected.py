"""Records what PyTorch does with each row of the operator tables, so that the tests can run without it.

    python scripts/record_expected.py [FAMILY ...]

It needs `torch==2.13.0`, and rewrites `tests/ops/expected/FAMILY.json`: by default for every family.
"""

from __future__ import annotations

import json
import sys
import warnings
from pathlib import Path
from typing import Any

import torch

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.ops import cases, outcomes


def record(case: cases.Case) -> dict[str, Any]:
    """Return PyTorch's outcome for one row."""
    try:
        outcome = outcomes.observe(torch, case, case.inputs(torch))
    except (RuntimeError, ValueError, TypeError, IndexError, OverflowError, AssertionError) as error:
        if case.is_refused is False:
            raise SystemExit(f"PyTorch refuses {str(case)!r}: {error}") from None
        return {"error": next(kind.__name__ for kind in type(error).__mro__ if kind.__module__ == "builtins")}
    if case.is_refused:
        raise SystemExit(f"PyTorch accepts {str(case)!r}")
    if any(data.is_differentiable for data in case.data):
        outcome["gradients"] = []
        for order in range(1, case.orders + 1):
            try:
                found = outcomes.gradients(torch, case, order)
            except RuntimeError:  # PyTorch has no derivative of this order.
                break
            outcome["gradients"].append(found)
            if found is None:
                break
    return outcome


def main(families: list[str]) -> None:
    """Write one line for each row of `families`."""
    if not torch.__version__.startswith("2.13."):
        raise SystemExit(f"the tests describe PyTorch 2.13, but this is {torch.__version__}")
    warnings.simplefilter("ignore")
    for family in families:
        rows = cases.table(family)
        lines = [f"{json.dumps(str(case))}: {json.dumps(record(case), separators=(',', ':'))}" for case in rows]
        (outcomes.EXPECTED / f"{family}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
        print(f"{family}: {len(rows)} rows")


if __name__ == "__main__":
    main(sys.argv[1:] or cases.families())
