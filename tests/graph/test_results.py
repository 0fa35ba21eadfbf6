"""Results and writes alias as they do in an eager call, and are the caller's to keep."""

import collections
import dataclasses

import pytest

import tenon
from tests.graph.twins import as_eager, strict

Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass
class Output:
    logits: tenon.Tensor
    name: str


@dataclasses.dataclass(frozen=True, slots=True)
class FrozenOutput:
    logits: tenon.Tensor


@as_eager(count=1)
def test_results_are_kept_from_the_call_before(compile):
    f = compile(lambda x: (x * 2, tenon.ones(2000), tenon.tensor([1, 2])))
    kept = [f(tenon.randn(2000)) for _ in range(3)]
    for result in kept[0]:
        result.zero_()
    yield kept, f(tenon.ones(2000))


def test_containers_are_made_afresh():
    outside = [1]
    compiled = strict(
        lambda x: [Pair(x + 1, None), {"a": Output(x + 2, "b")}, x.max(0), x.shape, FrozenOutput(-x), outside]
    )
    compiled(tenon.zeros(1))[1]["a"].name = "changed"
    pair, named, largest, shape, frozen, same = compiled(tenon.ones(1))
    assert (pair.first.item(), pair.second, named["a"].logits.item(), named["a"].name) == (2, None, 3, "b")
    assert (largest.values.item(), shape, frozen.logits.item()) == (1, (1,), -1)
    assert same is outside


@as_eager(count=1)
def test_results_that_alias_inputs_or_each_other(compile):
    f = compile(lambda x: (x, x[0], x.detach(), x.clone(), (y := x + 1), y, y.T, y.clone(), x + 1))
    for position in range(9):
        results = f(x := tenon.randn(2, 3))
        results[position].mul_(2)
        yield x, results, results[0] is x, results[4] is results[5], [result.stride() for result in results]


@as_eager(count=1)
def test_writes_to_arguments_and_through_views(compile):
    @compile
    def f(x, y):
        before, row = x.clone(), x[0]
        x.T[1:] += y
        row.mul_(2)
        x[1, ::2] = 7
        x[x < 0] = 0
        tenon.add(y, 1, out=y)
        return before, row.sum()

    base, y = tenon.randn(4, 6), tenon.randn(2)
    for _ in range(2):
        yield f(base[1:3, ::2], y), base, y


@as_eager(count=1)
def test_a_swap(compile):
    @compile
    def swap(a, b):
        kept = a.clone()
        a.copy_(b)
        b.copy_(kept)

    x = tenon.randn(2, 5)
    yield swap(x[0], x[1]), x


@as_eager(count=2)
def test_aliased_arguments(compile):
    f, a, b = compile(lambda a, b: a.add_(1) * b), tenon.randn(3), tenon.randn(3)
    for first, second in ((a, b), (a, a), (b, a), (b, b)):
        yield f(first, second), a, b


@as_eager(count=2)
def test_an_argument_and_its_detached_alias(compile):
    f, a = compile(lambda a, b: a.add_(1) * b), tenon.randn(3)
    yield f(a, a.detach()), f(a, tenon.randn(3)), a


@as_eager(count=1)
def test_interleaved_views_of_one_tensor_do_not_overlap(compile):
    x = tenon.randn(6)
    yield compile(lambda a, b: a.add_(b))(x[::2], x[1::2]), x


@as_eager(count=2)
def test_an_argument_that_is_also_read_from_outside(compile):
    total = tenon.ones(2)
    f = compile(lambda x: total.add_(1) + x)
    for x in (total, tenon.zeros(2), total):
        yield f(x), total


def test_a_result_that_cannot_be_made_again_is_returned_eagerly():
    compiled = tenon.compile(lambda x: lambda: x.add(1))
    with pytest.warns(tenon.CompileWarning, match="returns a function"):
        assert [compiled(tenon.tensor(number))().item() for number in (1, 2)] == [2, 3]
