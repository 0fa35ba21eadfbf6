"""The benchmark refuses results that disagree, and averages what it says it does."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks import catalogue, report, workloads
from benchmarks.race import RaceError, check_agreement


@pytest.mark.parametrize("ours", [[1.0, 2.001], [1.0, np.nan], [1.0, np.inf], [[1.0, 2.0]]])
def test_a_wrong_result_fails_the_run(ours):
    with pytest.raises(RaceError, match="mlp: Tenon compiled and PyTorch eager"):
        check_agreement("mlp", {"tenon": np.array(ours), "torch": np.array([1.0, 2.0])}, 1e-4)


def test_the_tiny_network_stays_out_of_the_mean():
    speed_ups = {workloads.TINY.name: 100, "mlp-train": 2, "mlp-infer": 8}
    times = [(catalogue.BY_NAME[name], {"tenon": 1.0, "torch": seconds}) for name, seconds in speed_ups.items()]
    assert "**4.00x**" in report.models_table(times, workloads.MODELS).splitlines()[-1]


def test_a_short_race_prints_its_tables():
    command = [sys.executable, "-m", "benchmarks", "tiny", "op-add", "-c", "tenon,tenon-eager", "-r", "1", "-s", "0.01"]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[2], encoding="utf-8")
    assert "Tenon compiled" in output
    assert "| tiny-train" in output
    assert "| `x + y`" in output
