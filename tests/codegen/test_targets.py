"""`TENON_TARGET`, and code for the instruction sets that this CPU may not run."""

import re

import pytest

from tenon.codegen import jit, runtime
from tenon.codegen.target import EXTENSIONS, TARGETS, current_target, runnable_targets, runnable_with
from tenon.core.dtypes import float32
from tenon.core.spec import Spec
from tenon.prims.cells import LSTM
from tenon.prims.convolution import Convolution, ConvolutionInputGrad, ConvolutionWeightGrad
from tenon.prims.matmul import MatMul
from tenon.prims.pooling import MaxPool, MaxPoolGrad
from tenon.prims.recurrent import Recurrence
from tests.kernels.harness import lower, normal
from tests.kernels.test_loops import CASES
from tests.kernels.test_products import CONVOLUTIONS, window

TRAINING = """
    from tenon import nn
    tenon.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(1, 5, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(45, 3))
    optimizer = tenon.optim.Adam(model.parameters(), lr=0.05)
    images, labels = tenon.randn(21, 1, 8, 8), tenon.arange(21) % 3

    @tenon.compile(fullgraph=True)
    def step():
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    losses = [step().item() for _ in range(60)]
    print(tenon.codegen.target.current_target().name, losses[0], losses[-1])
"""


@pytest.mark.parametrize("name", [target.name for target in runnable_targets()])
def test_each_runnable_target_trains_a_model(name, run_python):
    used, first, last = run_python(TRAINING, TENON_TARGET=name).split()
    assert used == name
    assert float(last) < 0.05 * float(first)


@pytest.mark.parametrize("name", ["avx3", *(name for name in TARGETS if TARGETS[name] not in runnable_targets())])
def test_a_target_that_this_cpu_lacks_is_an_error(name, monkeypatch):
    monkeypatch.setenv("TENON_TARGET", name)
    with pytest.raises(RuntimeError, match=f"TENON_TARGET is '{name}', but this CPU runs only: .*(sse2|neon)"):
        current_target.__wrapped__()


@pytest.mark.parametrize("target", runnable_with(*sum(EXTENSIONS.values(), ())), ids=str)
def test_each_extension_can_be_forced(target, monkeypatch):
    monkeypatch.setenv("TENON_TARGET", str(target))
    assert current_target.__wrapped__() == target


def test_an_extension_of_another_target_is_refused(monkeypatch):
    monkeypatch.setenv("TENON_TARGET", f"{runnable_targets()[-1].name}+avx512vnni")
    with pytest.raises(RuntimeError, match="avx512vnni', but this CPU runs only"):
        current_target.__wrapped__()


def one_call_of_each_family():
    names = ("where", "gathered", "transposed bytes", "sum of columns", "argmax with ties", "cross entropy")
    yield from (CASES[name] for name in (*names, "take rows", "add elements", "random bits", "iota"))
    yield MatMul(), normal(37, 19), normal(19, 71, order=(1, 0))
    for x_shape, weight_shape, geometry, groups in (CONVOLUTIONS["3x3"], CONVOLUTIONS["depthwise"]):
        forward, x, weight = Convolution(geometry, groups), normal(*x_shape), normal(*weight_shape)
        grad = normal(*forward.shape(Spec(x_shape, float32), Spec(weight_shape, float32)).shape)
        yield forward, x, weight
        yield ConvolutionInputGrad(forward, x_shape), grad, weight
        yield ConvolutionWeightGrad(forward, weight_shape), grad, x
    pool, x = MaxPool(window(2), (2, 2)), normal(2, 7, 4, 4)
    yield pool, x
    yield MaxPoolGrad(pool, x.shape), *pool.reference(x)
    yield Recurrence(LSTM), normal(2, 3, 20), normal(3, 5), normal(3, 5), normal(20, 5)


@pytest.mark.parametrize(("name", "multiply_add"), [("neon", r"fmla\tv"), ("avx512", r"vfmadd\w+ps\t.*zmm")])
def test_every_family_generates_code_for_other_cpus(name, multiply_add):
    target = TARGETS[name]
    programs = [lower(primitive, arrays, target, True)[0] for primitive, *arrays in one_call_of_each_family()]
    sources = {step.action for program in programs for step in program.steps}
    sources |= {runtime.leader_source(target), runtime.worker_source(target)}
    listings = [jit.assembly(source, target) for source in sources]
    assert all("entry:" in listing for listing in listings)
    assert any(re.search(multiply_add, listing) for listing in listings)
