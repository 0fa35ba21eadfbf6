"""Runs the scripts in tests/mx/scenarios, and stores what their `SCENARIOS` return beside them.

Run it with the Python that has MXNet 1.9.1: `python scripts/record_mxnet_scenarios.py [script ...]`. The tests call
`outcome` on Tenon.
"""

import contextlib
import json
import os
import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np

SCRIPTS = Path(__file__).resolve().parents[1] / "tests" / "mx" / "scenarios"


def plain(value):
    """Return `value` as JSON can hold it."""
    if isinstance(value, dict):
        return {str(key): plain(part) for key, part in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(part) for part in value]
    if hasattr(value, "asnumpy"):
        return plain(value.asnumpy())
    if isinstance(value, (np.ndarray, np.generic)):
        return plain(value.tolist())
    return float(f"{value:.7g}") if isinstance(value, float) else value


def scenarios_of(script):
    """Return the scenarios of a script by name. `mxnet` must be importable."""
    return {function.__name__: function for function in runpy.run_path(str(SCRIPTS / f"{script}.py"))["SCENARIOS"]}


def outcome(scenario):
    """Return what `scenario` gives, when it is run in an empty folder."""
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        stack.callback(os.chdir, os.getcwd())
        os.chdir(folder)
        sys.modules["mxnet"].random.seed(0)
        with sys.modules["mxnet"].name.NameManager():
            return plain(scenario())


if __name__ == "__main__":
    os.environ.update(MXNET_MKLDNN_ENABLED="0", MXNET_USE_MKLDNN_RNN="0", MXNET_SUBGRAPH_BACKEND="NONE")
    for script in sys.argv[1:] or sorted(path.stem for path in SCRIPTS.glob("*.py")):
        lines = [f'"{name}": {json.dumps(outcome(function))}' for name, function in scenarios_of(script).items()]
        (SCRIPTS / f"{script}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
