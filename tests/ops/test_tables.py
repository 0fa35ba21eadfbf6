"""The tests that read every row of the operator tables. `cases.py` says how to add a row."""

import builtins
import copy
import functools
import math
import os
import zlib

import pytest

import tenon
from scripts import generate
from tenon.autograd import rehearsal
from tenon.core.abstract import infer
from tenon.core.spec import Spec
from tenon.ops.registry import OPERATORS
from tests.ops import outcomes
from tests.ops.cases import Data, families, table
from tests.ops.outcomes import assert_outcome, assert_same, expected, is_accepted, observe

generate.import_operators()
# TENON_TEST_FAMILIES=linalg,fft collects only those tables.
FAMILIES = os.environ["TENON_TEST_FAMILIES"].split(",") if os.environ.get("TENON_TEST_FAMILIES") else families()
ROWS = [case for family in FAMILIES for case in table(family)]
ACCEPTED = [case for case in ROWS if is_accepted(case)]
# The rows that call a registered operator's own function, so that its other forms can take its place.
PLAIN = [case for case in ACCEPTED if case.custom is None and case.name in OPERATORS]
ON_A_TENSOR = [case for case in PLAIN if case.args and isinstance(case.args[0], Data)]
# Compiling every row takes minutes, so a fixed sample runs unless TENON_TEST_THOROUGH is set.
ONE_IN = 1 if os.environ.get("TENON_TEST_THOROUGH") else 5
UNRECORDABLE = [case for case in ROWS if str(case) == "fill_: an expansion" or case.name in ("squeeze_", "unsqueeze_")]
RECORDABLE = [case for case in ROWS if not case.reads_values and case not in UNRECORDABLE]
COMPILED = [case for case in RECORDABLE if zlib.crc32(str(case).encode()) % ONE_IN == 0]


def over(cases):
    return pytest.mark.parametrize("case", list(cases), ids=str)


def scattered(tensor):
    """Return the same values with the dimensions in reverse order in memory, and a gap after each element."""
    memory = tenon.zeros(*reversed(tensor.shape), 2, dtype=tensor.dtype)
    return memory[..., 0].permute(tuple(reversed(range(tensor.ndim)))).copy_(tensor).detach()


def compiled(case, fullgraph=True):
    return tenon.compile(lambda *tensors: case.call(tenon, *tensors), fullgraph=fullgraph)


def keeps_spec_and_history(case):
    """Return whether the result has the first argument's dtype and shape, and a gradient."""
    (dtype, shape, _), gradients = expected(case)["results"][0], expected(case).get("gradients")
    return [dtype, shape] == [case.data[0].dtype, list(case.arrays()[0].shape)] and gradients and gradients[0]


def test_every_operator_has_a_row():
    covered = {case.name for family in families() for case in table(family) if is_accepted(case)}
    assert OPERATORS.keys() - covered == {"from_mat", "to_mat"}  # PyTorch has neither, so tests/vision has their tests.


@over(ACCEPTED)
def test_values_dtypes_and_aliasing(case):
    outcome = observe(tenon, case, case.inputs(tenon))
    assert_outcome(case, outcome)
    assert outcome.get("shared") == expected(case).get("shared")


@over(case for case in ACCEPTED if case.orders and any(data.is_differentiable for data in case.data))
def test_gradients(case):
    for order, wanted in enumerate(expected(case)["gradients"], 1):
        found = outcomes.gradients(tenon, case, order)
        assert (found is None) == (wanted is None)
        assert_same(found or [], wanted or [], case.slack * order**2)


@over(case for case in COMPILED if is_accepted(case) and expected(case).get("gradients") and not case.is_random)
def test_a_rehearsed_gradient_has_the_same_bits(case, monkeypatch):
    found, orders = [], range(1, len(expected(case)["gradients"]) + 1)
    monkeypatch.setattr(outcomes, "encode", lambda _, tensor: (tensor.dtype, tensor.shape, tensor.tolist()))
    for calls in (math.inf, 0):
        tenon.manual_seed(0)
        monkeypatch.setattr(rehearsal, "_known", {})
        monkeypatch.setattr(rehearsal, "CALLS_BEFORE_TRACING", calls)
        found.append(str([outcomes.gradients(tenon, case, order) for order in orders]))
    assert found[0] == found[1]


@over(case for case in ACCEPTED if case.data and not case.needs_contiguous)
def test_strided_input(case):
    assert_outcome(case, observe(tenon, case, [scattered(tensor) for tensor in case.inputs(tenon)]))


@over(case for case in ON_A_TENSOR if OPERATORS[case.name].is_method)
def test_method_and_aliases(case):
    for name in OPERATORS[case.name].spellings:
        (first, *args), kwargs = case.arguments(tenon, *case.inputs(tenon))
        result = getattr(first, name)(*args, **kwargs)
        assert_same(outcomes.results(tenon, case, result), expected(case)["results"], case.slack)


@over(case for case in ON_A_TENSOR if OPERATORS[case.name].in_place)
def test_in_place_form(case):
    (target, *args), kwargs = case.arguments(tenon, *case.inputs(tenon))
    ((dtype, shape, _),) = wanted = expected(case)["results"]
    write, before = functools.partial(OPERATORS[case.name].in_place, target), target.clone()
    if list(target.shape) != shape or not tenon.can_cast(getattr(tenon, dtype), target.dtype):
        with pytest.raises(RuntimeError, match=f"^{case.name}_: "):
            write(*args, **kwargs)
        assert_same([outcomes.encode(tenon, target)], [outcomes.encode(tenon, before)])
        return
    assert write(*args, **kwargs) is target
    assert target.dtype is before.dtype
    if target.dtype is getattr(tenon, dtype) or dtype == "bool":
        assert_same(outcomes.results(tenon, case, target.to(getattr(tenon, dtype))), wanted, case.slack)


@over(case for case in ON_A_TENSOR if OPERATORS[case.name].in_place and keeps_spec_and_history(case))
def test_gradient_of_the_in_place_form(case):
    in_place = copy.copy(case).through(lambda library, *args, **kwargs: OPERATORS[case.name].in_place(*args, **kwargs))
    assert_same(outcomes.gradients(tenon, in_place, 1), expected(case)["gradients"][0], case.slack)


@over(case for case in PLAIN if OPERATORS[case.name].takes_out)
def test_out_form(case):
    wanted = expected(case)["results"]
    for is_resized in (False, True):
        args, kwargs = case.arguments(tenon, *case.inputs(tenon))
        targets = [tenon.ones(0 if is_resized else shape, dtype=getattr(tenon, dtype)) for dtype, shape, _ in wanted]
        result = OPERATORS[case.name].function(*args, **kwargs, out=targets[0] if len(targets) == 1 else targets)
        assert list(map(id, outcomes.leaves(tenon, result))) == list(map(id, targets))
        assert_same(outcomes.results(tenon, case, targets), wanted, case.slack)


@over(case for case in ROWS if not is_accepted(case))
def test_errors(case):
    tensors = case.inputs(tenon)
    with pytest.raises(getattr(builtins, expected(case)["error"])) as caught:
        case.call(tenon, *tensors)
    assert isinstance(caught.value, tenon.TenonError)
    assert str(caught.value).startswith((f"{case.name}: ", f"{case.name}_: "))
    assert_same(*([outcomes.encode(tenon, tensor) for tensor in each] for each in (tensors, case.inputs(tenon))))


@over(ACCEPTED)
def test_shapes_follow_without_data(case):
    def run(*tensors):
        found = outcomes.leaves(tenon, case.call(tenon, *tensors))
        return [leaf for leaf in found if isinstance(leaf, tenon.Tensor)]

    specs = [Spec(tuple(tensor.shape), tensor.dtype) for tensor in case.inputs(tenon)]
    if case.reads_values:
        with pytest.raises(tenon.CompileError, match="reads a tensor's values"):
            infer(run, *specs)
    else:
        wanted = [(dtype, shape) for dtype, shape, _ in expected(case)["results"] if dtype != "python"]
        assert infer(run, *specs) == [Spec(tuple(shape), getattr(tenon, dtype)) for dtype, shape in wanted]


@over(filter(is_accepted, COMPILED))
def test_compiled_form(case):
    outcome = observe(tenon, case, case.inputs(tenon), compiled(case))
    assert_outcome(case, outcome)
    assert outcome.get("shared") == expected(case).get("shared")


@over(case for case in filter(is_accepted, COMPILED) if case.orders and expected(case).get("gradients"))
def test_gradient_of_the_compiled_form(case):
    # Clones, since a compiled function cannot change the history of its arguments.
    call = tenon.compile(lambda *tensors: case.call(tenon, *map(tenon.clone, tensors)), fullgraph=True)
    found, wanted = outcomes.gradients(tenon, case, 1, call), expected(case)["gradients"][0]
    assert (found is None) == (wanted is None)
    assert_same(found or [], wanted or [], case.slack)


@over(case for case in ACCEPTED if case.reads_values or case in UNRECORDABLE)
def test_what_cannot_be_compiled_runs_eagerly(case):
    with pytest.warns(tenon.CompileWarning):
        assert_outcome(case, observe(tenon, case, case.inputs(tenon), compiled(case, fullgraph=False)))


@over(case for case in COMPILED if not is_accepted(case))
def test_errors_of_the_compiled_form(case):
    tensors = case.inputs(tenon)
    with pytest.raises(getattr(builtins, expected(case)["error"])) as caught:
        compiled(case)(*tensors)
    assert not isinstance(caught.value, tenon.CompileError)
    assert_same(*([outcomes.encode(tenon, tensor) for tensor in each] for each in (tensors, case.inputs(tenon))))
