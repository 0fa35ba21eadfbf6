"""`dynamic=True`: any number of shapes, on a bounded number of kernels and in bounded memory."""

import copy
import gc
import tracemalloc
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import tenon
from tenon import nn
from tenon.codegen import jit
from tenon.graph import general, plans
from tenon.graph.recordings import MOST_RECORDINGS, SHAPES_TO_SUGGEST_DYNAMIC
from tenon.graph.signatures import signature
from tenon.kernels import sharing
from tenon.kernels.memory import empty_pool
from tenon.nn import functional as F
from tests.graph.twins import assert_close, batch, mlp, recordings, snapshot, training_step


def dynamic(function):
    return tenon.compile(function, fullgraph=True, dynamic=True)


def assert_dynamic_as_eager(program):
    """`program` takes a decorator, and yields what it sees."""
    runs = []
    for decorator in (dynamic, lambda function: function):
        tenon.manual_seed(0)
        runs.append([snapshot(seen) for seen in program(decorator)])
    assert runs[1]
    assert_close(*runs)


def as_eager(program):
    def test():
        assert_dynamic_as_eager(program)

    return test


def cnn():
    return nn.Sequential(
        *(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 8, 3, stride=2, padding=1), nn.Tanh(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 3)),
    )


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(20, 16), nn.Embedding(300, 16)
        self.layer = nn.TransformerEncoderLayer(16, 2, 32, dropout=0.0, activation="gelu", batch_first=True)

    def forward(self, tokens):
        return self.layer(self.words(tokens) + self.places(tenon.arange(tokens.shape[1]))).mean(1)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(5, 8)

    def forward(self, x):
        return self.lstm(x)[0]


MODELS = {
    "cnn": (cnn, lambda n: tenon.randn(1 + n % 3, 3, 6 + n % 37, 6 + n % 41)),
    "encoder": (Encoder, lambda n: tenon.randint(0, 20, (1 + n % 3, 1 + n))),
    "lstm": (Recurrent, lambda n: tenon.randn(1 + n % 4, 1 + n, 5)),
}


@pytest.fixture
def compilations(monkeypatch):
    """The kernels that have been turned into machine code, or fetched from the disk's cache."""
    seen, original = [], jit._object_code
    monkeypatch.setattr(jit, "_object_code", lambda *arguments: seen.append(arguments[1]) or original(*arguments))
    return seen


@pytest.fixture
def kept_bytes(monkeypatch):
    """The sizes of the arrays that have been filled ahead."""
    seen, original = [], sharing.new_bytes
    monkeypatch.setattr(sharing, "new_bytes", lambda count: seen.append(count) or original(count))
    return seen


@pytest.mark.parametrize("name", MODELS)
def test_results_and_gradients_over_a_stream_of_sizes(name):
    def program(decorator):
        make, sample = MODELS[name]
        model = make()
        compiled = decorator(model)
        for n in (7, 0, 16, 7, 33):
            model.zero_grad()
            result = compiled(sample(n))
            (result * tenon.randn(result.shape)).mean().backward()
            yield result, [parameter.grad for parameter in model.parameters()], list(model.buffers())
            with tenon.no_grad():
                yield compiled.eval()(sample(n))
            model.train()

    assert_dynamic_as_eager(program)


@as_eager
def test_a_training_step_over_more_batch_sizes_than_there_could_be_recordings(decorator):
    model = mlp(nn.Dropout(0.25))
    optimizer = tenon.optim.AdamW(model.parameters(), lr=0.01)
    step = decorator(training_step(model, optimizer))
    for size in [*range(1, MOST_RECORDINGS + 4), 5, 1]:
        optimizer.param_groups[0]["lr"] *= 0.98
        yield step(*batch(size))
    yield list(model.parameters())


def decoder():
    project, places, out = nn.Linear(16, 48), nn.Embedding(300, 16), nn.Linear(16, 16)

    @tenon.no_grad()
    def decode(x, cache):
        heads = project(x + places.weight[cache[0].shape[2]]).view(1, 1, 3, 2, 8)
        query, key, value = heads.permute(2, 0, 3, 1, 4)
        keys, values = tenon.cat([cache[0], key], 2), tenon.cat([cache[1], value], 2)
        return out(F.scaled_dot_product_attention(query, keys, values).reshape(1, 16)).tanh(), (keys, values)

    return decode, (tenon.randn(1, 16), (tenon.zeros(1, 2, 0, 8), tenon.zeros(1, 2, 0, 8)))


@as_eager
def test_decoding_with_a_growing_cache(decorator):
    decode, state = decoder()
    decode = decorator(decode)
    for _ in range(40):
        yield (state := decode(*state))


@as_eager
def test_decoding_into_a_cache_at_a_position(decorator):
    @decorator
    def attend(cache, x, position):
        cache[position] = x
        return (cache[: position + 1] @ x).softmax(0) @ cache[: position + 1]

    cache = tenon.zeros(40, 4)
    for position in range(40):
        yield attend(cache, tenon.randn(4), position), cache


@pytest.mark.parametrize("name", MODELS)
def test_a_hundred_sizes_compile_a_bounded_number_of_kernels(name, compilations):
    make, sample = MODELS[name]
    compiled = dynamic(make().eval())
    with tenon.no_grad():
        for n in range(100):
            compiled(sample(n))
        first = len(compilations)
        for n in range(100, 120):
            compiled(sample(n))
    assert recordings(compiled) <= 12
    assert first <= 100
    assert len(compilations) == first


def test_a_longer_cache_compiles_nothing(compilations):
    decode, state = decoder()
    decode = dynamic(decode)
    for length in range(120):
        if length == 70:  # Longer than the widest vectors, on any target.
            compilations.clear()
        state = decode(*state)
    assert not compilations


def test_numbers_that_follow_from_a_size_compile_nothing(compilations):
    compiled = dynamic(lambda x: x.var() + x.mean() * len(x) ** -0.5 + (x.argsort() % len(x)).sum())
    for size in range(70, 90):
        if size == 72:
            compilations.clear()
        x = tenon.randn(size)
        result, count = compiled(x), len(compilations)
        assert_close(result, compiled.__wrapped__(x))
        del compilations[count:]
    assert not compilations


def test_weights_are_packed_once_for_all_shapes_and_again_after_a_write(kept_bytes):
    first, second = nn.Linear(64, 64), nn.Linear(64, 64)
    compiled = dynamic(lambda x: second(first(x)) + first(tenon.ones(len(x), 64)))

    def packings(sizes):
        kept_bytes.clear()
        with tenon.no_grad():
            for size in sizes:
                assert_close(compiled(x := tenon.randn(size, 64)), compiled.__wrapped__(x))
        return sum(count >= 64 * 64 * 4 for count in kept_bytes)

    assert packings([*range(2, 30), 2, 3]) == 2
    second.weight.data.mul_(2)
    assert packings([29, 2, 40]) == 1


@as_eager
def test_filters_are_prepared_in_the_way_that_each_size_wants(decorator):
    convolve = decorator(nn.Conv2d(32, 32, 3, padding=1).requires_grad_(False))
    for side in (3, 40, 12, 3, 41):
        yield convolve(tenon.randn(1, 32, side, side) / 4)


def test_memory_stops_growing(monkeypatch):
    monkeypatch.setattr(plans, "MOST_PLANS", 10)
    layer = nn.Linear(256, 256)
    compiled = dynamic(lambda x: layer(layer(x).relu()).sum(0))

    def held_after(sizes):
        with tenon.no_grad():
            for size in sizes:
                compiled(tenon.zeros(1, 256).expand(size, 256))
        empty_pool()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    held_after([300])
    tracemalloc.start()
    try:
        before, after = held_after(range(299, 279, -1)), held_after(range(279, 239, -1))
    finally:
        tracemalloc.stop()
    assert len(compiled._recordings._plans) == 10
    assert after - before < 256 * 256 * 4  # Less than one more copy of the weight.


@pytest.mark.parametrize(("limit", "value"), [("MOST_PLANS", 3), ("MOST_PLANNED_STEPS", 3)])
def test_the_plan_that_was_used_longest_ago_makes_way(limit, value, monkeypatch):
    monkeypatch.setattr(plans, limit, value)
    monkeypatch.setattr(general, "FREE_ATTEMPTS", 0)  # So that each plan is a recording.
    compiled, counts = dynamic(lambda x: x + 1), []
    for size in (1, 2, 3, 1, 4, 1, 3, 2):
        assert compiled(tenon.zeros(size)).tolist() == [1] * size
        counts.append(recordings(compiled))
    assert counts == [1, 2, 3, 3, 4, 4, 4, 5]


@as_eager
def test_every_plan_sees_changed_weights_and_settings(decorator):
    model = mlp(nn.BatchNorm1d(8), nn.LeakyReLU(0.1)).eval()
    compiled, lent = decorator(model), []
    changes = [
        lambda: None,
        lambda: model[0].weight.mul_(2),
        lambda: model[1].running_var.data.add_(1),
        lambda: setattr(model[0].weight, "data", tenon.randn(8, 4)),
        lambda: setattr(model[4], "weight", nn.Parameter(tenon.randn(3, 8))),
        lambda: model.load_state_dict(mlp(nn.BatchNorm1d(8), nn.LeakyReLU()).state_dict()),
        lambda: lent.append(model[0].weight.detach().numpy()),
        lambda: lent[0].fill(0.3),
        lambda: lent.pop().fill(-0.2),
        lambda: setattr(model[2], "negative_slope", 0.7),
        lambda: setattr(model[1], "eps", 0.5),
        model.train,
        model.eval,
    ]
    with tenon.no_grad():
        for number, change in enumerate(changes):
            change()
            yield [compiled(tenon.randn(size, 4)) for size in (2, 3, 4 + number)]


@as_eager
def test_work_ahead_that_differs_only_in_its_sources_is_not_confused(decorator):
    a, b = tenon.randn(6, 6), tenon.randn(6, 6)

    @decorator
    def f(x):
        n = len(x)
        first, second = (a, b) if n % 2 else (b, a)
        return x @ (first - second), x @ (first - first.T), x @ (a * (n + 2.5)), x @ a.roll(n, 0), x + b[n % 6].exp()

    for size in (2, 3, 4, 5, 9, 2):
        yield f(tenon.randn(size, 6))


def test_a_size_that_a_table_cannot_serve_is_refused_each_time():
    compiled = dynamic(Encoder().eval())
    with tenon.no_grad():
        for _ in range(2):
            assert compiled(tenon.zeros(1, 300, dtype=tenon.int64)).shape == (1, 16)
            with pytest.raises(IndexError):
                compiled(tenon.zeros(1, 301, dtype=tenon.int64))


def test_threads_share_the_plans(monkeypatch):
    monkeypatch.setattr(plans, "MOST_PLANS", 5)
    model = mlp().requires_grad_(False)
    inputs = [tenon.randn(2 + n % 12, 4) for n in range(60)]
    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(dynamic(model), inputs)), list(map(model, inputs)))


def test_what_cannot_be_recorded_still_runs_eagerly():
    compiled = tenon.compile(lambda x: x.sum().item(), dynamic=True)
    with pytest.warns(tenon.CompileWarning, match="runs eagerly"):
        assert [compiled(tenon.ones(size)) for size in [1, *range(12)]] == [1, *range(12)]


def test_every_way_to_compile_keeps_the_setting():
    in_place = mlp()
    in_place.compile(dynamic=True)
    decorated = tenon.compile(dynamic=True)(mlp())
    assert all(x._recordings.dynamic for x in (in_place.forward, decorated, copy.deepcopy(decorated)))


@pytest.mark.parametrize(("setting", "count"), [(None, 1), (False, 0), (True, 0)])
def test_many_shapes_earn_one_suggestion(setting, count):
    compiled = tenon.compile(lambda x: x.T, dynamic=setting)
    for size in range(1, SHAPES_TO_SUGGEST_DYNAMIC):
        compiled(tenon.zeros(size, 2))
    with warnings.catch_warnings(record=True, action="always") as caught:
        for size in range(3, 6):
            compiled(tenon.zeros(2, size))
    assert [(x.category, x.filename) for x in caught] == [(tenon.CompileWarning, __file__)] * count
    assert all("dynamic=True" in str(x.message) for x in caught)


def test_dropping_a_dynamic_model_frees_its_plans_at_once():
    compiled, x = dynamic(mlp()), tenon.randn(2, 4)
    compiled(x).sum().backward()
    (entry,) = compiled._recordings._plans.like(signature((x,), {}))
    held = [weakref.ref(thing) for thing in (entry.variant.linked.executable, compiled[0].weight._data)]
    del compiled, entry
    assert [reference() for reference in held] == [None] * 2


def test_explain_shows_the_kernels_of_a_dynamic_function(capsys):
    tenon.explain(dynamic(mlp()), tenon.randn(2, 4))
    assert "tanh" in capsys.readouterr().out
