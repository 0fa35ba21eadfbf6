"""Scripts that say `import mxnet` give on Tenon what they gave on MXNet."""

import json
import sys

import pytest

import tenon.mx as mx
from scripts.record_mxnet_scenarios import SCRIPTS, outcome, scenarios_of

EXPECTED = {path.stem: json.loads(path.with_suffix(".json").read_text()) for path in sorted(SCRIPTS.glob("*.py"))}


def leaves(value, path=""):
    if isinstance(value, dict | list):
        parts = value.items() if isinstance(value, dict) else enumerate(value)
        return {place: leaf for key, part in parts for place, leaf in leaves(part, f"{path}/{key}").items()}
    return {path: value}


def differs(found, expected):
    return found != (pytest.approx(expected, rel=1e-4, abs=1e-5, nan_ok=True) if type(expected) is float else expected)


@pytest.fixture(autouse=True)
def _tenon_is_mxnet(monkeypatch):
    monkeypatch.setitem(sys.modules, "mxnet", mx)


@pytest.mark.parametrize("script", EXPECTED)
def test_every_scenario_is_recorded(script):
    assert list(scenarios_of(script)) == list(EXPECTED[script])


@pytest.mark.parametrize(("script", "name"), [(script, name) for script in EXPECTED for name in EXPECTED[script]])
def test_scenario_matches_mxnet(script, name):
    found, expected = leaves(outcome(scenarios_of(script)[name])), leaves(EXPECTED[script][name])
    assert found.keys() == expected.keys()
    assert not {place: (found[place], value) for place, value in expected.items() if differs(found[place], value)}
