"""Every pass against PyTorch's recorded answers and finite differences, compiled, on shapes alone, and refused."""

import functools
import inspect
import json
import os

import numpy as np
import pytest

import tenon
from tenon import thnn
from tenon.core.abstract import infer
from tenon.core.dims import symbol
from tenon.core.errors import TenonError
from tenon.core.spec import Spec
from tests.thnn.cases import CASES
from tests.thnn.harness import ACCUMULATED, EXPECTED, GRADIENTS, PASSES, SCRATCH, SEEDS, noise, snapshot

ANSWERS = {name: x for path in EXPECTED.glob("*.json") for name, x in json.loads(path.read_text("utf-8")).items()}
FIRST_CASES = list({(case.kernel, *case.passes): case for case in reversed(CASES)}.values())[::-1]
UNREAD = {("PReLU", "accGradParameters", "gradInput"), ("MultiLabelMarginCriterion", "updateGradInput", "isTarget")}
UPDATES = ("updateParameters", "zeroGradParameters")

every_case = pytest.mark.parametrize("case", CASES, ids=str)
every_kernel = pytest.mark.parametrize("case", FIRST_CASES, ids=str)


def call(name, *arguments):
    assert getattr(thnn, name)(*arguments) is None


def assert_recorded(case, changes, tolerance):
    for title, expected in ANSWERS[str(case)].items():
        # The fused cells save their gates, which no modern function returns.
        assert changes[title].keys() - ({"storage", "input"} if "Fused" in case.kernel else set()) == expected.keys()
        for name, values in expected.items():
            assert changes[title][name].shape == np.shape(values), name
            np.testing.assert_allclose(changes[title][name], values, rtol=tolerance, atol=tolerance, err_msg=name)


def test_every_pass_has_its_arguments_in_order_and_a_case():
    listed = {f"{kernel}_{title}": row["arguments"] for kernel, rows in PASSES.items() for title, row in rows.items()}
    assert {name: " ".join(inspect.signature(getattr(thnn, name)).parameters) for name in thnn.__all__} == listed
    assert {f"{case.kernel}_{title}" for case in CASES for title, x in ANSWERS[str(case)].items() if x} == set(listed)
    assert len(ANSWERS) == len(CASES)


@every_case
def test_values_match_pytorch(case):
    assert_recorded(case, case.run(tenon.from_numpy, call), 1e-8)


@every_kernel
def test_strided_float32_matches_pytorch(case):
    def strided(array):
        return tenon.from_numpy(np.asfortranarray(array, np.float32 if array.dtype.kind == "f" else None))

    assert_recorded(case, case.run(strided, call), 1e-4)


@pytest.mark.parametrize("case", [x for x in CASES if "uneven" not in x.label and "place" not in x.label], ids=str)
def test_gradients_match_finite_differences(case):
    def objective(name, step):
        title, arguments = next(case.calls(tenon.from_numpy))
        arguments[name].add_(tenon.from_numpy(step))
        call(f"{case.kernel}_{title}", *arguments.values())
        outputs = {seed: arguments[name].numpy() for seed, name in SEEDS.items() if name in arguments}
        return sum(
            np.sum(x * (1 if case.kernel == "MarginCriterion" else noise(seed, x.shape))) for seed, x in outputs.items()
        )

    given, changes = case.arguments(), case.run(tenon.from_numpy, call)
    gradients = {name: x for title in case.passes[1:] if title not in UPDATES for name, x in changes[title].items()}
    for name, gradient in gradients.items():
        if name in ACCUMULATED:
            decay = given.get("weightDecay", 0) * given["weight"] if name == "gradWeight" else 0
            gradient = (gradient - given[name] - decay) / given["scale"]
        step = noise("step", gradient.shape) * 1e-6
        slope = (objective(GRADIENTS[name], step) - objective(GRADIENTS[name], -step)) / 2
        assert np.sum(gradient * step) == pytest.approx(slope, rel=1e-5, abs=1e-12), name


@pytest.mark.parametrize("case", CASES if os.environ.get("TENON_TEST_THOROUGH") else FIRST_CASES[::8], ids=str)
def test_compiled_passes_write_outputs_of_the_right_shape(case):
    def compiled(name, *arguments):
        function = getattr(thnn, name)
        clones = [x.clone() if isinstance(x, tenon.Tensor) else x for x in arguments]
        function(*clones)
        for x, clone in zip(arguments, clones, strict=True):
            if isinstance(x, tenon.Tensor):
                x.resize_as_(clone)
        tenon.compile(lambda: function(*arguments), fullgraph=True)()

    changes = case.run(tenon.tensor, compiled)
    assert_recorded(case, changes, 1e-8)


@every_kernel
def test_shapes_follow_with_a_symbolic_batch(case):
    for title, arguments in case.calls(tenon.from_numpy):
        function = getattr(thnn, f"{case.kernel}_{title}")
        before = {name: x._spec for name, x in arguments.items() if isinstance(x, tenon.Tensor)}
        function(*arguments.values())
        settings = arguments | ({"isizeB": symbol("n")} if "isizeB" in arguments else {})
        specs = [symbolic(case, name, spec) for name, spec in before.items()]
        found = infer(functools.partial(run_on, function, settings, list(before)), *specs)
        assert found == [symbolic(case, name, arguments[name]._spec) for name in before]


def run_on(function, settings, names, *tensors):
    function(**settings | dict(zip(names, tensors, strict=True)))
    return tensors


def symbolic(case, name, spec):
    """Return `spec` with its first size as a name, if that is the batch."""
    is_shared = any(part in name.lower() for part in ("weight", "bias", "running", "save", "last"))
    is_batched = not is_shared or (name, case.kernel) == ("weights", "BCECriterion")
    if not is_batched or spec.shape[:1] <= (1,) or (case.kernel, name, spec.ndim) == ("SparseLinear", "input", 2):
        return spec
    return Spec((symbol("n"), *spec.shape[1:]), spec.dtype)


def mistakes(name, value):
    yield "a string"
    if isinstance(value, tenon.Tensor) and name not in SCRATCH:
        yield value.int()
    if type(value) is int and name[0] == "k":
        yield from (0, 1.5)
    if name in ("gradOutput", "gradWeight", "gradBias", "bias", "target") and value is not None:
        yield value.new_zeros((*value.shape, 2, 3))


@every_kernel
def test_a_wrong_argument_is_named_and_nothing_is_written(case):
    for title, arguments in case.calls(tenon.from_numpy):
        function, before = getattr(thnn, f"{case.kernel}_{title}"), snapshot(arguments)
        for name, value in arguments.items():
            if (case.kernel, title, name) in UNREAD:
                continue
            for mistake in mistakes(name, value):
                with pytest.raises(TenonError, match=rf"(?s)^thnn\.{case.kernel}_{title}: .*\b{name}\b"):
                    function(**arguments | {name: mistake})
        np.testing.assert_equal(snapshot(arguments), before)
        function(**arguments)
