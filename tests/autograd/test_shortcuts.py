"""The backward pass's shortcuts, rehearsed rules and gradients that are kept without a copy, change nothing."""

import numpy as np
import pytest

import tenon
from tenon.autograd import rehearsal, tape
from tenon.nn import functional as F


@pytest.fixture(autouse=True)
def _rehearse_at_once(monkeypatch):
    monkeypatch.setattr(rehearsal, "_known", {})
    monkeypatch.setattr(rehearsal, "CALLS_BEFORE_TRACING", 0)


def leaf(*shape):
    return tenon.ones(*shape, requires_grad=True)


def address(tensor):
    return tensor._data.ctypes.data


def test_a_rule_is_traced_once_for_each_signature(monkeypatch):
    rules, apply_rule = [], tape.PrimitiveNode.apply_rule
    monkeypatch.setattr(
        tape.PrimitiveNode, "apply_rule", lambda node, *rest: rules.append(node.name()) or apply_rule(node, *rest)
    )
    for size in (2, 2, 3, 2, 3):
        x, y = leaf(size), tenon.full((1,), float(size), requires_grad=True)
        (x * y).backward(tenon.ones(size))
        assert (x.grad.tolist(), y.grad.tolist()) == ([size] * size, [size])
    assert rules == ["MulBackward"] * 2


def test_which_gradients_are_wanted_is_part_of_the_signature():
    x, y = tenon.tensor([2.0], requires_grad=True), tenon.tensor([3.0], requires_grad=True)
    for inputs, wanted in (([x], [3]), ([y], [2]), ([x, y], [3, 2])):
        assert [each.item() for each in tenon.autograd.grad(x * y, inputs)] == wanted


def test_a_changed_saved_value_is_still_refused():
    for is_changed in (False, True):
        y = (x := leaf(2)).exp()
        if is_changed:
            y.detach().add_(1)
            with pytest.raises(RuntimeError, match="modified by an inplace operation"):
                y.sum().backward()
        else:
            y.sum().backward()
            assert x.grad.tolist() == y.tolist()


def test_results_that_share_memory_share_a_version():
    x, y, seed = leaf(2, 3), leaf(6), tenon.ones(2, 3)
    first, second = tenon.autograd.grad(x + y.view(2, 3), [x, y], seed)
    second.mul_(2)
    assert first._storage.version == seed._storage.version == 1


def test_a_constant_gradient_is_new_each_time():
    for _ in range(3):
        (grad,) = tenon.autograd.grad((x := leaf(2)).floor().sum(), x)
        assert grad.tolist() == [0, 0]
        grad.add_(1)


def test_a_sparse_gradient_is_not_rehearsed():
    for row in (0, 1):
        F.embedding(tenon.tensor([row]), table := leaf(2, 1), sparse=True).sum().backward()
        assert table.grad.is_sparse
        assert table.grad.to_dense().tolist() == [[1 - row], [row]]


def test_a_gradient_that_nothing_else_holds_is_not_copied():
    x, addresses = leaf(3), []
    x.register_hook(lambda grad: addresses.append(address(grad)))
    (x * 2).sum().backward()
    assert addresses == [address(x.grad)]


HOLDERS = {
    "itself": lambda grad: grad,
    "an alias": tenon.Tensor.detach,
    "a view": lambda grad: grad[1:],
    "an array": tenon.Tensor.numpy,
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_gradient_that_a_hook_has_kept_is_copied(holder):
    x, kept = leaf(3), []
    x.register_hook(lambda grad: kept.append(HOLDERS[holder](grad)))
    (x * 2).sum().backward()
    x.grad.zero_()
    assert kept[0][-1] == 2


def test_no_grad_shares_memory_with_another_or_with_the_seed():
    array = np.ones(2, np.float32)
    for seed in (tenon.ones(2), None):
        x, y, z = leaf(2), leaf(2), leaf(2)
        (total := x + y).retain_grad()
        (total + z).backward(tenon.from_numpy(array) if seed is None else seed)
        given = array.ctypes.data if seed is None else address(seed)
        assert len({given, *(address(each.grad) for each in (x, y, z, total))}) == 5
    x, y = leaf(2), leaf(2)
    ((x + y) * 2).sum().backward()
    assert address(x.grad) != address(y.grad)


def test_a_broadcast_gradient_is_made_dense():
    (x := leaf(3)).sum().backward()
    x.grad[0] = 5
    assert x.grad.tolist() == [5, 1, 1]
