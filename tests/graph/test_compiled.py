"""A compiled function or module stands in for the original, can be shared by threads, and holds on to nothing."""

import copy
import gc
import inspect
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import tenon
from tenon import nn
from tests.graph.twins import as_eager, assert_close, batch, mlp, recordings, strict, training_step


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


def test_a_decorated_function_keeps_its_name_and_signature():
    @tenon.compile(fullgraph=True)
    def double(x, scale=2):
        """Twice."""
        return x * scale

    assert (double.__name__, double.__doc__, str(inspect.signature(double))) == ("double", "Twice.", "(x, scale=2)")
    assert double(tenon.ones(())).item() == 2


@as_eager(count=2)
def test_methods_serve_every_instance(compile):
    class Scaled(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = nn.Parameter(tenon.randn(2))

        @compile
        def forward(self, x):
            return x * self.weight

        def other(self, x):
            return x + self.weight

    for _ in range(3):
        yield Scaled()(tenon.ones(2))
    yield compile(Scaled().other)(tenon.ones(2))


def test_a_compiled_module_has_the_methods_of_the_original():
    model = mlp(nn.Dropout())
    compiled = strict(model)
    assert isinstance(compiled, nn.Sequential)
    assert compiled.eval() is compiled and not model[1].training
    assert compiled.train().to("cpu").requires_grad_() is compiled and compiled.training
    assert list(map(id, compiled.parameters())) == list(map(id, model.parameters()))
    assert list(compiled.state_dict()) == list(model.state_dict())
    assert (len(compiled), compiled[0], list(compiled)) == (4, model[0], list(model))
    compiled.load_state_dict(mlp(nn.Dropout()).state_dict())
    assert_close(compiled.eval().forward(x := tenon.randn(2, 4)), model(x))
    assert recordings(compiled) == 1
    assert strict(nn.ReLU())


@as_eager()
def test_a_compiled_module_as_a_child(compile):
    inner = nn.Sequential(nn.Linear(4, 4), nn.Dropout())
    model = nn.Sequential(compile(inner), mlp())
    step = training_step(model, tenon.optim.SGD(model.parameters(), 0.1))
    outer = compile(step)
    for mode in (True, False):
        model.train(mode)
        yield step(*batch()), outer(*batch()), outer(*batch()), inner.training, model.state_dict()


@as_eager(count=2)
def test_a_step_around_a_compiled_module(compile):
    model = compile(mlp(nn.Dropout()))
    optimizer = tenon.optim.SGD(model.parameters(), 0.1)

    @compile
    def step(x):
        model.zero_grad()
        model(x).sum().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()

    for mode in (True, True, False):
        model.train(mode)
        yield step(tenon.randn(2, 4)), model.state_dict()


@as_eager(count=2)
def test_nested_functions_are_one_recording(compile):
    scale = 1
    inner = compile(lambda x: x * scale)
    outer = compile(compile(lambda x: inner(x) + 1))
    for scale in (1, 2):
        yield outer(tenon.ones(2)), scale


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_is_compiled_and_independent(duplicate):
    compiled, x = strict(mlp()), tenon.randn(2, 4)
    before, twin = compiled(x), duplicate(compiled)
    compiled[0].weight.data.zero_()
    assert_close(twin(x), before)
    assert recordings(twin) == 1


def test_threads_share_one_compiled_model():
    model = nn.Sequential(nn.Linear(64, 256), nn.ReLU(), nn.Linear(256, 64))
    compiled, inputs = strict(model), [tenon.randn(64, 64) for _ in range(60)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(tenon.no_grad()(lambda x: compiled(x)), inputs))
    assert_close(results, [model(x) for x in inputs])
    assert recordings(compiled) == 1


@pytest.mark.parametrize("is_training", [False, True])
def test_the_first_arguments_are_not_kept(no_collector, is_training):
    model, (x, labels) = mlp(), batch()
    step = training_step(model, tenon.optim.Adam(model.parameters()))
    compiled = strict(step if is_training else lambda x, labels: model(x))
    memory = weakref.ref(x._data)
    compiled(x, labels)
    del x
    assert memory() is None


def test_dropping_a_compiled_model_frees_it_and_its_code(no_collector):
    compiled = strict(mlp())
    compiled(tenon.randn(2, 4)).sum().backward()
    variant = compiled._recordings._entries[0].variant
    held = [weakref.ref(thing) for thing in (variant.linked.executable, compiled.__wrapped__, compiled[0].weight)]
    del compiled, variant
    assert [reference() for reference in held] == [None] * 3


def test_asking_a_changing_float_for_what_it_lacks_does_not_fix_it():
    scaled = strict(lambda x, scale: x * getattr(scale, "tensor", scale))
    assert [scaled(tenon.ones(()), scale).item() for scale in (1.0, 2.0, 3.0, 4.0)] == [1, 2, 3, 4]
    assert recordings(scaled) == 2
