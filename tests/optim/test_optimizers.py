"""Optimizers take PyTorch's steps, and keep their groups and state as it does."""

import copy
import json
from pathlib import Path

import pytest

import tenon
from tenon import nn, optim
from tests.graph.twins import assert_as_eager, batch, mlp, strict, training_step
from tests.optim import scenarios
from tests.optim.scenarios import RUNS, STEPS, advance, snapshot, start

EXPECTED = json.loads((Path(__file__).parent / "expected.json").read_text())


def assert_as_recorded(name, parameters, optimizer, tolerance):
    found = snapshot(parameters, optimizer)
    assert found.keys() == EXPECTED[name].keys() or "dampening" in name
    for key, values in EXPECTED[name].items():
        assert found[key] == pytest.approx(values, rel=tolerance, abs=tolerance), key


def weight(*values):
    return nn.Parameter(tenon.tensor(values or [1.0]))


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(tenon.float64, 1e-10), (tenon.float32, 1e-5), (tenon.bfloat16, 0.1)], ids=str
)
@pytest.mark.parametrize("name", RUNS)
def test_steps(name, dtype, tolerance):
    parameters, optimizer = start(tenon, name, dtype)
    advance(parameters, optimizer, range(STEPS))
    assert_as_recorded(name, parameters, optimizer, tolerance)


@pytest.mark.parametrize("name", RUNS)
def test_a_run_resumes_from_its_state_dict(name):
    parameters, optimizer = start(tenon, name, tenon.float64)
    advance(parameters, optimizer, range(3))
    twins = copy.deepcopy(parameters)
    resumed = type(optimizer)([{"params": twins[:2]}, {"params": twins[2:]}])
    resumed.load_state_dict(optimizer.state_dict())
    for run in (parameters, optimizer), (twins, resumed):
        advance(*run, range(3, STEPS))
        assert_as_recorded(name, *run, 1e-10)


@pytest.mark.parametrize("name", RUNS)
def test_later_steps_change_only_the_contents_of_tensors(name):
    def identities():
        return [(id(state), key, id(value)) for state in optimizer.state.values() for key, value in state.items()]

    parameters, optimizer = start(tenon, name, tenon.float32)
    advance(parameters, optimizer, range(2))
    before, kept = identities(), optimizer.state_dict()
    advance(parameters, optimizer, range(2, 4))
    assert identities() == before
    assert all(isinstance(value, tenon.Tensor) for state in kept["state"].values() for value in state.values())


@pytest.mark.parametrize("name", {kind: name for name, (kind, _) in RUNS.items()}.values())
def test_a_step_is_recorded_once_whatever_the_rate(name):
    def program(compile):
        kind, settings = RUNS[name]
        model = mlp()
        optimizer = getattr(optim, kind)(model.parameters(), lr=0.05, **settings)
        step = compile(training_step(model, optimizer))
        for count in range(1, 8):
            optimizer.param_groups[0]["lr"] = 0.05 / count
            yield step(*batch())
        yield model.state_dict(), optimizer.state_dict()["state"]

    assert_as_eager(program, count=1)


@pytest.mark.parametrize("kind", scenarios.COMPLEX)
def test_complex_parameters(kind):
    assert scenarios.complex_run(tenon, kind) == pytest.approx(EXPECTED[f"complex {kind}"], rel=1e-9)


@pytest.mark.parametrize("settings", scenarios.MUON, ids=str)
def test_muon(settings):
    found = scenarios.muon_run(tenon, settings)
    assert found == pytest.approx(EXPECTED[f"Muon {settings}"], abs=0.02)  # PyTorch iterates in bfloat16.
    assert scenarios.muon_run(tenon, settings, strict) == pytest.approx(found, abs=1e-4)


@pytest.mark.parametrize("settings", scenarios.LBFGS, ids=str)
def test_lbfgs(settings):
    assert scenarios.lbfgs_run(tenon, settings) == pytest.approx(EXPECTED[f"LBFGS {settings}"], rel=1e-8)


@pytest.mark.parametrize("lr", [1e-3, 1, 100])
def test_lbfgs_with_a_line_search_finds_a_minimum_at_any_rate(lr):
    *point, _, loss, _ = scenarios.lbfgs_run(tenon, {"lr": lr, "line_search_fn": "strong_wolfe", "max_iter": 200}, 2)
    assert ([abs(value) for value in point], loss) == (pytest.approx([1] * 3, abs=1e-3), pytest.approx(0, abs=1e-6))


@pytest.mark.parametrize("name", scenarios.AVERAGES)
def test_averaged_models(name):
    assert scenarios.average_run(tenon, name) == pytest.approx(EXPECTED[f"average {name}"], abs=1e-5)


def test_step_hooks_run_once_around_a_step_that_calls_super():
    class Twice(optim.SGD):
        def step(self):
            super().step()
            super().step()

    x, seen = weight(0.0), []
    x.grad, optimizer = tenon.ones(1), Twice([x], lr=1.0)
    optimizer.register_step_pre_hook(lambda *_: seen.append(x.item()))
    with optimizer.register_step_post_hook(lambda *_: seen.append(x.item())):
        optimizer.step()
    optimizer.step()
    assert seen == [0, -2, -2]


def test_a_compiled_step_follows_its_hooks():
    def program(compile):
        model = mlp()
        optimizer = optim.SGD(model.parameters(), lr=0.1)
        step = compile(training_step(model, optimizer))
        yield step(*batch())
        with optimizer.register_step_post_hook(lambda *_: model[0].weight.data.mul_(0.5)):
            yield step(*batch()), model.state_dict()
        yield step(*batch()), model.state_dict()

    assert_as_eager(program)


def test_dampening_applies_to_a_velocity_that_has_no_step_count():
    x = weight(0.0)
    optimizer = optim.SGD([x], lr=1.0, momentum=0.5, dampening=0.75)
    optimizer.state[x]["momentum_buffer"] = tenon.tensor([2.0])
    x.grad = tenon.tensor([8.0])
    optimizer.step()
    assert x.tolist() == [-(0.5 * 2 + 0.25 * 8)]


def test_a_closure_runs_with_gradients_and_gives_the_loss():
    x = weight(3.0)

    def closure():
        loss = (x * x).sum()
        loss.backward()
        return loss

    with tenon.no_grad():
        assert optim.SGD([x], lr=tenon.tensor(0.25)).step(closure).item() == 9
    assert (x.tolist(), x.grad.tolist()) == ([1.5], [6])


def test_a_step_is_noticed_by_a_history_that_saved_the_parameter():
    x = weight(3.0)
    loss, x.grad = (x * x).sum(), tenon.ones(1)
    optim.Adam([x]).step()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_zero_grad_can_keep_the_tensors():
    x, unused = weight(), weight()
    grad = x.grad = tenon.ones(1)
    optim.SGD([x, unused]).zero_grad(set_to_none=False)
    assert (x.grad is grad, grad.tolist(), unused.grad) == (True, [0], None)


def test_groups_take_defaults_and_names():
    optimizer = optim.AdamW(nn.Linear(1, 1).named_parameters(), lr=0.5)
    optimizer.add_param_group({"params": weight(), "weight_decay": 0})
    first, second = optimizer.state_dict()["param_groups"]
    assert (first["params"], first["param_names"], first["weight_decay"]) == ([0, 1], ["weight", "bias"], 0.01)
    assert (second["params"], second["lr"], second["weight_decay"]) == ([2], 0.5, 0)
    assert "Parameter Group 1\n    amsgrad: False" in repr(optimizer)


def test_a_subclass_can_write_its_own_step():
    class Sign(optim.Optimizer):
        @tenon.no_grad()
        def step(self):
            for group in self.param_groups:
                for x in group["params"]:
                    self.state[x]["last"] = x.grad.sign()
                    x.sub_(self.state[x]["last"], alpha=group["lr"])

    x = weight(1.0, 1.0)
    x.grad = tenon.tensor([5.0, -0.1])
    Sign([x], {"lr": 0.5}).step()
    assert x.tolist() == [0.5, 1.5]


def test_a_refused_load_changes_nothing():
    optimizer = optim.SGD([weight()], lr=0.5)
    with pytest.raises(ValueError, match=r"groups of \[2\] parameters, but needs \[1\]"):
        optimizer.load_state_dict(optim.SGD([weight(), weight()], lr=0.1).state_dict())
    assert optimizer.param_groups[0]["lr"] == 0.5


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: optim.SGD([]), ValueError, "empty list"),
        (lambda: optim.SGD(weight()), TypeError, "one tensor"),
        (lambda: optim.SGD([1.0]), TypeError, "only tensors"),
        (lambda: optim.SGD([{"params": {weight()}}]), TypeError, "ordered"),
        (lambda: optim.SGD([weight() * 2]), ValueError, "leaf"),
        (lambda: optim.SGD([{"params": (x := weight())}, {"params": x}]), ValueError, "more than once"),
        (lambda: optim.SGD([weight()], lr=-1), ValueError, "SGD: lr must not be negative"),
        (lambda: optim.SGD([weight()], nesterov=True), ValueError, "nesterov"),
        (lambda: optim.Adam([weight()], betas=(0.9, 1.0)), ValueError, "betas"),
        (lambda: optim.AdamW([weight()], eps=-1), ValueError, "AdamW: eps"),
        (lambda: optim.Adafactor([weight(1j)]), NotImplementedError, "complex"),
        (lambda: optim.Adam([weight()], differentiable=True), NotImplementedError, "differentiated"),
        (lambda: optim.Muon([weight()]), ValueError, "must be a matrix"),
        (lambda: optim.Rprop([weight()], etas=(1.1, 1.2)), ValueError, "etas"),
        (lambda: optim.LBFGS([{"params": weight()}, {"params": weight()}]), ValueError, "one group"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
