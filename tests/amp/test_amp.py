"""Autocast and `GradScaler` against PyTorch's recorded results, eager and compiled."""

import json
import threading
import warnings
from pathlib import Path

import pytest

import tenon
from tenon import nn
from tenon.core.detours import reasons
from tenon.utils.checkpoint import checkpoint
from tests.amp import scenarios
from tests.amp.scenarios import OPTIMIZERS, SCENARIOS, normal, optimizer_maker, scaled_training, seeded
from tests.graph.twins import recordings, strict

EXPECTED = json.loads(Path(scenarios.__file__).with_name("expected.json").read_text())


def assert_alike(actual, expected):
    """Numbers may differ by a few of float16's roundings."""
    if isinstance(expected, dict):
        assert list(actual) == list(expected)
        for key in expected:
            assert_alike([key, actual[key]], [key, expected[key]])
    elif isinstance(expected, list) and "." in json.dumps(expected):
        for pair in zip(actual, expected, strict=True):
            assert_alike(*pair)
    else:
        assert actual == (pytest.approx(expected, rel=4e-3, abs=2e-3) if type(expected) is float else expected)


@pytest.mark.parametrize("name", SCENARIOS)
def test_as_in_pytorch(name):
    with warnings.catch_warnings(action="ignore"):
        assert_alike(SCENARIOS[name](tenon), EXPECTED[name])


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_compiled_step_skips_as_pytorch_does(name):
    compiled = []

    def decorator(step):
        compiled.append(strict(step))
        return compiled[0]

    trail = scaled_training(tenon, optimizer_maker(tenon, name), decorator)
    assert_alike(trail, EXPECTED["steps_that_overflow_are_skipped"][name])
    assert recordings(compiled[0]) == 1


def test_a_step_that_falls_back_after_the_optimizer_still_skips():
    def decorator(step):
        return tenon.compile(lambda x: (step(x), x.sum().item()))

    with pytest.warns(tenon.CompileWarning, match="item"):
        trail = scaled_training(tenon, optimizer_maker(tenon, "Adam"), decorator)
    assert_alike(trail, EXPECTED["steps_that_overflow_are_skipped"]["Adam"])


def test_an_optimizer_with_python_state_is_skipped_eagerly():
    class Counting(tenon.optim.Adam):
        steps = 0

        def step(self):
            Counting.steps += 1
            super().step()

    with pytest.warns(tenon.CompileWarning):
        trail = scaled_training(tenon, lambda parameters: Counting(parameters, lr=0.1), tenon.compile)
    assert_alike(trail, expected := EXPECTED["steps_that_overflow_are_skipped"]["Adam"])
    assert Counting.steps == len({tuple(weights) for _, weights in expected}) - 1


def test_a_hook_that_reads_a_value_does_not_let_an_overflow_through():
    def with_hook(parameters):
        optimizer = tenon.optim.Adam(parameters, lr=0.1)
        optimizer.register_step_pre_hook(lambda own, *_: own.param_groups[0]["params"][0].grad.tolist() and None)
        return optimizer

    with pytest.warns(tenon.CompileWarning):
        trail = scaled_training(tenon, with_hook, tenon.compile)
    assert_alike(trail, EXPECTED["steps_that_overflow_are_skipped"]["Adam"])


def test_sparse_gradients_are_unscaled():
    table, scaler = nn.Embedding.from_pretrained(tenon.zeros(3, 1), freeze=False, sparse=True), tenon.GradScaler("cpu")
    scaler.scale(table(tenon.tensor([1, 1, 2])).sum()).backward()
    scaler.step(tenon.optim.SGD(table.parameters(), lr=1))
    assert table.weight.flatten().tolist() == [0, -2, -1]


def test_a_compiled_step_follows_the_settings_of_its_scaler():
    x, scaler = tenon.ones(1, requires_grad=True), tenon.GradScaler("cpu", 4.0, growth_interval=1)
    optimizer = tenon.optim.SGD([x], lr=1)

    @strict
    def step():
        optimizer.zero_grad()
        scaler.scale(x.sum()).backward()
        scaler.step(optimizer)
        scaler.update()

    step()
    scaler.set_growth_factor(8.0)
    step()
    assert (scaler.get_scale(), x.item()) == (64, -1)
    scaler.load_state_dict(scaler.state_dict() | {"scale": 2.0})
    step()
    assert (scaler.get_scale(), x.item()) == (16, -2)


def test_a_compiled_function_follows_autocast_outside_it_and_inside():
    x, blocks = normal(tenon, 3, 3), [tenon.autocast("cpu")]
    square = strict(lambda: x @ x)

    @strict
    def inside():
        with blocks[0]:
            return x @ x

    for dtype in (tenon.bfloat16, tenon.float16, tenon.float32, tenon.bfloat16):
        blocks[0] = tenon.autocast("cpu", dtype, enabled=dtype is not tenon.float32)
        with blocks[0]:
            assert square().dtype is dtype
        assert inside().dtype is dtype
        assert square().dtype is tenon.float32
    assert recordings(inside) == 3


@pytest.mark.parametrize("dtype", [tenon.bfloat16, tenon.float16], ids=str)
def test_a_compiled_network_is_all_kernels_and_agrees_with_eager(dtype, capsys):
    stage = nn.Conv2d(2, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2)
    model, x = seeded(tenon, nn.Sequential(*stage, nn.Flatten(), nn.Linear(36, 3))), normal(tenon, 3, 2, 6, 6)

    def gradients():
        with tenon.autocast("cpu", dtype):
            loss = nn.functional.cross_entropy(model(x), tenon.arange(3))
        return tenon.autograd.grad(loss, [model[0].weight, model[1].weight, model[5].bias])

    tenon.testing.assert_close(strict(gradients)(), gradients(), rtol=2e-2, atol=2e-3)
    tenon.explain(gradients)
    assert "NumPy" not in capsys.readouterr().out


def test_autocast_is_for_one_thread_and_leaves_nothing_behind():
    x, seen, before = normal(tenon, 2, 2), [], set(reasons)
    with pytest.raises(tenon.ShapeError, match=r"^matmul: "), tenon.autocast("cpu"):
        (other := threading.Thread(target=lambda: seen.append((x @ x).dtype))).start()
        other.join()
        x @ normal(tenon, 3, 3)
    assert seen == [(x @ x).dtype] == [tenon.float32]
    assert reasons <= before


def test_a_meta_tensor_elsewhere_changes_nothing():
    absent, x = tenon.ones(2, 2, device="meta"), normal(tenon, 2, 2)
    with tenon.autocast("cpu"):
        assert [(x @ x).dtype, (absent @ absent).dtype] == [tenon.bfloat16, tenon.float32]


def test_a_cached_weight_follows_writes_and_sums_its_gradient_in_float32():
    weight, x = tenon.ones(1, 1, requires_grad=True), tenon.ones(1, 1)
    with tenon.autocast("cpu"):
        with tenon.no_grad():
            assert (x @ weight).item() == 1
        total = sum((x @ weight).float() for _ in range(257))
        with tenon.no_grad():
            assert (x @ weight.mul_(2)).item() == 2
    total.backward()
    assert weight.grad.item() == 257  # No bfloat16 is.


def test_a_checkpoint_runs_again_under_the_same_autocast():
    model, x = seeded(tenon, nn.Sequential(nn.Linear(3, 3), nn.Tanh())), normal(tenon, 2, 3)
    with tenon.autocast("cpu"):
        outputs = model(x), checkpoint(model, x)
    plain, again = (tenon.autograd.grad(y.sum(), model[0].weight)[0] for y in outputs)
    assert tenon.equal(plain, again)


def test_what_cannot_take_effect_warns():
    with pytest.warns(UserWarning, match="CUDA is not available"):
        tenon.autocast("cuda")
    with pytest.warns(UserWarning, match="pass device='cpu'"):
        tenon.GradScaler()
    with pytest.warns(UserWarning, match="not bfloat16 or float16"):
        tenon.autocast("cpu", tenon.float64)


@pytest.mark.parametrize("scale", [0.0, float("inf"), float("nan")])
def test_a_scale_must_be_finite_and_not_zero(scale):
    with pytest.raises(ValueError, match="init_scale must be finite and not zero"):
        tenon.GradScaler("cpu", scale)
