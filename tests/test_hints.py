"""Code that carries hints for TorchScript or for PyTorch's compiler computes what it does without them."""

import copy

import pytest

import tenon
from tenon import compiler, jit, nn
from tenon.nn.attention import SDPBackend, sdpa_kernel


class Doubler(jit.ScriptModule):
    factor: jit.Final[int] = 2

    @jit.script_method
    def forward(self, x):
        return self.unused(x) if jit.is_scripting() or jit.is_tracing() else self.scaled(x)

    @jit.ignore(drop=True)
    def scaled(self, x):
        return x * jit.annotate(int, self.factor)

    @jit.unused
    def unused(self, x):
        return x


def test_scripted_code_runs_as_python():
    assert jit.script(Doubler())(tenon.ones(2)).tolist() == [2, 2]
    with pytest.raises(TypeError, match=r"jit\.script: expected a function"):
        jit.script(3)


def test_tracing_runs_the_example_and_freezes_no_branch():
    traced = jit.trace(lambda x, y: x + y if x > 0 else x - y, (tenon.ones(1), tenon.ones(1)))
    assert traced(-tenon.ones(1), tenon.ones(1)).item() == -2
    with pytest.raises(tenon.ShapeError):
        jit.trace(nn.Linear(2, 2), example_kwarg_inputs={"input": tenon.ones(3)})
    with pytest.raises(TypeError, match="give either example_inputs"):
        jit.trace(Doubler())


def test_torchscript_files_are_refused(tmp_path):
    with pytest.raises(NotImplementedError, match=r"onnx\.export"):
        jit.save(Doubler(), tmp_path / "model.pt")
    with pytest.raises(NotImplementedError, match=r"tenon\.load"):
        jit.load(tmp_path / "model.pt")
    assert list(tmp_path.iterdir()) == []


def flagged(x):
    return x + compiler.is_compiling()


def flagged_class():
    return type("Flagged", (nn.Module,), {"forward": staticmethod(flagged)})


def test_a_function_knows_whether_it_is_compiled():
    compiled = compiler.compile(flagged, fullgraph=True)
    assert [each(tenon.zeros(())).item() for each in (flagged, compiled, compiled)] == [0, 1, 1]


@pytest.mark.parametrize(
    "disabled",
    [
        compiler.disable(flagged),
        compiler.disable(recursive=False, reason="it logs")(flagged),
        copy.deepcopy(compiler.disable(flagged_class()())),
        compiler.disable(flagged_class())(),
    ],
    ids=["function", "with settings", "module", "class"],
)
def test_what_is_disabled_is_never_recorded(disabled):
    compiled = tenon.compile(lambda x: disabled(x * 2))
    with pytest.warns(tenon.CompileWarning, match="for which compiling is disabled"):
        assert [compiled(tenon.ones(())).item() for _ in range(2)] == [2, 2]
    with pytest.raises(tenon.CompileError, match="for which compiling is disabled"):
        tenon.compile(disabled, fullgraph=True)(tenon.ones(()))


def test_shapes_are_checked_inside_what_is_disabled():
    with pytest.raises(tenon.ShapeError, match="linear"):
        tenon.check(compiler.disable(nn.Linear(2, 2)), tenon.ones(3))


def test_any_attention_backend_gives_attention():
    def attend(x):
        with sdpa_kernel(SDPBackend.MATH):
            return nn.functional.scaled_dot_product_attention(x * 0, x, x)

    x = tenon.tensor([[[1.0], [3.0]]])
    assert attend(x).tolist() == tenon.compile(attend, fullgraph=True)(x).tolist() == [[[2], [2]]]
    with pytest.raises(AssertionError, match="must be an SDPBackend"), sdpa_kernel("math"):
        pass
