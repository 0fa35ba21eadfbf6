"""Every row of every table, through arrays and through symbols. `TENON_TEST_FAMILIES=a,b` picks tables."""

import functools
import json
import os

import numpy as np
import pytest

import tenon.mx as mx
from tenon.mx.symbol import evaluation
from tests.mx.cases import EXPECTED, cases_of, decode, families, seed_for

CHOSEN = os.environ.get("TENON_TEST_FAMILIES", "").split(",")
FAMILY = {case: family for family in families() if family in CHOSEN or CHOSEN == [""] for case in cases_of(family)}
ACCEPTED = [case for case in FAMILY if not case.is_refused]
SYMBOLIC = [case for case in ACCEPTED if "sym" in case.fronts]
SAMPLE = SYMBOLIC if os.environ.get("TENON_TEST_THOROUGH") else [*{x.path: x for x in SYMBOLIC[::-1]}.values()][::8]
TOLERANCES = {"float16": 4e-3, "float32": 2e-5, "float64": 1e-6}  # MXNet holds some settings in float32.


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=str)


def each_front(cases):
    return pytest.mark.parametrize(("case", "front"), [(x, front) for x in cases for front in x.fronts], ids=str)


@pytest.fixture(autouse=True)
def _step_by_step(monkeypatch):
    monkeypatch.setattr(evaluation, "FREE_COMPILATIONS", 0)
    mx.random.seed(0)


@functools.cache
def recorded(family):
    return json.loads((EXPECTED / f"{family}.json").read_text())


def record_of(case):
    return {} if case.definition else recorded(FAMILY[case])[str(case)]


def expected_outputs(case):
    if case.definition:
        result = case.definition(*case.inputs)
        return list(result) if isinstance(result, list | tuple) else [result]
    return [np.zeros(x[1], x[0]) if case.check else decode(x) for x in record_of(case).get("outputs", [])]


def assert_close(case, actual, expected, what):
    assert [(x.shape, x.dtype) for x in actual] == [(x.shape, x.dtype) for x in expected], what
    for ours, theirs in zip(actual, expected, strict=True):
        rtol = case.rtol or TOLERANCES.get(theirs.dtype.name, 0)
        scale = min(float(np.abs(theirs[np.isfinite(theirs)]).max(initial=0)), 10)
        np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=rtol * scale, err_msg=what)


def assert_matches(case, front):
    record = record_of(case)
    result = case.run(mx, front, [] if case.is_differenced else case.differentiated)
    if case.check:
        assert_close(case, list(map(np.zeros_like, result["outputs"])), expected_outputs(case), "outputs")
        assert case.check(*result["outputs"])
    else:
        assert_close(case, result["outputs"], expected_outputs(case), "outputs")
    assert_close(case, result["gradients"], list(map(decode, record.get("gradients", []))), "gradients")
    changed = record.get("changed", {})
    after = [decode(changed[str(n)]) if str(n) in changed else array for n, array in enumerate(case.inputs)]
    assert_close(case, result["inputs"], after, "the inputs afterwards")


@each_front(ACCEPTED)
def test_values_gradients_and_states_match_mxnet(case, front):
    assert_matches(case, front)


@each([case for case in SYMBOLIC if case.is_compiled or case in SAMPLE])
def test_the_compiled_executor_matches_mxnet(case, monkeypatch):
    monkeypatch.setattr(evaluation, "FREE_COMPILATIONS", 4)
    monkeypatch.setattr(evaluation, "CompileError", ())  # So that nothing falls back.
    assert_matches(case, "sym")


@each_front([case for case in FAMILY if case.is_refused])
def test_what_mxnet_refuses_is_refused(case, front):
    assert case.definition or record_of(case) == {"refused": True}
    with pytest.raises(mx.MXNetError):
        case.run(mx, front, [])


@each([case for case in ACCEPTED if case.is_differenced and case.differentiated])
def test_gradients_match_finite_differences(case):
    inputs = [x.astype(np.float64) if x.dtype.kind == "f" else x for x in case.inputs]

    def loss(position, change):
        moved = [x + change if n == position else x for n, x in enumerate(inputs)]
        outputs = case.run(mx, case.fronts[0], [], moved)["outputs"]
        return sum((output * seed_for(n, output)).sum() for n, output in enumerate(outputs))

    gradients = case.run(mx, case.fronts[0], case.differentiated, inputs)["gradients"]
    for position, gradient in zip(case.differentiated, gradients, strict=True):
        for direction in np.random.RandomState(0).standard_normal((3, *gradient.shape)):
            slope = (loss(position, 1e-6 * direction) - loss(position, -1e-6 * direction)) / 2e-6
            assert (gradient * direction).sum() == pytest.approx(slope, rel=1e-4, abs=1e-6)


@each(SYMBOLIC)
def test_a_symbol_survives_json_and_infers_its_outputs(case):
    text = case.symbol(mx).tojson(remove_amp_cast=False)
    symbol, outputs = mx.sym.load_json(text), expected_outputs(case)
    assert symbol.tojson(remove_amp_cast=False) == text
    if names := record_of(case).get("names"):
        assert [symbol.list_outputs(), symbol.list_auxiliary_states()] == names
    named = {f"x{n}": array for n, array in enumerate(case.inputs)}
    assert symbol.infer_shape(**{key: x.shape for key, x in named.items()})[1] == [x.shape for x in outputs]
    assert symbol.infer_type(**{key: x.dtype for key, x in named.items()})[1] == [x.dtype for x in outputs]
