"""In-place writes, through views too. Each must differentiate like the same program written without them."""

import pytest

import tenon


@pytest.fixture
def x():
    return tenon.tensor([[1.0, 2.0], [3.0, 4.0]], requires_grad=True)


@pytest.fixture
def w():
    return tenon.tensor([10.0, 20.0], requires_grad=True)


def test_a_write_through_a_view_reaches_the_base(x, w):
    y = x * 1
    y[0].mul_(w)
    y.sum().backward()
    assert (x.grad.tolist(), w.grad.tolist()) == ([[10, 20], [1, 1]], [1, 2])


def test_a_write_through_a_chain_of_views(x, w):
    y = x * 1
    y.view(4).view(2, 2).t()[1:].squeeze(0).copy_(w)
    (y * y).sum().backward()
    assert (x.grad.tolist(), w.grad.tolist()) == ([[2, 0], [6, 0]], [20, 40])


def test_a_write_reaches_views_that_were_cut_before_it(x, w):
    y = x * 1
    column = y[:, 1]
    y[0] = w
    column.sum().backward()
    assert (x.grad.tolist(), w.grad.tolist()) == ([[0, 0], [0, 1]], [0, 1])


def test_a_write_makes_a_plain_base_and_its_views_require_grad(w):
    y = tenon.zeros(2, 2)
    column = y[:, 0]
    y[1] += w
    assert y.requires_grad
    assert not column.is_leaf
    column.sum().backward()
    assert w.grad.tolist() == [1, 0]


def test_a_write_to_a_transposed_base(x, w):
    y = x.t().clone()
    y.t().view(4)[1:3] = w
    (y * tenon.tensor([[1.0, 2.0], [3.0, 4.0]])).sum().backward()
    assert (x.grad.tolist(), w.grad.tolist()) == ([[1, 0], [0, 4]], [3, 2])


def test_a_written_value_is_broadcast_and_cast(x):
    y, scalar = x * 1, tenon.tensor(5.0, dtype=tenon.float64, requires_grad=True)
    y[0] = scalar
    y.sum().backward()
    assert (scalar.grad.item(), scalar.grad.dtype) == (2, tenon.float64)


def test_assignment_by_mask_and_by_indices(x, w):
    y = x * 1
    y[y > 3] = 0
    y[[0, 1], [1, 0]] = w
    (y * y).sum().backward()
    assert (x.grad.tolist(), w.grad.tolist()) == ([[2, 0], [0, 0]], [20, 40])


def test_an_in_place_operator_differentiates_with_the_old_values_twice(w):
    y = w * 1
    y[:1].mul_(w[:1]).mul_(w[1:])  # w0 * w0 * w1
    (slope,) = tenon.autograd.grad(y[0], w, create_graph=True)
    assert slope.tolist() == [400, 100]
    assert tenon.autograd.grad(slope[0], w)[0].tolist() == [40, 20]


def test_data_can_take_a_history_of_its_own(w):
    data = tenon.zeros(2, 2).data
    data[0] += w
    data.sum().backward()
    assert w.grad.tolist() == [1, 1]


def test_a_retained_gradient_is_that_of_the_latest_value(w):
    y = w * 1
    y.retain_grad()
    y.mul_(3).sum().backward()
    assert (y.grad.tolist(), w.grad.tolist()) == ([1, 1], [3, 3])


def test_a_view_goes_on_retaining_its_gradient_after_a_write(w):
    view = (w * 1)[1:]
    view.retain_grad()
    view.mul_(3).sum().backward()
    assert (view.grad.tolist(), w.grad.tolist()) == ([1], [0, 3])


WRITES = {
    "itself": lambda y: y.add_(1),
    "a view": lambda y: y[0].zero_(),
    "a detached alias": lambda y: y.detach().mul_(2),
    "under no_grad": tenon.no_grad(lambda y: y.fill_(0)),
    "out=": lambda y: tenon.add(tenon.ones(2), 1, out=y.detach()),
}


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("saved", ["input", "output"])
def test_overwriting_a_saved_tensor_is_an_error(w, saved, write):
    y = w * 0.1
    result = y.sin() if saved == "input" else y.exp()
    WRITES[write](y if saved == "input" else result)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


def test_overwriting_what_no_gradient_needs_is_fine(w):
    y = w + 1
    result = y * tenon.tensor([2.0, 3.0])
    y.zero_()
    result.add_(1).sum().backward()
    assert w.grad.tolist() == [2, 3]


def test_a_write_through_data_goes_unnoticed(w):
    y = (w * w).sum()
    w.data.fill_(1)
    y.backward()
    assert w.grad.tolist() == [2, 2]


@pytest.mark.parametrize("write", [lambda w: w.add_(1), lambda w: w[0].zero_(), lambda w: w.__setitem__(0, 5)])
def test_a_leaf_is_written_only_under_no_grad(w, write):
    with pytest.raises(RuntimeError, match="leaf"):
        write(w)
    assert w.tolist() == [10, 20]
    with tenon.no_grad():
        write(w)
    assert w.tolist() != [10, 20]
    assert w.is_leaf


@pytest.mark.parametrize("cut", [lambda y: y.split(1)[0], lambda y: y.unbind()[0], tenon.no_grad(lambda y: y[0])])
def test_a_write_that_autograd_does_not_follow_is_refused(w, cut):
    y = w * 1
    with pytest.raises(RuntimeError, match="view"):
        cut(y).mul_(2)
    assert y.tolist() == [10, 20]


@pytest.mark.parametrize("change", [lambda x: x.unsqueeze_(0), lambda x: setattr(x, "data", tenon.zeros(2, 3))])
def test_a_recorded_write_is_refused_through_a_view_whose_base_has_changed(change):
    base = tenon.zeros(2, 3)
    row = base[1]
    change(base)
    with pytest.raises(RuntimeError, match="its base has changed"):
        row.copy_(tenon.ones(3, requires_grad=True))
    assert row.tolist() == [0, 0, 0]


def test_a_view_from_before_its_base_was_transposed_refuses_a_recorded_write():
    base = tenon.ones(2, 2, requires_grad=True) * 1
    row = base[0]
    base.t_()
    with pytest.raises(RuntimeError, match="its base has changed"):
        row.mul_(3)
