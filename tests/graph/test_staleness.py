"""A compiled function sees every change to what it reads, and is recorded again for no other."""

import argparse
import collections
import copy
import dataclasses
import functools
import gc
import math
import os
import sys
import threading
import types
import weakref

import numpy as np
import pytest

import tenon
from tenon import nn
from tenon.graph import checks, facts
from tenon.nn import functional as F
from tests.graph.twins import as_eager, assert_as_eager, assert_close, mlp, recordings, strict

SCALE = 1


@pytest.fixture(autouse=True)
def _settle_at_once(monkeypatch):
    """So that each change meets the short check first, and then the full one."""
    monkeypatch.setattr(checks, "PASSES_TO_SETTLE", 1)
    monkeypatch.setattr(checks, "MOST_PASSES_TO_SETTLE", 1)


@pytest.fixture(params=["stamps", "no stamps"])
def _with_and_without_stamps(request, monkeypatch):
    monkeypatch.setattr(facts, "HAS_STAMPS", facts.HAS_STAMPS and request.param == "stamps")


@dataclasses.dataclass
class Fields:
    scale: float = 1


@dataclasses.dataclass(slots=True)
class Slots:
    scale: float = 1


class Computed:
    @property
    def scale(self):
        return self._hidden

    @scale.setter
    def scale(self, value):
        self._hidden = value


class Forwarding:
    def __init__(self):
        vars(self)["values"] = {}

    def __getattr__(self, name):
        return self.values[name]

    def __setattr__(self, name, value):
        self.values[name] = value


class AttributeDict(dict):
    __getattr__, __setattr__ = dict.__getitem__, dict.__setitem__


HOLDERS = {
    "dataclass": Fields,
    "slots": Slots,
    "property": Computed,
    "__getattr__": Forwarding,
    "dict with attributes": AttributeDict,
    "SimpleNamespace": types.SimpleNamespace,
    "argparse": argparse.Namespace,
    "config module": lambda: types.ModuleType("config"),
    "class": lambda: type("Config", (), {}),
    "layer": nn.Identity,
    "thread-local": threading.local,
    "function": lambda: lambda: None,
}
READERS = {
    "closure": lambda holder: lambda x, given: x * holder.scale,
    "argument": lambda holder: lambda x, given: x * given.scale,
    "default": lambda holder: lambda x, given, held=holder: x * held.scale,
    "*args": lambda holder: lambda *args: args[0] * args[1].scale,
    "loop variable": lambda holder: lambda x, given: sum(x * each.scale for each in [holder]),
    "getattr": lambda holder: lambda x, given: x * getattr(holder, "scale", 0),
    "getattr by a computed name": lambda holder: lambda x, given: x * getattr(holder, "SCALE".lower()),
    "partial": lambda holder: functools.partial(lambda held, x, given: x * held.scale, holder),
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("kind", HOLDERS)
def test_a_changing_attribute_is_seen_and_a_float_stops_recompiling(kind, reader):
    holder, x = HOLDERS[kind](), tenon.ones(2)
    compiled = strict(READERS[reader](holder))
    for scale in (2, 0.5, 1.5, 2.5, 3.5, 2):
        holder.scale = scale
        assert compiled(x, holder).tolist() == [scale] * 2
    assert recordings(compiled) <= 3


def test_a_changed_global(monkeypatch):
    compiled = strict(lambda x: x * SCALE)
    for scale in (1, 2, 1, 0.5, 0.25, 0.125, 4.0, tenon.tensor(7), tenon.tensor(8)):
        monkeypatch.setitem(globals(), "SCALE", scale)
        assert_close(compiled(tenon.tensor(3)), tenon.tensor(3) * scale)
    assert recordings(compiled) == 5  # Two ints, a float, any float, any such tensor.


@as_eager()
def test_equal_numbers_that_compute_differently(compile):
    f = compile(lambda x, number: (x * number, 1 / (x * number)))
    for number in (1, True, 1.0, 0.0, -0.0, math.inf, math.nan):
        yield f(tenon.tensor([True]), number)


@as_eager(count=3)
def test_nonlocals_and_replaced_functions(compile):
    count, activation = 1, tenon.relu

    def helper(x):
        return activation(x) * count

    f, x = compile(lambda x: helper(x)), tenon.randn(3)
    yield f(x)
    count = 2
    yield f(x)
    activation = tenon.tanh
    yield f(x)


@as_eager(count=2)
def test_a_fresh_lambda_on_each_call(compile):
    f = compile(lambda x, g: g(x))
    for number in (1, 1, 1, 2):
        yield f(tenon.ones(2), lambda x, number=number: x + number)


@as_eager()
def test_nested_containers(compile):
    config = {"a": [{"b": 1}, (2, [3])], "names": {"x"}, "table": np.ones(2), "user": collections.UserDict(k=1)}

    @compile
    def f(x):
        x = x * config["a"][0]["b"] + sum(config["a"][1][1]) + config.get("extra", 0) + ("y" in config["names"])
        return x * tenon.tensor(config["table"]) * config["user"]["k"]

    for change in (
        lambda: None,
        lambda: config["a"][0].update(b=5),
        lambda: config["a"][1][1].append(4),
        lambda: config.update(extra=9),
        lambda: config["names"].add("y"),
        lambda: config["table"].fill(2),
        lambda: config["user"].update(k=3),
    ):
        change()
        yield f(tenon.ones(2))


@as_eager(count=2)
def test_the_order_of_a_dict(compile):
    f, a, b = compile(lambda parts: tenon.cat(list(parts.values()))), tenon.zeros(1), tenon.ones(1)
    yield f({"a": a, "b": b})
    yield f({"b": b, "a": a})


@as_eager(count=1)
def test_unread_parts_of_a_batch_do_not_recompile(compile):
    f = compile(lambda batch: batch["x"] * 2)
    for name in "abc":
        yield f({"x": tenon.randn(2), "file": name})


@as_eager(count=1)
def test_an_operator_compiled_directly_follows_a_list(compile):
    f, parts = compile(tenon.cat), [tenon.zeros(2), tenon.zeros(2)]
    for _ in range(3):
        parts[0] = tenon.randn(2)
        yield f(parts)


@as_eager()
def test_classes_and_inherited_methods(compile):
    offset = 1

    class Base(nn.Module):
        scale, shift = 2, 0

        def forward(self, x):
            return x * self.scale + offset

        def __getitem__(self, key):
            return offset * key

    class Child(Base):
        def forward(self, x):
            return super().forward(x) + self[2] + super().shift

    model, x = Child(), tenon.ones(2)
    f = compile(model)
    yield f(x)
    offset = 5
    yield f(x)
    for scale, owner in enumerate((Base, Child, model), 3):
        owner.scale = scale
        yield f(x)
    Base.shift = 9
    yield f(x)
    Child.forward = lambda self, x: -x
    yield f(x)


@as_eager(count=2)
def test_an_attribute_that_appears(compile):
    options = types.SimpleNamespace(calls=0)
    f = compile(lambda x: x * options.scale if hasattr(options, "scale") else x + getattr(options, "shift", 1))
    for _ in range(3):
        options.calls += 1
        yield f(tenon.ones(2))
    options.scale = 7
    yield f(tenon.ones(2))


@as_eager(count=2)
def test_an_attribute_of_a_tensor(compile):
    f, x = compile(lambda x: x * x.weight), tenon.ones(2)
    for x.weight in (2, 3):
        yield f(x)


@as_eager(count=2)
def test_an_object_behind_a_weak_reference(compile):
    reference = weakref.ref(options := Fields())
    f = compile(lambda x: x * reference().scale)
    for options.scale in (2, 3):
        yield f(tenon.ones(2))


@as_eager(count=1)
def test_a_replaced_generator(compile):
    f = compile(lambda generator: tenon.randn(3, generator=generator))
    for seed in (1, 2, 1):
        yield f(tenon.Generator().manual_seed(seed))


@as_eager()
def test_decorated_helpers(compile):
    scale = 1

    @tenon.no_grad()
    def helper(x):
        return x * scale

    f = compile(helper)
    for scale in (1, 2):
        yield f(tenon.ones(2)), scale


@as_eager(count=2)
def test_eval_after_train_and_back(compile):
    model = mlp(nn.BatchNorm1d(8), nn.Dropout(0.3))
    f = compile(model)
    for mode in (True, False, True, False):
        model.train(mode)
        yield f(tenon.randn(6, 4)), model.state_dict()


@as_eager(count=4)
def test_functions_that_switch_the_mode_themselves(compile):
    model = mlp(nn.BatchNorm1d(8), nn.Dropout(0.3))
    train, evaluate = compile(lambda x: model.train()(x)), compile(lambda x: model.eval()(x))
    for f in (train, evaluate, evaluate, train, train, evaluate, train):
        yield f(tenon.randn(6, 4)), [module.training for module in model.modules()]


def test_an_environment_variable(monkeypatch):
    compiled = strict(lambda x: x * int(os.environ.get("TEST_SCALE", 1)))
    assert compiled(tenon.ones(())).item() == 1
    monkeypatch.setenv("TEST_SCALE", "3")
    assert compiled(tenon.ones(())).item() == 3


@as_eager()
def test_replaced_layers_and_parameters(compile):
    model, x = mlp(), tenon.randn(6, 4)
    f = compile(model)
    for change in (
        lambda: None,
        lambda: model.__setitem__(1, nn.ReLU()),
        lambda: model.__setitem__(0, nn.Linear(4, 8)),
        lambda: setattr(model[2], "weight", nn.Parameter(tenon.randn(3, 8))),
        lambda: setattr(model[2], "bias", None),
        lambda: model.append(nn.Sigmoid()),
        lambda: model.requires_grad_(False),
    ):
        change()
        yield (y := f(x)), y.requires_grad


def write_through_numpy(model):
    array = model.weight.detach().numpy()
    for _ in range(2):
        array += 1
        yield


def write_to_borrowed_memory(model):
    array = np.ones((64, 64), np.float32)
    model.weight.data = tenon.from_numpy(array)
    yield
    array[::2] = 2
    yield


WRITES = {
    "load_state_dict": lambda model: [model.load_state_dict(nn.Linear(64, 64).state_dict())],
    "assigning load_state_dict": lambda model: [model.load_state_dict(nn.Linear(64, 64).state_dict(), assign=True)],
    "data": lambda model: [model.weight.data.mul_(2)],
    "a view of data": lambda model: [model.weight.data[3].zero_()],
    "assigning to data": lambda model: [setattr(model.weight, "data", tenon.randn(64, 64))],
    "state_dict": lambda model: [model.state_dict()["weight"].add_(1)],
    "a brief array": lambda model: [model.weight.detach().numpy().fill(3)],
    "a live array": write_through_numpy,
    "from_numpy": write_to_borrowed_memory,
    "another compiled function": lambda model: [strict(lambda: model.weight.data.neg_())()],
}


@pytest.mark.parametrize("write", WRITES)
def test_a_write_reaches_packed_weights(write):
    model, x = nn.Linear(64, 64), tenon.randn(32, 64)
    compiled = strict(model)
    with tenon.no_grad():
        compiled(x)
        for _ in WRITES[write](model):
            assert_close(compiled(x), model(x))
    assert recordings(compiled) == 1


@as_eager(count=6)
def test_shapes_dtypes_and_strides(compile):
    f, x = compile(lambda x: (x * 2).sum(0)), tenon.randn(4, 4)
    for _ in range(2):
        for given in (x, x[:3], x.double(), x.T, x[:1].expand(4, 4), x[:0]):
            yield f(given)


@as_eager(count=3)
def test_gradient_mode_and_default_dtype(compile):
    f, x = compile(lambda x: (x * 2, tenon.ones(1))), tenon.ones(2, requires_grad=True)
    yield f(x)[0].requires_grad
    with tenon.no_grad():
        yield f(x)[0].requires_grad
    tenon.set_default_dtype(tenon.float64)
    try:
        yield f(x)
    finally:
        tenon.set_default_dtype(tenon.float32)


@as_eager(count=3)
def test_keyword_arguments(compile):
    f = compile(lambda x, *, self=1, **others: x * self + others.get("shift", 0))
    for keywords in ({}, {"self": 2}, {"shift": tenon.ones(2)}, {"shift": tenon.zeros(2)}):
        yield f(x=tenon.ones(2), **keywords)


USES_OF_A_FLOAT = {
    "arithmetic": lambda x, t: (1 - t) * x + x / (t**2 + 1) - (-t),
    "a branch": lambda x, t: x * t if t > 0 else x,
    "max": lambda x, t: x * max(t, 0.0),
    "alpha": lambda x, t: x.clone().add_(x, alpha=t),
    "clamp": lambda x, t: x.clamp(-t, t),
    "comparison": lambda x, t: tenon.where(x > t, x, t),
    "fill": lambda x, t: x.masked_fill(x > 0, t) + tenon.full((3,), t),
    "lerp": lambda x, t: tenon.lerp(x, x * 2, t),
    "softmax": lambda x, t: F.softmax(x / t, 0),
}
USES_OF_ITS_VALUE = {
    "math": lambda x, t: x * math.cos(t),
    "NumPy": lambda x, t: x * float(np.sqrt(t)),
    "int": lambda x, t: x * int(t * 10),
    "tensor": lambda x, t: x * tenon.tensor(t) + tenon.tensor([t, 1, 2]),
    "power": lambda x, t: x.abs() ** t,
    "dropout": lambda x, t: F.dropout(x, t),
    "leaky_relu": lambda x, t: F.leaky_relu(x, t),
    "label smoothing": lambda x, t: F.cross_entropy(x[None], tenon.tensor([1]), label_smoothing=t),
    "returned": lambda x, t: (x + 1, t * 2, f"{t:.2f}"),
}


@pytest.mark.parametrize("use", USES_OF_A_FLOAT | USES_OF_ITS_VALUE)
def test_a_float_argument_that_keeps_changing(use):
    def program(compile):
        f = compile((USES_OF_A_FLOAT | USES_OF_ITS_VALUE)[use])
        for t in (0.1, 0.2, 0.3, 0.4, 0.5):
            yield f(tenon.randn(3), t)

    assert_as_eager(program, count=2 if use in USES_OF_A_FLOAT else None)


def test_a_changing_float_is_a_float_again_after_the_call():
    options = Fields()
    compiled = strict(lambda x: x * options.scale)
    for options.scale in (0.1, 0.2, 0.3):
        compiled(tenon.ones(1))
        assert type(options.scale) is float


@as_eager(count=2)
def test_what_the_standard_library_reads(compile):
    options = Fields(2)
    f = compile(lambda x: x * copy.copy(options).scale + dataclasses.astuple(options)[0])
    for options.scale in (2, 3):
        yield f(tenon.ones(2))


class Scaled(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers, self.table, self.scale = mlp(nn.BatchNorm1d(8)).eval(), collections.OrderedDict(a=1, b=2), 2

    def forward(self, x):
        return self.layers(x) * self.scale * next(iter(self.table.values())) + getattr(self, "shift", 0)


class Negated(nn.Tanh):
    def forward(self, x):
        return -x


def store_from_hot_code(model):
    """CPython specialises a store that has run often, and then skips the dict's own functions."""
    holder = Fields()
    vars(holder)
    for target in [holder] * 100 + [model.options]:
        target.scale = 9


ROUTES = {
    "__dict__[...]": lambda model: vars(model).update(scale=3),
    "a new __dict__": lambda model: setattr(model, "__dict__", vars(model) | {"scale": 3}),
    "object.__setattr__": lambda model: object.__setattr__(model, "shift", 1),
    "a specialised store": store_from_hot_code,
    "an instance's forward": lambda model: vars(model.layers[2]).update(forward=tenon.relu),
    "__class__": lambda model: setattr(model.layers[2], "__class__", Negated),
    "_modules[...]": lambda model: model.layers._modules.update({"2": nn.ReLU()}),
    "popitem": lambda model: model.layers._modules.popitem(),
    "clear": lambda model: model.layers._modules.clear(),
    "move_to_end": lambda model: model.table.move_to_end("a"),
    "a hook": lambda model: model.layers[0].register_forward_hook(lambda module, args, y: y * 2),
    "a like parameter": lambda model: vars(model.layers[0]).update(weight=nn.Parameter(tenon.randn(8, 4))),
    "a like buffer": lambda model: setattr(model.layers[1], "running_mean", tenon.randn(8)),
    "other strides": lambda model: setattr(model.layers[0].weight, "data", tenon.randn(4, 8).T),
    "another shape": lambda model: model.layers[3].bias.requires_grad_(False).resize_(1),
    "two tensors as one": lambda model: setattr(model.layers[1], "bias", model.layers[0].bias),
    "requires_grad": lambda model: model.requires_grad_(False),
    "training": lambda model: vars(model.layers[1]).update(training=True),
}


@pytest.mark.usefixtures("_with_and_without_stamps")
@pytest.mark.parametrize("route", ROUTES)
def test_every_route_to_a_settled_model(route):
    def program(compile):
        model, x = Scaled(), tenon.randn(6, 4)
        model.options = Fields()
        f = compile(lambda x: model(x) * model.options.scale)
        f(x), f(x)
        ROUTES[route](model)
        for _ in range(2):
            yield (y := f(x)), y.requires_grad

    assert_as_eager(program)


@as_eager(count=2)
def test_an_argument_that_is_also_a_settled_tensor(compile):
    total = tenon.ones(2)
    f = compile(lambda x: total.add_(1) * x)
    for x in (tenon.ones(2), tenon.ones(2), total):
        yield f(x)


@as_eager()
def test_a_settled_view_whose_base_gains_a_history(compile):
    view = (base := tenon.ones(4))[:2]
    f = compile(lambda: view * 2)
    yield f().requires_grad, f().requires_grad
    base.mul_(tenon.ones(4, requires_grad=True))
    yield f().requires_grad


def lines_run_by(call):
    """Return how many lines of guards `call` runs."""
    lines = []

    def trace(frame, event, argument):
        lines.append(event)
        return trace

    earlier = sys.gettrace()
    sys.settrace(lambda frame, *_: trace if frame.f_code.co_filename == "<tenon guards>" else None)
    try:
        call()
    finally:
        sys.settrace(earlier)
    return lines.count("line")


@pytest.mark.skipif(not facts.CAN_CHECK, reason="This interpreter always runs the full check")
@pytest.mark.usefixtures("_with_and_without_stamps")
def test_what_keeps_changing_leaves_the_rest_settled():
    counts = []
    for depth in (2, 20):
        model, x = nn.Sequential(*[nn.Identity() for _ in range(depth)]), tenon.ones(2)
        model.calls = 0
        f = strict(lambda x, model=model: model(x) * model.scale + model.shift)
        for step in range(8):
            model.scale, model.shift, model.calls = step / 2, tenon.full((2,), step), step
            assert f(x).tolist() == [1.5 * step] * 2
        model.scale, model.shift, model.calls = 7.0, tenon.full((2,), 7), 9
        counts.append(lines_run_by(functools.partial(f, x)))
    assert 0 < counts[0] == counts[1] < 40


def test_settling_keeps_no_argument_and_no_replaced_model():
    models = [nn.Linear(2, 2)]
    f = strict(lambda x, given: given(models[0](x)))
    x, given = tenon.ones(2), nn.Linear(2, 2)
    references = [weakref.ref(each) for each in (x, given, models[0])]
    for _ in range(3):
        f(x, given)
    x, given, models[0] = tenon.ones(2), nn.Linear(2, 2), nn.Linear(2, 2)
    f(x, given)
    gc.collect()
    assert [reference() for reference in references] == [None] * 3
