"""einops gives for tensors what it gives for NumPy's arrays."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import tenon

einops = pytest.importorskip("einops")

X = np.random.RandomState(0).rand(2, 3, 4)
CALLS = [
    lambda x: einops.rearrange(x, "b c (h w) -> (w b) h 1 c", h=2),
    lambda x: einops.rearrange([x, x * 2], "n b ... -> ... (n b)"),
    lambda x: einops.repeat(x, "b c w -> (r b) c n w", r=2, n=3),
    *(lambda x, how=how: einops.reduce(x, "b c w -> c", how) for how in ("min", "max", "sum", "mean", "prod")),
    *(lambda x, how=how: einops.reduce(x > 0.1, "b c w -> c", how) for how in ("any", "all")),
    lambda x: einops.einsum(x, x, "batch i depth, batch j depth -> batch i j"),
    lambda x: einops.pack([x, x[:, 0]], "b * w")[0],
    lambda x: einops.unpack(x, [[], [1, 2]], "b * w")[1],
]


@pytest.mark.parametrize("call", CALLS)
def test_a_function(call):
    np.testing.assert_allclose(call(tenon.tensor(X)).numpy(), call(X), strict=True)


def test_layers_train_compile_and_pickle():
    from tenon.einops import EinMix, Rearrange, Reduce

    mix = EinMix("b (c g) -> b (d g)", weight_shape="c d", bias_shape="d", c=3, d=5, g=4)
    model = tenon.nn.Sequential(Rearrange("b c w -> b (c w)"), mix, Reduce("b (d 4) -> b d", "sum")).double()
    wanted = np.einsum("bcw,cd->bd", X, mix.weight.detach()) + 4 * mix.bias.detach().numpy().ravel()
    for run in (model, tenon.compile(model, fullgraph=True), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(einops.asnumpy(run(tenon.tensor(X))), wanted)
    model(tenon.tensor(X)).sum().backward()
    np.testing.assert_allclose(mix.weight.grad[:, 0], X.sum((0, 2)))


@pytest.mark.parametrize(
    "imports", ["import einops, tenon", "import tenon, sys; assert 'einops' not in sys.modules; import einops"]
)
def test_either_may_be_imported_first(imports):
    program = f"{imports}; print(einops.repeat(tenon.arange(2), 'a -> (a 2)').tolist())"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[0, 0, 1, 1]"
