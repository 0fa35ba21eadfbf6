"""`tenon.explain` prints the kernels of one call."""

import re

import pytest

import tenon
from tests.graph.twins import assert_close, batch, mlp, strict, training_step


@pytest.mark.parametrize("prepare", [lambda function: function, strict])
def test_it_prints_what_fused_and_the_times(prepare, capsys):
    function = prepare(lambda x, weight, shift: (x @ weight + shift).tanh())
    tenon.explain(function, tenon.randn(32, 32), tenon.randn(32, 48), shift=1)
    *_, kernel, total = capsys.readouterr().out.splitlines()
    assert re.search(r"^ *\d+\.\d .* 32x48 +\w+ \+ add \+ tanh", kernel)
    assert float(total.split()[0]) > 0


def test_it_has_the_effect_of_one_call():
    def train(call):
        tenon.manual_seed(0)
        model = mlp(tenon.nn.Dropout())
        call(training_step(model, tenon.optim.Adam(model.parameters(), 0.1)), *batch())
        return model.state_dict(), model[0].weight.grad, tenon.rand(2)

    assert_close(train(tenon.explain), train(lambda step, *args: step(*args)))


def test_a_function_with_no_kernels(capsys):
    tenon.explain(lambda x: x, tenon.ones(2))
    assert "in 0 steps" in capsys.readouterr().out


def test_it_says_why_a_function_does_not_compile():
    with pytest.raises(tenon.CompileError, match=r"item\(\)"):
        tenon.explain(lambda x: x.item(), tenon.ones(()))
