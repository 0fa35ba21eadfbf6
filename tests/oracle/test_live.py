"""Compares Tenon, eager and compiled, with live PyTorch on random calls. `make oracle` runs it.

TENON_ORACLE_EXAMPLES sets the number of calls for each operator, and TENON_ORACLE_SEED picks other ones.
"""

import builtins
import copy
import os
import warnings

import pytest
import torch
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

import tenon
from scripts import generate
from tenon.ops.registry import OPERATORS
from tests.ops import cases, outcomes
from tests.oracle import strategies


def all_draws():
    """Return the draws by operator. One that has none of its own repeats its rows in the tables, on other values."""
    generate.import_operators()
    # The draws are of dense tensors. Sparse and quantized operators have recorded rows, and PyTorch has no `Mat`.
    elsewhere = ("tenon.sparse", "tenon.quantized", "tenon.ops.mats")
    dense = {name for name, entry in OPERATORS.items() if not entry.function.__module__.startswith(elsewhere)}
    draws = dict(strategies.load())
    for name in sorted(dense - draws.keys()):
        rows = [case for family in cases.families() for case in cases.table(family) if case.name == name]
        assert rows, f"{name} has neither a draw nor a row"
        draws[name] = st.sampled_from(rows).map(copy.copy), rows[0].family
    return draws


DRAWS = all_draws()
EXAMPLES = int(os.environ.get("TENON_ORACLE_EXAMPLES", 12))
SEED = int(os.environ.get("TENON_ORACLE_SEED", 0))
COMPILED_ONE_IN = 4  # Compiling takes a hundred times as long as the rest.

torch.set_num_threads(1)


def compare(case, is_compiled):
    """Return whether PyTorch accepts the call, having checked that Tenon does as it does."""
    with warnings.catch_warnings(action="ignore"):
        wanted = outcomes.record(torch, case)
    if "error" in wanted:
        if wanted["error"] != "NotImplementedError":  # Tenon may have more dtypes than PyTorch's CPU kernels.
            with pytest.raises(getattr(builtins, wanted["error"])):
                case.call(tenon, *case.inputs(tenon))
        return False

    outcomes.assert_outcome(case, outcomes.observe(tenon, case, case.inputs(tenon)), wanted)
    for order, gradients in enumerate(wanted.get("gradients", ()), 1):
        assert_gradients(case, outcomes.gradients(tenon, case, order), gradients, order)
    if is_compiled and not case.reads_values:
        compiled = tenon.compile(lambda *tensors: case.call(tenon, *tensors), fullgraph=True)
        outcomes.assert_outcome(case, outcomes.observe(tenon, case, case.inputs(tenon), compiled), wanted)
        for gradients in wanted.get("gradients", ())[:1]:
            # Clones, since a compiled function cannot change the history of its arguments.
            compiled = tenon.compile(lambda *tensors: case.call(tenon, *map(tenon.clone, tensors)), fullgraph=True)
            assert_gradients(case, outcomes.gradients(tenon, case, 1, compiled), gradients, 1)
    return True


def assert_gradients(case, found, wanted, order):
    assert (found is None) == (wanted is None), "only one library gives the result a history"
    outcomes.assert_same(found or [], wanted or [], case.slack * order**2)


@pytest.mark.parametrize("name", [pytest.param(name, id=f"{family}-{name}") for name, (_, family) in DRAWS.items()])
def test_random_calls(name):
    accepted, failed = [], []

    @seed(SEED)
    @settings(
        max_examples=EXAMPLES,
        derandomize=False,
        phases=[Phase.generate, Phase.shrink],
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
    )
    @given(DRAWS[name][0], st.integers(0, 999))
    def check(case, values):
        case.note += f" (values {values})"  # The note seeds the tensors.
        # Hypothesis starts with the simplest call, and needs a failure to repeat while it shrinks.
        is_compiled = bool(failed) or sum(accepted) % COMPILED_ONE_IN == 1
        try:
            accepted.append(compare(case, is_compiled))
        except BaseException as error:
            failed.append(case)
            error.add_note(str(case))
            raise

    check()
    assert any(accepted), "PyTorch refused every call"
