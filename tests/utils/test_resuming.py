import multiprocessing
import os
import random
import signal
import sys

import numpy as np
import pytest

import tenon
from tenon.utils import TrainingState
from tests.utils.training_run import train


def train_until_killed(path, mode, workers, moment):
    """SIGKILL comes `calls` calls after the start or end of a save, or as that save is about to rename its file."""
    saves, place, calls = moment
    parent = os.getpid()

    def watch(frame, event, function):
        nonlocal saves, calls
        if frame.f_code is TrainingState.save.__code__ and event == ("return" if place == "after" else "call"):
            saves -= 1
        calls -= saves <= 0 and event == "call"
        is_due = event == "c_call" and function is os.replace if place == "rename" else calls <= 0
        if saves <= 0 and is_due and os.getpid() == parent:
            os.kill(parent, signal.SIGKILL)

    sys.setprofile(watch)
    train(path, mode, workers)


@pytest.mark.parametrize("mode", ["eager", "compiled"])
def test_a_run_that_is_killed_again_and_again_ends_on_the_same_bits(tmp_path, mode):
    expected, path, rng = train(tmp_path / "whole", mode, 0), tmp_path / "killed", random.Random(mode)
    for place in ("inside", "after", "rename", "inside"):
        moment = rng.randint(3, 4), place, rng.randint(1, 300)
        arguments = path, mode, rng.randint(0, 2), moment
        process = multiprocessing.get_context("fork").Process(target=train_until_killed, args=arguments)
        process.start()
        process.join()
        assert process.exitcode == -signal.SIGKILL
    assert tenon.load(path)["scheduler"]["last_epoch"] in (1, 2)
    assert train(path, mode, 1) == expected


def test_generators_and_tensors_are_parts_and_values_come_back(tmp_path):
    ours, numpys, pythons, total = tenon.Generator(), np.random.default_rng(0), random.Random(0), tenon.zeros(2)
    state = TrainingState(ours=ours, numpys=numpys, pythons=pythons, total=total, scaler=None)

    def advance():
        return tenon.rand(2, generator=ours).tolist(), numpys.random(), pythons.random(), total.add_(1).tolist()

    assert state.restore(tmp_path / "run", step=0, best=9) == {"step": 0, "best": 9}
    state.save(tmp_path / "run", step=5)
    expected = advance()
    assert state.restore(tmp_path / "run", step=0, best=9) == {"step": 5, "best": 9}
    assert advance() == expected


def test_what_does_not_fit_is_refused(tmp_path):
    with pytest.raises(TypeError, match="step is int"):
        TrainingState(step=3)
    TrainingState(model=tenon.nn.Linear(1, 1)).save(tmp_path / "run")
    with pytest.raises(ValueError, match=r"holds \['model'\], but this state has \['net'\]"):
        TrainingState(net=tenon.nn.Linear(1, 1)).restore(tmp_path / "run")
    tenon.save({"model": 1}, tmp_path / "run")
    with pytest.raises(ValueError, match="not written by TrainingState"):
        TrainingState().restore(tmp_path / "run")
