"""Schedules give PyTorch's rates, resume where they stopped, and leave a compiled step compiled."""

import copy

import pytest

import tenon
from tenon import optim
from tenon.optim import lr_scheduler
from tests.graph.twins import assert_as_eager, batch, mlp, strict, training_step
from tests.optim.schedules import EPOCHS, SCHEDULES, advance, run, start
from tests.optim.test_optimizers import EXPECTED, weight


@pytest.mark.parametrize("name", SCHEDULES)
def test_rates(name):
    assert run(tenon, name) == pytest.approx(EXPECTED[f"schedule {name}"], rel=1e-9)


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_schedule_resumes_from_its_state_dict(name):
    first, resumed = start(tenon, name), start(tenon, name)
    advance(*first, range(4))
    for old, new in zip(first, resumed, strict=True):
        new.load_state_dict(copy.deepcopy(old.state_dict()))
    assert advance(*resumed, range(4, EPOCHS)) == advance(*first, range(4, EPOCHS))


@pytest.mark.parametrize("kind", [optim.AdamW, optim.SGD])
def test_stepping_outside_a_compiled_function_causes_no_recompilation(kind):
    def program(compile):
        model = mlp()
        optimizer = kind(model.parameters())
        scheduler = lr_scheduler.OneCycleLR(optimizer, 0.1, total_steps=8)
        step = compile(training_step(model, optimizer))
        for _ in range(8):
            yield step(*batch())
            scheduler.step()

    assert_as_eager(program, count=1)


def test_stepping_inside_one_is_not_silently_lost():
    scheduler = lr_scheduler.StepLR(optim.SGD([weight()]), 1)
    with pytest.raises(tenon.CompileError, match="schedule"):
        strict(scheduler.step)()


def test_a_tensor_rate_is_written_in_place():
    rate = tenon.tensor(0.5)
    lr_scheduler.ExponentialLR(optim.SGD([weight()], lr=rate), 0.5).step()
    assert rate.item() == 0.25


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda o: lr_scheduler.StepLR([o], 1), TypeError, "expected an Optimizer"),
        (lambda o: lr_scheduler.StepLR(o, 1, last_epoch=3), KeyError, "initial_lr"),
        (lambda o: lr_scheduler.LambdaLR(o, [abs, abs]), ValueError, "each of 1 groups"),
        (lambda o: lr_scheduler.OneCycleLR(o, 0.1), ValueError, "total_steps"),
        (lambda o: lr_scheduler.CyclicLR(o, 0.1, 0.2), ValueError, "no momentum"),
        (lambda o: lr_scheduler.ReduceLROnPlateau(o, "least"), ValueError, "mode must be one of"),
        (lambda o: lr_scheduler.SequentialLR(o, [lr_scheduler.LinearLR(o)], [1]), ValueError, "milestones"),
    ],
)
def test_bad_input(make, error, message):
    with pytest.raises(error, match=message):
        make(optim.Adagrad([weight()]))
