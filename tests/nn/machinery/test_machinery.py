"""Hooks, reparametrisations and lazy layers act as PyTorch's do, and compile."""

import copy
import json
import pickle
from pathlib import Path

import pytest

import tenon
from tenon import nn, optim
from tests.graph.twins import as_eager, assert_as_eager, batch, mlp, training_step
from tests.nn.machinery.scenarios import SCENARIOS, run

EXPECTED = json.loads((Path(__file__).parent / "expected.json").read_text())
NORMS = [
    getattr(home, name) for home in (nn.utils, nn.utils.parametrizations) for name in ("weight_norm", "spectral_norm")
]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_as_recorded(scenario):
    expected = [pytest.approx(x, rel=1e-4, abs=1e-5) if type(x) is float else x for x in EXPECTED[scenario.__name__]]
    assert run(tenon, scenario) == expected


@as_eager()
def test_a_compiled_step_follows_hooks_as_they_come_and_go(compile):
    model = mlp()
    step, forward = compile(training_step(model, optim.SGD(model.parameters(), 0.1))), compile(model)
    for register in (
        lambda: model[1].register_forward_hook(lambda module, args, output: output * 2),
        lambda: model[1].register_forward_hook(lambda module, args, kwargs, output: output + 1, with_kwargs=True),
        lambda: model.register_forward_pre_hook(lambda module, args: -args[0]),
    ):
        yield step(*batch()), forward(batch()[0])
        with register():
            yield step(*batch()), forward(batch()[0])
    with model[2].register_full_backward_hook(lambda module, inputs, outputs: (inputs[0] * 9,)):
        yield step(*batch()), model.state_dict()


def test_a_hook_that_keeps_what_it_sees_is_never_skipped():
    model, seen = mlp(), []
    compiled = tenon.compile(model)
    compiled(batch()[0])
    model[0].register_forward_hook(lambda module, args, output: seen.append(output))
    with pytest.warns(tenon.CompileWarning):
        outputs = [compiled(batch()[0]) for _ in range(3)]
    tenon.testing.assert_close([model[1:](hidden) for hidden in seen], outputs)


@pytest.mark.parametrize("apply", NORMS)
def test_a_normalised_weight_compiles_and_is_copied(apply):
    def program(compile):
        model = mlp()
        apply(model[0])
        step = compile(training_step(model, optim.SGD(model.parameters(), 0.1)))
        for _ in range(3):
            yield step(*batch()), model.state_dict()
        x, _ = batch()
        twins = [copy.deepcopy(model), pickle.loads(pickle.dumps(model))]
        tenon.testing.assert_close([twin(x) for twin in twins], [model(x)] * 2)

    assert_as_eager(program, count=1)


def test_a_module_compiles_in_place_once_it_has_its_sizes():
    model, x = nn.Sequential(nn.LazyLinear(2)), tenon.ones(3)
    model.compile()
    with pytest.warns(tenon.CompileWarning, match="lazy"):
        first = model(x)
    tenon.testing.assert_close([model(x), copy.deepcopy(model)(x)], [first] * 2)
