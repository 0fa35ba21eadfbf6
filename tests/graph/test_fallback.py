"""What cannot be recorded runs eagerly, exactly once, with one warning. Bad input fails as it does eagerly."""

import functools
import itertools
import random
import time
import types
import warnings

import numpy as np
import pytest

import tenon
from tenon import nn
from tenon.graph.recordings import MOST_RECORDINGS
from tenon.nn import functional as F
from tests.graph.twins import assert_close, batch, mlp, recordings, snapshot, strict, training_step


def new_state():
    tenon.manual_seed(0)
    random.seed(0)
    np.random.seed(0)
    return types.SimpleNamespace(
        history=[], count=0, numbers=itertools.count(), rng=np.random.default_rng(0), outside=tenon.ones(3)
    )


def assigns_attribute(y, state):
    state.last = y


def counts(y, state):
    state.count += 1


def assigns_data(y, state):
    state.outside.data = y


# Each body is one line, which the warning must name.
OBSTACLES = {
    "item": lambda y, state: y.sum().item(),
    "if": lambda y, state: 1 if y.sum() > 0 else 2,
    "tolist": lambda y, state: y.tolist(),
    "numpy": lambda y, state: float(y.numpy().sum()),
    "mask": lambda y, state: y[y > 2],
    "printing a tensor": lambda y, state: print(y),
    "printing text": lambda y, state: print("step"),
    "append": lambda y, state: state.history.append(1),
    "an escaping tensor": lambda y, state: state.history.append(y),
    "a new attribute": assigns_attribute,
    "a counter": counts,
    "assigning to data": assigns_data,
    "np.random": lambda y, state: np.random.rand(),
    "a NumPy generator": lambda y, state: state.rng.normal(),
    "random": lambda y, state: random.random(),
    "time": lambda y, state: time.time() > 0,
    "next": lambda y, state: next(state.numbers),
}


def around(obstacle, state):
    def function(x):
        x.add_(1)
        seen = obstacle(y := x * 2 + tenon.rand(3), state)
        x.mul_(2)
        return y + x, seen

    return function


def line_of(obstacle):
    return f"{__file__}:{obstacle.__code__.co_firstlineno + (obstacle.__name__ != '<lambda>')}"


@pytest.mark.parametrize("name", OBSTACLES)
def test_the_call_is_eager_with_one_warning_that_names_the_line(name, capsys):
    def run(compile):
        state, x = new_state(), tenon.zeros(3)
        function = compile(around(OBSTACLES[name], state))
        results = [function(x) for _ in range(12)]
        return results, x, state.history, state.count, state.outside, vars(state).get("last"), capsys.readouterr().out

    expected = run(lambda function: function)
    with pytest.warns(tenon.CompileWarning) as caught:
        assert_close(run(tenon.compile), expected)
    (warning,) = caught
    assert str(warning.message).endswith(line_of(OBSTACLES[name]))
    assert warning.filename == __file__


@pytest.mark.parametrize("name", OBSTACLES)
def test_fullgraph_raises_and_writes_to_no_tensor(name):
    x = tenon.zeros(3)
    with pytest.raises(tenon.CompileError, match="as one graph") as caught:
        strict(around(OBSTACLES[name], new_state()))(x)
    assert str(caught.value).endswith(line_of(OBSTACLES[name]))
    assert (x + 1).tolist() == [1, 1, 1]


def test_fullgraph_raises_though_the_function_catches_errors():
    def function(x):
        try:
            return x.item()
        except RuntimeError:
            return 0

    with pytest.raises(tenon.CompileError, match="item"):
        strict(function)(tenon.ones(()))


def test_a_nonlocal_counter():
    count = 0

    @tenon.compile
    def function(x):
        nonlocal count
        count += 1
        return x * count

    with pytest.warns(tenon.CompileWarning, match=r"\(count\)"):
        assert [function(tenon.ones(())).item() for _ in range(3)] == [1, 2, 3]


def test_a_running_total_stays_a_float():
    state = types.SimpleNamespace(total=0.0, history=[])

    @tenon.compile
    def function(x):
        state.total += 0.5
        state.history.append(state.total)
        return x.item()

    with pytest.warns(tenon.CompileWarning):
        for _ in range(4):
            function(tenon.ones(()))
    assert [(type(total), total) for total in state.history] == [(float, total) for total in (0.5, 1, 1.5, 2)]


def test_item_in_the_middle_of_a_training_step():
    def run(compile):
        tenon.manual_seed(0)
        model, losses = mlp(nn.BatchNorm1d(8), nn.Dropout()), []
        optimizer = tenon.optim.SGD(model.parameters(), 0.1, momentum=0.9)

        @compile
        def step(x, labels):
            optimizer.zero_grad()
            loss = F.cross_entropy(model(x), labels)
            losses.append(loss.item())
            loss.backward()
            optimizer.step()

        for _ in range(3):
            step(*batch())
        return losses, model.state_dict()

    with pytest.warns(tenon.CompileWarning):
        assert_close(run(tenon.compile), run(lambda function: function))


def test_a_logging_branch_leaves_the_other_compiled(capsys):
    compiled = tenon.compile(lambda x, is_logged: (is_logged and print("log"), x + 1)[1])
    with pytest.warns(tenon.CompileWarning):
        for is_logged in [True] * 20 + [False, True, False]:
            assert compiled(tenon.ones(()), is_logged).item() == 2
    assert capsys.readouterr().out == "log\n" * 21
    assert recordings(compiled) == 1


def test_a_function_that_fills_a_cache_compiles_on_its_second_call():
    table = functools.cache(lambda size: tenon.arange(size))
    compiled = tenon.compile(lambda x: x + table(len(x)))
    with pytest.warns(tenon.CompileWarning, match="escapes"):
        assert [compiled(tenon.ones(2)).tolist() for _ in range(3)] == [[1, 2]] * 3
    assert recordings(compiled) == 1


def test_a_numpy_argument_is_not_frozen_into_the_graph():
    compiled = tenon.compile(lambda array: tenon.from_numpy(array) * 2)
    with pytest.warns(tenon.CompileWarning, match="NumPy array array"):
        assert [compiled(np.full(1, number)).item() for number in (1, 2)] == [2, 4]


def test_recording_stops_when_a_value_never_settles():
    compiled, strictly = tenon.compile(lambda x, count: x), strict(lambda x, count: x)
    for count in range(MOST_RECORDINGS):
        compiled(None, count), strictly(None, count)
    with pytest.warns(tenon.CompileWarning, match="have changed"):
        assert compiled(7, -1) == 7
    with pytest.raises(tenon.CompileError, match="have changed"):
        strictly(None, -1)


@pytest.mark.parametrize("is_recorded_first", [False, True])
def test_a_write_to_overlapping_arguments(is_recorded_first):
    compiled = tenon.compile(lambda a, b: a.add_(1).sum() + b.sum())
    if is_recorded_first:
        compiled(tenon.zeros(3), tenon.zeros(3))
    x = tenon.zeros(4)
    with pytest.warns(tenon.CompileWarning, match="overlaps"):
        assert compiled(x[:3], x[1:]).item() == 5
    assert x.tolist() == [1, 1, 1, 0]


def test_an_exception_keeps_the_effects_before_it():
    @strict
    def function(x, fails):
        x.add_(1)
        if fails:
            raise KeyError("mine")
        return x.add_(10)

    x = tenon.zeros(())
    for _ in range(2):
        with pytest.raises(KeyError, match="mine"):
            function(x, True)
    assert function(x, False).item() == 13
    assert tenon.is_grad_enabled()


TABLE = tenon.ones(5, 2)
BAD_INPUT = {
    "broadcast": (lambda x: x + TABLE, tenon.ones(2), tenon.ones(3)),
    "linear": (lambda x: F.linear(x, TABLE), tenon.ones(1, 2), tenon.ones(1, 3)),
    "dtype": (lambda x: TABLE @ x, tenon.ones(2), tenon.ones(2).double()),
    "axis": (lambda x: x.sum(1), tenon.ones(2, 2), tenon.ones(2)),
    "subscript": (lambda x: x[2], tenon.ones(3), tenon.ones(2)),
    "embedding": (lambda x: F.embedding(x, TABLE), tenon.tensor([4]), tenon.tensor([5])),
    "negative embedding": (lambda x: F.embedding(x, TABLE), tenon.tensor([4]), tenon.tensor([-1])),
    "label": (lambda x: F.cross_entropy(TABLE, x), tenon.ones(5).long(), tenon.full((5,), 2)),
    "gather": (lambda x: TABLE.gather(1, x), tenon.tensor([[1]]), tenon.tensor([[1 << 40]])),
    "index": (lambda x: TABLE[x], tenon.tensor([-5]), tenon.tensor([-6])),
    "unused index": (lambda x: (TABLE[x], 1)[1], tenon.tensor([-5]), tenon.tensor([-6])),
    "unused index_put": (lambda x: (TABLE.index_put((x,), TABLE[0]), 1)[1], tenon.tensor([-5]), tenon.tensor([-6])),
    "unused gather": (lambda x: (x.gather(0, x), 1)[1], tenon.tensor([0]), tenon.tensor([1])),
    "unused scatter": (lambda x: (x.scatter(0, x, 1), 1)[1], tenon.tensor([0]), tenon.tensor([1])),
    "division": (lambda x: 7 // x, tenon.tensor([2]), tenon.tensor([0])),
    "read-only": (lambda x: x.add_(1), tenon.zeros(1).double(), tenon.from_numpy(np.frombuffer(bytes(8)))),
    "a leaf written": (lambda x: x.add_(1), tenon.zeros(1), tenon.zeros(1, requires_grad=True)),
}


@pytest.mark.parametrize("is_recorded_first", [False, True])
@pytest.mark.parametrize("name", BAD_INPUT)
def test_bad_input_raises_what_it_does_eagerly(name, is_recorded_first):
    function, good, bad = BAD_INPUT[name]
    compiled = strict(function)
    if is_recorded_first:
        compiled(good.clone())
    with pytest.raises(tenon.TenonError) as expected:
        function(bad)
    with pytest.raises(tenon.TenonError) as caught:
        compiled(bad)
    assert (caught.type, str(caught.value)) == (expected.type, str(expected.value))
    assert_close(compiled(good.clone()), function(good.clone()))


def test_a_bad_index_before_a_fallback_stops_the_writes_after_it():
    written = tenon.zeros(())
    compiled = tenon.compile(lambda x: (F.embedding(x, TABLE), written.add_(1), written.item()))
    with warnings.catch_warnings(action="ignore"), pytest.raises(IndexError, match="embedding"):
        compiled(tenon.tensor([9]))
    assert written.item() == 0


def test_a_refused_step_changes_no_parameter_or_state():
    model = mlp()
    optimizer = tenon.optim.Adam(model.parameters())
    step, (x, labels) = strict(training_step(model, optimizer)), batch()
    step(x, labels)
    before = snapshot([model.state_dict(), optimizer.state_dict()])
    with pytest.raises(IndexError, match="cross_entropy"):
        step(x, labels + 3)
    np.testing.assert_equal(snapshot([model.state_dict(), optimizer.state_dict()]), before)


@pytest.mark.parametrize("given", [3, nn.ReLU])
def test_only_a_function_or_a_module_compiles(given):
    with pytest.raises(TypeError, match="compile: "):
        tenon.compile(given)
