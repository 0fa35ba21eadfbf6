"""Hooks see and replace gradients, eagerly and compiled; anomalies name their line."""

import pytest

import tenon
from tenon import autograd
from tests.graph.twins import as_eager, strict


def leaf(*values):
    return tenon.tensor(values or [1.0, 2.0], requires_grad=True)


def test_hooks_run_in_order_on_the_summed_gradient():
    x, seen = leaf(), []
    y = x * 3
    y.retain_grad()
    y.register_hook(lambda grad: grad + 1)
    y.register_hook(lambda grad: seen.append(grad.tolist()))
    y.register_hook(lambda grad: grad * 100).remove()
    x.register_hook(lambda grad: -grad)
    x.register_post_accumulate_grad_hook(lambda x: seen.append(x.grad.tolist()))
    loss = (y + y).sum()
    assert autograd.grad(loss, x, retain_graph=True)[0].tolist() == [-9, -9]
    loss.backward()
    assert (seen, y.grad.tolist(), y.retains_grad) == ([[3, 3], [3, 3], [-9, -9]], [3, 3], True)


def test_bad_hooks():
    with pytest.raises(RuntimeError, match="does not require grad"):
        tenon.ones(1).register_hook(print)
    (x := leaf()).register_hook(lambda grad: grad.sum())
    with pytest.raises(RuntimeError, match=r"a hook returned \(\)"):
        x.sum().backward()


@as_eager()
def test_a_compiled_backward_follows_hooks_as_they_come_and_go(compile):
    x = leaf()

    @compile
    def step():
        x.grad = None
        y = x * x
        y.register_hook(lambda grad: grad * 3)
        y.sum().backward()
        return x.grad

    yield step()
    with x.register_hook(lambda grad: grad + 1):
        yield step()
        with x.register_hook(lambda grad: grad * 5):
            yield step()
    yield step()


@as_eager(count=1)
def test_a_leafs_hook_runs_once_when_backward_is_outside(compile):
    (x := leaf()).register_hook(lambda grad: grad * 2)
    compile(lambda: (x * x).sum())().backward()
    yield x.grad


def test_a_hook_inside_a_compiled_forward_falls_back():
    def forward(x):
        (y := x * x).register_hook(lambda grad: seen.append(grad.tolist()))
        return (y * 3).sum()

    seen, compiled = [], tenon.compile(forward)
    with pytest.warns(tenon.CompileWarning):
        compiled(leaf()).backward()
    compiled(leaf()).backward()
    assert seen == [[3, 3]] * 2


def test_a_hook_that_would_miss_part_of_its_gradient_is_refused():
    hidden, _ = strict(lambda x: ((y := x * x), y.sum()))(leaf())
    with pytest.raises(RuntimeError, match="inside the function"):
        hidden.register_hook(print)


def test_next_functions_lead_to_the_leaves():
    x = leaf()
    (inner, _), constant = (x.exp() * 2).grad_fn.next_functions
    assert (constant, inner.next_functions[0][0].variable is x) == ((None, 0), True)


def test_an_anomaly_names_the_forward_line():
    with autograd.detect_anomaly(), pytest.raises(RuntimeError, match=r"SqrtBackward.* nan") as caught:
        (leaf(0.0).sqrt() * 0).sum().backward()
    assert "leaf(0.0).sqrt()" in caught.value.__notes__[0]
    assert not tenon.is_anomaly_enabled()


def test_inference_mode():
    probe = tenon.inference_mode(lambda: (tenon.is_inference_mode_enabled(), (leaf() * 2).requires_grad))
    assert (probe(), tenon.is_inference_mode_enabled(), tenon.is_grad_enabled()) == ((True, False), False, True)
