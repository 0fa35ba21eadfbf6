"""The benchmark refuses results that disagree, and averages what it says it does."""

import dataclasses
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from benchmarks import catalogue, limits, plot, report, workloads
from benchmarks.race import RaceError, check_agreement


@pytest.mark.parametrize("ours", [[1.0, 2.001], [1.0, np.nan], [1.0, np.inf], [[1.0, 2.0]]])
def test_a_wrong_result_fails_the_run(ours):
    with pytest.raises(RaceError, match="mlp: Tenon compiled and PyTorch eager"):
        check_agreement("mlp", {"tenon": np.array(ours), "torch": np.array([1.0, 2.0])}, 1e-4)


def test_the_tiny_network_stays_out_of_the_mean():
    speed_ups = {workloads.TINY.name: 100, "mlp-train": 2, "mlp-infer": 8}
    times = [(catalogue.BY_NAME[name], {"tenon": 1.0, "torch": seconds}) for name, seconds in speed_ups.items()]
    table = report.speed_ups_table(times, workloads.MODELS, dict.fromkeys(speed_ups, ""))
    assert "**4.00x**" in table.splitlines()[-1]


def test_the_best_peer_is_the_fastest_that_is_not_tenon():
    seconds = {"tenon": 2.0, "tenon-eager": 1.0, "torch": 8.0, "onnxruntime": 3.0}
    assert report.best_peer(seconds) == ("onnxruntime", 1.5)


@pytest.mark.parametrize(
    ("name", "multiply_adds"),
    [
        ("tiny-train", 32 * (2 * 16 * 64 + 3 * 64 * 32 + 3 * 32 * 10)),
        ("resnet-infer-1", 1.814e9),  # The published counts.
        ("resnet50-infer-1", 4.089e9),
        ("transformer-infer-1", 6 * 77 * (12 * 384**2 + 2 * 77 * 384)),
        ("transformer-decode", 24 * (6 * (12 * 512**2 + 2 * 38 * 512) + 512 * 10007)),
        ("lstm-infer", 32 * 64 * (2 * 8 + 1) * 256**2),
    ],
)
def test_multiply_adds_are_counted_the_direct_way(name, multiply_adds):
    assert limits.flops(catalogue.BY_NAME[name]) == pytest.approx(2 * multiply_adds, rel=1e-3)


@pytest.mark.parametrize("stream", workloads.STREAMS, ids=lambda stream: stream.name)
def test_a_stream_has_a_hundred_sizes(stream):
    assert len({array.shape for array in stream.arrays()}) == 100


def test_the_chart_escapes_its_text():
    workload = dataclasses.replace(workloads.TINY, name="a < b & c")
    words = set(ElementTree.fromstring(plot.bar_chart([(workload, {"tenon": 1.0, "torch": 2.0})])).itertext())
    assert {"a < b & c", "2.00x PyTorch eager"} <= words


def test_a_short_race_prints_its_tables():
    command = [sys.executable, "-m", "benchmarks", "tiny", "op-add", "-c", "tenon,tenon-eager", "-r", "1", "-s", "0.01"]
    output = subprocess.check_output(command, cwd=Path(__file__).parents[2], encoding="utf-8")
    assert "Tenon compiled" in output
    assert "| tiny-train" in output
    assert "| `x + y`" in output
