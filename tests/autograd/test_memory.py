"""History is freed promptly, by reference counts alone, however long it is."""

import gc
import subprocess
import sys
import weakref

import numpy as np
import pytest

import tenon
from tenon.autograd import Function

pytestmark = pytest.mark.usefixtures("no_collector")


def watched():
    """Return a tensor, and a function that tells whether its memory still exists."""
    array = np.ones(2, np.float32)
    reference = weakref.ref(array)
    return tenon.from_numpy(array), lambda: reference() is not None


class Product(Function):
    @staticmethod
    def forward(ctx, x, y):
        ctx.result = x * y
        ctx.save_for_backward(x, y, ctx.result)
        return ctx.result

    @staticmethod
    def backward(ctx, grad):
        x, y, _ = ctx.saved_tensors
        return grad * y, grad * x


@pytest.mark.parametrize("multiply", [tenon.mul, Product.apply])
def test_saved_tensors_are_freed_as_backward_passes_them(multiply):
    (early, early_lives), (late, late_lives) = watched(), watched()
    midway = []

    class Probe(Function):
        forward = staticmethod(lambda ctx, x: x + 0)

        @staticmethod
        def backward(ctx, grad):
            midway.extend([early_lives(), late_lives()])
            return grad

    loss = multiply(Probe.apply(multiply(tenon.ones(2, requires_grad=True), early)), late).sum()
    del early, late
    assert late_lives()
    loss.backward()
    assert midway == [True, False]
    assert not early_lives()


def test_retain_graph_keeps_saved_tensors_until_the_output_goes():
    factor, lives = watched()
    loss = (tenon.ones(2, requires_grad=True) * factor).sum()
    del factor
    loss.backward(retain_graph=True)
    assert lives()
    del loss
    assert not lives()


def retaining(y):
    y.retain_grad()
    return y


PROGRAMS = {
    "a saved output": lambda y: y.exp(),
    "an in-place operator": lambda y: y.tanh_().mul_(2),
    "a write through a view": lambda y: y[1:].mul_(y[:1].clone()),
    "a retained gradient": retaining,
    "a function that saves its output": lambda y: Product.apply(y, y),
    "a recorded backward pass": lambda y: tenon.autograd.grad(Product.apply(y, y).exp().sum(), y, create_graph=True)[0],
}


@pytest.mark.parametrize("runs_backward", [False, True])
@pytest.mark.parametrize("program", PROGRAMS)
def test_history_has_no_reference_cycles(program, runs_backward):
    PROGRAMS[program](tenon.ones(2, requires_grad=True) * 1)  # A first call may fill caches.
    x, lives = watched()
    gc.collect()
    result = PROGRAMS[program](x.requires_grad_() * 1)
    if runs_backward:
        result.sum().backward()
    del x, result
    assert not lives()
    assert gc.collect() == 0


CHAIN = """
import gc, weakref, tenon
gc.disable()
x = tenon.ones(1, requires_grad=True)
y = x + 0
first = weakref.ref(y.grad_fn)
for _ in range(100_000):
    y = {step}
if {runs_backward}:
    y.backward()
    assert x.grad.item() == {gradient}
del y
assert first() is None
"""


@pytest.mark.parametrize(
    ("step", "runs_backward", "gradient"),
    [("y + x", True, 100_001), ("y * x", False, None), ("y.view(1)", True, 1)],
)
def test_a_chain_of_100_000_operations_hits_no_recursion_limit(step, runs_backward, gradient):
    # In a process of its own, since a recursive deallocation would not raise but crash.
    program = CHAIN.format(step=step, runs_backward=runs_backward, gradient=gradient)
    subprocess.run([sys.executable, "-c", program], check=True)
