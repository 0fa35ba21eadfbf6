"""Whole models are proved for all sizes, and summarised."""

import subprocess
import sys
from pathlib import Path

import pytest

import tenon
from tenon import nn, spec
from tenon.core.dims import evaluate
from tests.shapes.models import GPT, Tagger, UNet, resnet18

IMAGES, TOKENS = spec("batch 3 h w"), spec("batch n", dtype=tenon.int64)


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize(
    ("build", "input", "output", "conditions"),
    [
        (resnet18, IMAGES, "batch 1000", []),
        (UNet, IMAGES, "batch 2 h w", ["h divisible by 32", "w divisible by 32"]),
        (lambda: UNet(3, "pad"), IMAGES, "batch 2 h w", ["h >= 8", "w >= 8"]),
        (lambda: UNet(3, "resize"), IMAGES, "batch 2 h w", ["h >= 8", "w >= 8"]),
        (Tagger, TOKENS, "batch n 17", []),
        (lambda: GPT(layers=2), TOKENS, "batch n 50257", ["n <= 1024"]),
    ],
    ids=["ResNet-18", "U-Net", "U-Net that pads", "U-Net that resizes", "LSTM tagger", "GPT"],
)
def test_a_model_is_proved_for_all_sizes(build, input, output, conditions, backward):
    with tenon.device("meta"):
        model = build()
    out = tenon.check(model, input, backward=backward)
    assert (str(out), out.dtype, out.conditions) == (output, tenon.float32, conditions)


@pytest.mark.parametrize("h", range(1, 18))
def test_a_real_call_succeeds_just_when_the_conditions_hold(h):
    model = nn.Sequential(UNet(1), nn.Conv2d(2, 2, 3, 2), nn.Conv2d(2, 2, 3, 2)).eval()
    out, sizes = tenon.check(model, spec("2 3 h 8")), {"h": h}
    if all(condition.holds(sizes) for condition in out.conditions):
        assert model(tenon.zeros(2, 3, h, 8)).shape == tuple(evaluate(size, sizes) for size in out.shape)
    else:
        with pytest.raises(RuntimeError):
            model(tenon.zeros(2, 3, h, 8))


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_seven_billion_parameters_are_checked_in_300_megabytes():
    program = """
import re, tenon
from tests.shapes.models import GPT
with tenon.device("meta"):
    model = GPT(layers=34, width=4096, heads=32, words=32000, context=4096)
print(sum(each.numel() for each in model.parameters()))
print(tenon.check(model, tenon.spec("batch n", dtype=tenon.int64)))
print(re.search(r"VmHWM:\\s*(\\d+) kB", open("/proc/self/status").read())[1])
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True, cwd=Path(__file__).parents[2])
    parameters, shape, kilobytes = printed.splitlines()
    assert int(parameters) > 7e9
    assert shape == "batch n 32000"
    assert int(kilobytes) < 300_000


def test_the_summary_of_a_small_network(capsys):
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(inplace=True), nn.Flatten(), nn.Linear(8 * 6 * 6, 10))
    found = tenon.summary(model, spec("4 3 8 8"))
    assert [(row.output, row.parameters, row.flops, row.activation_bytes) for row in found.rows[1:]] == [
        ("4 8 6 6", 8 * 27 + 8, 2 * 4 * 288 * 27, 4 * 4 * 288),
        ("4 8 6 6", 0, 0, 0),
        ("4 288", 0, 0, 0),
        ("4 10", 2890, 2 * 4 * 2880, 4 * 4 * 10),
    ]
    total = capsys.readouterr().out.splitlines()[-1]
    assert total.split() == ["Total", "(Sequential)", "4", "10", "3,114", "85,248", "4.7", "KiB"]
    assert all(module._hooks is None for module in model.modules())


def test_the_summary_of_resnet18_has_its_well_known_figures():
    with tenon.device("meta"):
        found = tenon.summary(resnet18(), IMAGES)
    assert found.parameters == 11_689_512
    assert evaluate(found.flops, {"batch": 1, "h": 224, "w": 224}) == pytest.approx(2 * 1.814e9, rel=1e-3)
