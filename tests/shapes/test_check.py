"""`tenon.check` and `tenon.checked`: annotations, conditions, what cannot be proved, and what must not change."""

from __future__ import annotations

import math
import sys
from typing import Annotated

import numpy as np
import pytest

import tenon
from tenon import Tensor, check, mx, nn, spec, thnn
from tenon.nn import functional as F

Ids = Annotated[Tensor, "batch n", tenon.int64]


def attend(
    q: Annotated[Tensor, "*batch n d"], k: Annotated[Tensor, "*batch m d"], bias: Annotated[Tensor, "n m"] | None = None
) -> tuple[Annotated[Tensor, "*batch n m"], Annotated[Tensor, "*batch n", tenon.int64]]:
    scores = q @ k.mT if bias is None else q @ k.mT + bias
    return scores, scores.argmax(-1)


def line_of(function, offset=0):
    return f"{__file__}:{function.__code__.co_firstlineno + offset}"


def test_annotations_make_the_inputs():
    out = check(attend)
    assert str(out) == "(*batch n m, *batch n)"
    assert (out[1].dtype, out.conditions) == (tenon.int64, [])


def test_specs_real_tensors_and_keywords_take_their_place():
    assert str(check(attend, spec("a 5"), k=tenon.zeros(7, 5))[0]) == "a 7"


def test_an_error_has_the_line_the_operator_the_shapes_and_where_names_were_bound():
    def scores(q: Annotated[Tensor, "n d"], k: Annotated[Tensor, "m d"]):
        return q @ k

    with pytest.raises(tenon.ShapeError) as caught:
        check(scores)
    first, source, *notes = str(caught.value).splitlines()
    assert first.startswith(f"{line_of(scores, 1)}: matmul: cannot multiply (n, d) by (m, d)")
    assert source == "  | return q @ k"
    assert f"  m was bound by dimension 0 of k at {line_of(scores)}" in notes


def test_a_fault_among_library_layers_names_the_layer():
    with pytest.raises(tenon.ShapeError, match=r"test_check.py:\d+: linear: (?s:.*)in Sequential.1 \(Linear\)"):
        check(nn.Sequential(nn.Linear(3, 4), nn.Linear(5, 6)), spec("b 3"))


def test_the_path_without_an_optional_argument_is_checked_too():
    def shift(x: Annotated[Tensor, "n d"], by: Annotated[Tensor | None, "d"]) -> Annotated[Tensor, "n d"]:
        return x.T if by is None else x + by

    with pytest.raises(tenon.ShapeError, match="when the optional arguments are None"):
        check(shift)


def test_a_name_is_the_attribute_of_a_module_that_has_it():
    class Embed(nn.Module):
        def __init__(self, d):
            super().__init__()
            self.d, self.table, self.mix = d, nn.Embedding(9, d), nn.Linear(d, d)

        def forward(self, ids: Ids) -> Annotated[Tensor, "batch n d"]:
            return self.mixed(self.table(ids))

        def mixed(self, x: Annotated[Tensor, "... d"]):
            return self.mix(x)

    assert (str(check(Embed(6))), str(check(Embed(6).mixed))) == ("batch n 6", "... 6")


def limited(x):
    if x.size(0) > 512:
        raise ValueError("too long")
    assert x.size(0) % 4 == 0
    return x


@pytest.mark.parametrize(
    ("function", "input", "output", "conditions"),
    [
        (nn.Sequential(nn.Conv1d(1, 1, 3, 2), nn.Conv1d(1, 1, 3, 2)), "b 1 h", "b 1 (h-3)//4", ["h >= 7"]),
        (lambda x: x.view(x.size(0), 8, -1), "b d", "b 8 d//8", ["d divisible by 8"]),
        (lambda x: x.view(x.size(0), 8, -1).flatten(1), "b 8*d", "b 8*d", []),
        (lambda x: x.unflatten(1, (x.size(0), -1)), "heads d", "heads heads d//heads", ["d divisible by heads"]),
        (lambda x: x[::2] * x[1::2], "n", "n//2", ["n divisible by 2"]),
        (lambda x: F.glu(x), "n d", "n d//2", ["d divisible by 2"]),
        (lambda x: x.chunk(3)[0], "n", "n//3", ["n divisible by 3"]),
        (lambda x: x[3], "n", "", ["n >= 4"]),
        (
            lambda x: x.reshape(-1, x.size(0) // 4 * (x.size(1) // 4)),
            "h w",
            "16 (h//4)*(w//4)",
            ["h divisible by 4", "w divisible by 4"],
        ),
        (
            lambda x: x + F.conv_transpose1d(x[..., ::2], tenon.ones(1, 1, 1), stride=2),
            "1 n",
            "1 n",
            ["n+1 divisible by 2"],
        ),
        (lambda x: x[0] if x.size(0) == 1 else x, "n", "n", ["n != 1"]),
        (lambda x: x.flatten(0, -2), "*batch d", "batch_0*batch_1 d", ["len(batch) >= 1"]),
        (limited, "n", "n", ["n <= 512", "n divisible by 4"]),
    ],
)
def test_what_holds_for_some_sizes_is_a_condition(function, input, output, conditions):
    out = check(function, spec(input))
    assert (str(out), out.conditions) == (output, conditions)


def test_conditions_that_no_size_meets_are_an_error():
    with pytest.raises(tenon.ShapeError, match="n must be at least 601, and at most 512"):
        check(lambda x: limited(x)[600], spec("n"))


@pytest.mark.parametrize(
    "use",
    [
        lambda x, d: x * d**-0.5,
        lambda x, d: x / math.sqrt(d),
        lambda x, d: x / np.sqrt(d),
        lambda x, d: x / d + d * x - float(d),
        lambda x, d: x * (1.0 / d),
        lambda x, d: x * tenon.tensor(d).sqrt(),
        lambda x, d: x * tenon.exp(tenon.arange(d) * -(math.log(10000.0) / d)),
        lambda x, d: F.scaled_dot_product_attention(x, x, x, scale=d**-0.5, is_causal=True),
    ],
)
def test_a_size_may_be_used_as_a_float(use):
    out = check(lambda x: use(x, x.size(1)), spec("n d"))
    assert (str(out), out.dtype, out.conditions) == ("n d", tenon.float32, [])


@pytest.mark.parametrize(
    ("function", "output"),
    [
        (lambda x: x.nonzero(), "u0 2"),
        (lambda x: tenon.where(x > 0), "(u0, u0)"),
        (lambda x: x.masked_select(x > 0) + x[x > 0], "u0"),
        (lambda x: (x[x[:, 0] > 0], x[x[:, 1] > 0]), "(u0 d, u1 d)"),
        (lambda x: (x[tenon.rand_like(x) > 0.5], x[tenon.rand_like(x) > 0.5]), "(u0, u1)"),
        (lambda x: (x[x > 0], x.neg_()[x > 0]), "(u0, u1)"),
        (lambda x: x.unique(return_inverse=True, return_counts=True), "(u0, n d, u0)"),
        (lambda x: x.unique(dim=1), "n u0"),
        (lambda x: x[0].long().bincount(), "u0"),
        (lambda x: F.one_hot(x.long()), "n d u0+1"),
        (lambda x: x.repeat_interleave(x[:, 0].long(), 0), "u0 d"),
    ],
)
def test_a_size_that_depends_on_data_has_a_fresh_name(function, output):
    assert str(check(function, spec("n d"), backward=True)) == output


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x if x.sum() > 0 else -x,
        lambda x: x * x.max().item(),
        lambda x: [x[step] for step in range(x.size(0))],
        lambda x: [row.sum() for row in x],
        lambda x: x[:8] if x.size(0) > 8 else x,
        lambda x: x if x[x > 0].numel() == 0 else -x,
        lambda x: x[: int(x.size(0) * 0.3)],
    ],
)
def test_what_is_not_provable_is_reported_with_its_line(function):
    with pytest.raises(tenon.ShapeError) as caught:
        check(function, spec("n d"))
    assert str(caught.value).startswith(f"{line_of(function)}: not provable: ")


def test_a_check_of_a_training_step_changes_nothing():
    class Caching(nn.Module):
        def __init__(self):
            super().__init__()
            self.seen, self.table = [], None

        def forward(self, x):
            self.seen.append(x)
            self.table = tenon.arange(x.size(1))
            return x + self.table

    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(), caching := Caching(), nn.Linear(4, 2))
    optimizer, pending = tenon.optim.SGD(model.parameters(), 0.1), model[-1].weight.square().sum()
    state, random = {key: x.clone() for key, x in model.state_dict().items()}, tenon.get_rng_state()

    def step(x):
        model(x).sum().backward()
        optimizer.step()
        return model[0].weight.grad

    assert str(check(step, spec("batch 3"))) == "4 3"
    assert all(x.equal(state[key]) for key, x in model.state_dict().items())
    assert tenon.get_rng_state().equal(random)
    assert (caching.seen, caching.table, model[0].weight.grad, sys.getprofile()) == ([], None, None, None)
    pending.backward()


def test_the_backward_pass_is_checked_on_request():
    def overwrite(x):
        return x.exp().add_(1)

    assert str(check(overwrite, spec("n"))) == "n"
    with pytest.raises(tenon.ShapeError, match="modified by an inplace operation"):
        check(overwrite, spec("n"), backward=True)


def test_ndarray_code():
    def dense(x, weight):
        return mx.nd.FullyConnected(x, weight, num_hidden=weight.shape[0], no_bias=True).relu()

    def joined(x: Annotated[mx.nd.NDArray, "b d"]) -> Annotated[mx.nd.NDArray, "b 2*d"]:
        return mx.nd.concat(x, x + 1, dim=1)

    assert (str(check(dense, spec("b d"), spec("5 d"))), str(check(joined))) == ("b 5", "b 2*d")
    with pytest.raises(tenon.ShapeError, match=rf"{line_of(dense, 1)}: FullyConnected: weight is \(5, e\)"):
        check(dense, spec("b d"), spec("5 e"))


def test_a_symbol_has_its_parameters_inferred():
    image = mx.sym.BatchNorm(mx.sym.Convolution(mx.sym.var("data"), kernel=(3, 3), num_filter=8))
    pooled = mx.sym.Pooling(image, global_pool=True, pool_type="avg", kernel=(1, 1))
    net = mx.sym.SoftmaxOutput(mx.sym.FullyConnected(pooled, num_hidden=10), name="softmax")
    out = check(net, data=spec("batch 3 h w"))
    assert (str(out), out.conditions) == ("batch 10", ["h >= 3", "w >= 3"])
    with pytest.raises(tenon.ShapeError, match=r"rhs is \(m, d\), but must be \(n, d\)"):
        check(mx.sym.var("a") + mx.sym.var("b"), spec("n d"), spec("m d"))


def test_thnn_passes_resize_their_outputs():
    def passes(x, weight):
        output, grad_input = tenon.empty(0), tenon.empty(0)
        thnn.SpatialConvolutionMM_updateOutput(
            x, output, weight, None, tenon.empty(0), tenon.empty(0), 3, 3, 1, 1, 0, 0
        )
        thnn.Tanh_updateGradInput(output, grad_input, output)
        return grad_input

    out = check(passes, spec("b 2 h w"), spec("8 18"))
    assert (str(out), out.conditions) == ("b 8 h-2 w-2", ["h >= 3", "w >= 3"])
    with pytest.raises(tenon.ShapeError, match=f"{line_of(passes, 2)}: thnn.SpatialConvolutionMM_updateOutput: "):
        check(passes, spec("b 3 h w"), spec("8 18"))


def test_checked_enforces_annotations_on_real_calls():
    guarded = tenon.checked(attend)
    assert guarded(tenon.ones(2, 3, 4), tenon.ones(2, 5, 4))[0].shape == (2, 3, 5)
    assert str(check(guarded)) == "(*batch n m, *batch n)"
    with pytest.raises(
        tenon.ShapeError, match=r'test_check.py:\d+: attend: k is "2 5 6"(?s:.*)d = 4 was bound by .* q'
    ):
        guarded(tenon.ones(2, 3, 4), tenon.ones(2, 5, 6))
    with pytest.raises(tenon.ShapeError, match=r'\*batch is "1" here, not "2"'):
        guarded(tenon.ones(2, 3, 4), tenon.ones(1, 5, 4))
    with pytest.raises(tenon.ShapeError, match="k is list, but is declared a tensor"):
        guarded(tenon.ones(3, 4), [1.0])


def test_checked_solves_for_a_name_and_checks_the_result():
    @tenon.checked
    def half(x: Annotated[Tensor, "2*d"], keep: int) -> Annotated[Tensor, "d"]:
        return x[:keep]

    assert half(tenon.ones(6), 3).shape == (3,)
    with pytest.raises(tenon.ShapeError, match='the result is "2", but is declared "d"'):
        half(tenon.ones(6), 2)
    with pytest.raises(tenon.ShapeError, match='x is "5", but is declared'):
        half(tenon.ones(5), 2)


def test_a_checked_module_compiles():
    @tenon.checked
    class Halve(nn.Module):
        def forward(self, x: Annotated[Tensor, "n 2"]) -> Annotated[Tensor, "n"]:
            return x.sum(1) / 2

    compiled = tenon.compile(Halve(), fullgraph=True)
    assert compiled(tenon.ones(3, 2)).tolist() == [1, 1, 1]
    with pytest.raises(tenon.ShapeError, match="dimension 1 is 4, not 2"):
        compiled(tenon.ones(3, 4))


def test_bad_calls_of_check_are_refused():
    with pytest.raises(TypeError, match="x of <lambda> needs a spec"):
        check(lambda x: x)
    with pytest.raises(TypeError, match="an instance of a module"):
        check(nn.Linear)
