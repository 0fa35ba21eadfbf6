"""Optimizers take PyTorch's steps, and keep their groups and state as it does."""

import copy
import json
from pathlib import Path

import pytest

import tenon
from tenon import nn, optim
from tests.optim.scenarios import RUNS, STEPS, advance, snapshot, start

EXPECTED = json.loads((Path(__file__).parent / "expected.json").read_text())


def assert_as_recorded(name, parameters, optimizer, tolerance):
    found = snapshot(parameters, optimizer)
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
        (lambda: optim.Adam([weight(1j)]), NotImplementedError, "complex"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
