"""One recording of a dynamic function serves every size for which its Python would do the same."""

import collections
import math
import warnings

import pytest

import tenon
from tenon import nn
from tenon.graph import general, lowerings
from tenon.graph import recordings as recordings_module
from tenon.nn import functional as F
from tests.graph.test_dynamic import MODELS, decoder, dynamic
from tests.graph.twins import assert_close, batch, mlp, recordings, training_step

SIZES = [9, 5, 7, 12, 6, 11, 10, 8]


def assert_as_eager(function, arguments, sizes=SIZES):
    """Return how many recordings the `sizes` took."""
    compiled = dynamic(function)
    for size in sizes:
        values = arguments(size)
        assert_close(compiled(*values), function(*values))
    return recordings(compiled)


def matrix(size):
    return (tenon.randn(size, 4),)


@pytest.fixture
def lowered(monkeypatch):
    """The sizes at which a general recording has been lowered."""
    seen, original = [], lowerings._Lowering
    monkeypatch.setattr(lowerings, "_Lowering", lambda *arguments: seen.append(arguments[1]) or original(*arguments))
    return seen


GENERAL = {
    "mean": lambda x: x.mean(0) + x.var(0),
    "scale": lambda x: x * x.shape[0] ** -0.5 / x.size(0) + x.numel(),
    "view": lambda x: x.view(x.shape[0], 2, -1).transpose(0, 1).reshape(-1),
    "slices": lambda x: (x[1:] - x[:-1], x[: x.shape[0] // 2], x[-1], x[x.shape[0] - 2]),
    "a window": lambda x: x[-20:] + x[:20],
    "factories": lambda x: tenon.arange(x.shape[0])[:, None] * x + tenon.ones(x.shape[0], 1),
    "a causal mask": lambda x: (x @ x.T).masked_fill(tenon.ones(x.shape[0], x.shape[0]).triu(1) > 0, 0),
    "a size as a value": lambda x: tenon.full((2,), x.shape[0]),
    "rounding": lambda x: F.pad(x, (0, 0, 0, math.ceil(x.shape[0] / 2))),
    "isinstance": lambda x: x * 2 if isinstance(x.shape[0], int) else x,
    "a step in NumPy": lambda x: x.sort(0).values.cumsum(0),
}


@pytest.mark.parametrize("name", GENERAL)
def test_two_recordings_serve_every_size(name):
    assert assert_as_eager(GENERAL[name], matrix) == 2


def test_each_side_of_a_branch_is_recorded_once():
    assert assert_as_eager(lambda x: x.sin() if x.shape[0] % 2 else x.cos() if x.shape[0] > 8 else -x, matrix) == 4


Shape = collections.namedtuple("Shape", "rows")
TIED = {
    "len": lambda x: x / len(x),
    "a loop": lambda x: sum(x[row] * row for row in range(x.shape[0])),
    "a set": lambda x: x * 2 if x.shape[0] in {7, 11} else x,
    "a dict": lambda x: x * {6: 3, 10: 4}.get(x.shape[0], 1),
    "a list": lambda x: x * list(range(20, 40))[x.shape[0]],
    "data": lambda x: tenon.tensor([x.shape[0], 1]),
    "text": lambda x: x * len(f"{x.shape[0]}"),
    "sqrt": lambda x: x / math.sqrt(x.shape[0]),
    "the exact type": lambda x: x * 2 if type(x.shape[0]) is int else x * 3,
    "a returned size": lambda x: (x + 1, x.shape, x.shape[0] + 1, slice(x.shape[0]), {x.shape[0]: Shape(x.shape[0])}),
}


@pytest.mark.parametrize("name", TIED)
def test_code_that_needs_the_number_itself_is_recorded_for_each(name):
    assert assert_as_eager(TIED[name], matrix) == len(SIZES)


def test_attempts_that_serve_no_other_size_stop(monkeypatch):
    attempts, original = [], recordings_module.Recordings._record_again
    monkeypatch.setattr(recordings_module.Recordings, "_record_again", lambda *a: attempts.append(a) or original(*a))
    assert_as_eager(TIED["len"], matrix)
    assert len(attempts) == general.FREE_ATTEMPTS


def test_python_with_an_effect_still_runs_once_and_sees_true_ints():
    seen = []
    compiled = tenon.compile(lambda x: seen.append(x.shape[0]) or x if x.shape[0] > 7 else x + 1, dynamic=True)
    with warnings.catch_warnings(action="ignore", category=tenon.CompileWarning):
        for size in (2, 3, 4, 8, 5, 9):
            compiled(tenon.zeros(size))
    assert [(type(size), size) for size in seen] == [(int, 8), (int, 9)]


def test_sizes_that_were_equal_may_part():
    def arguments(size):
        return tenon.randn(size, 4), tenon.randn(min(size, 9), 4)

    assert assert_as_eager(lambda a, b: a @ b.T, arguments, [5, 6, 7, 10, 11, 8, 12]) == 3


def test_sizes_of_one_and_zero_broadcast_and_vanish():
    def arguments(size):
        return tenon.randn(size, 1, 4), tenon.randn(size + 1, 4)

    assert_as_eager(lambda a, b: ((a + b).squeeze(), a.sum(0), b.std(0, correction=0)), arguments, [5, 3, 1, 0, 2, 1])


def test_strides_vary_too():
    whole = tenon.randn(30, 30)
    views = [whole[:5, :5], whole[:6, :7], whole[:7, :4], whole[::2, :6], whole[:5, :6].T, whole[:1, :8].expand(3, 8)]
    assert_as_eager(lambda x: x.reshape(-1) * x.is_contiguous() + x.stride(0), lambda n: [views[n]], range(len(views)))


def test_tensors_in_containers_and_ints_vary():
    def attend(cache, position):
        return [cache["keys"][: position + 1].sum(0) + layer.rows.mean(0) for layer in cache["layers"]]

    def arguments(size):
        return {"keys": tenon.randn(20, 4), "layers": [Shape(tenon.randn(size + n, 4)) for n in range(6)]}, size

    assert assert_as_eager(attend, arguments) == 2


def test_an_argument_may_be_written_returned_or_passed_twice():
    compiled = dynamic(lambda x, y: x.add_(y.sum(0) * (x is y)))
    for size, is_same in zip(SIZES, [True] * 4 + [False] * 4, strict=True):
        x = tenon.ones(size, 4)
        assert compiled(x, x if is_same else x.clone()) is x
        assert x.tolist() == [[1 + size * is_same] * 4] * size
    assert recordings(compiled) == 3


def test_an_argument_that_is_also_a_global():
    tables = [tenon.randn(size, 4) for size in SIZES]
    assert_as_eager(lambda x: x * 2 if x is tables[2] else x + tables[1].sum(), lambda n: [tables[n]], range(5))


def test_errors_name_the_sizes_of_their_own_call():
    compiled, weight = dynamic(lambda x, index: x[index] @ weight), tenon.randn(4, 2)
    for size in SIZES:
        compiled(tenon.randn(size, 4), tenon.tensor([size - 1, 0]))
    with pytest.raises(IndexError, match="size 13"):
        compiled(tenon.randn(13, 4), tenon.tensor([13, 0]))
    with pytest.raises(RuntimeError, match=r"\(2, 5\)"):
        compiled(tenon.randn(14, 5), tenon.tensor([13, 0]))
    assert recordings(compiled) == 2


def test_an_impossible_size_is_refused():
    compiled = dynamic(lambda x: x.exp())
    for size in SIZES:
        compiled(tenon.zeros(1, 1).expand(size, size))
    with pytest.raises(MemoryError):
        compiled(tenon.zeros(1, 1).expand(1 << 25, 1 << 25))


@pytest.mark.parametrize("name", MODELS)
def test_the_bits_do_not_depend_on_the_sizes_that_came_before(name):
    make, sample = MODELS[name]
    model = make().eval()
    compiled = dynamic(model)

    def results(function, x):
        y = function(x)
        return [each.tolist() for each in (y, *tenon.autograd.grad(y.square().sum(), model.parameters()))]

    for n in (13, 16, 19, 22, 25, 3):
        x = sample(n)
        assert results(compiled, x) == results(dynamic(model), x)
    assert recordings(compiled) < 6 or name == "lstm"


def test_a_backward_pass_from_outside_is_not_lowered_for_each_size(lowered):
    model = mlp()
    compiled = dynamic(model)
    for size in range(40, 60):
        x = tenon.randn(size, 4, requires_grad=True)
        assert_close(*(tenon.autograd.grad(f(x).sum(), [x, *model.parameters()]) for f in (compiled, model)))
    assert recordings(compiled) == 2
    assert len(lowered) <= 4


def test_a_gradient_with_gaps_reaches_a_general_recording():
    compiled = dynamic(tenon.tanh)
    for size in SIZES:
        x, seed = tenon.randn(size, 4, requires_grad=True), tenon.randn(size, 9)[:, :8:2]
        assert_close(*(tenon.autograd.grad(f(x), x, seed) for f in (compiled, tenon.tanh)))


def test_odd_and_even_images_share_their_kernels(lowered):
    model = nn.Sequential(nn.Conv2d(3, 4, 3, 2, 1), nn.Conv2d(4, 4, 5, 2, 2)).requires_grad_(False)
    assert assert_as_eager(model, lambda n: [tenon.randn(1, 3, 40 + n % 4, 40 + n // 4)], [6, 0, *range(16)]) == 2
    assert len(lowered) == 1


def test_a_refused_step_leaves_the_gradients_at_every_size():
    model = nn.Sequential(nn.Linear(80, 80), nn.Tanh())

    @dynamic
    def step(x, index):
        model.zero_grad()
        model(x).sum().backward()
        return model[0].weight.grad[index].sum()

    for size in SIZES:
        step(tenon.randn(size, 80), tenon.tensor([3]))
    before = model[0].weight.grad.tolist()
    with pytest.raises(IndexError):
        step(tenon.randn(13, 80), tenon.tensor([80]))
    assert model[0].weight.grad.tolist() == before


def test_a_training_step_is_recorded_for_few_batch_sizes():
    model = mlp(nn.BatchNorm1d(8), nn.Dropout(0.25))
    step = dynamic(training_step(model, tenon.optim.AdamW(model.parameters())))
    for size in range(40, 60):
        step(*batch(size))
    assert recordings(step) <= 3


def test_decoding_with_a_growing_cache_is_recorded_a_few_times(lowered):
    decode, state = decoder()
    decode = dynamic(decode)
    for _ in range(120):
        state = decode(*state)
    assert recordings(decode) <= 5
    assert len(lowered) <= 10
