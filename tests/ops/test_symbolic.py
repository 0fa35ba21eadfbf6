"""The operators' shape logic, on sizes that are names."""

import pytest

import tenon
from tenon.core.abstract import infer
from tenon.core.dims import symbol
from tenon.core.spec import Spec

B, T = symbol("B"), symbol("T")
SEQUENCES = Spec((B, T, 12), tenon.float32)

SHAPES = {
    "heads": (lambda x: x.view(B, T, 3, -1).transpose(1, 2), (B, 3, T, 4)),
    "flatten": (lambda x: x.flatten(0, 1), (B * T, 12)),
    "reshape": (lambda x: x.reshape(-1, 6), (2 * B * T, 6)),
    "last step": (lambda x: x[:, -1], (B, 12)),
    "shifted": (lambda x: x[:, 1:] - x[:, :-1], (B, T - 1, 12)),
    "strided": (lambda x: x[:, ::2, None], (B, (T + 1) // 2, 1, 12)),
    "causal mask": (lambda x: tenon.ones(64, 64).tril()[:T, :T], (T, T)),
    "split": (lambda x: x.split(4, dim=2)[2], (B, T, 4)),
    "chunk": (lambda x: x.chunk(2, -1)[0], (B, T, 6)),
    "cat": (lambda x: tenon.cat([x, x[:, :1]], 1), (B, T + 1, 12)),
    "stack": (lambda x: tenon.stack([x, x], -1), (B, T, 12, 2)),
    "repeat": (lambda x: x[:1].expand(B, -1, -1).repeat(1, 2, 1), (B, 2 * T, 12)),
    "pad": (lambda x: tenon.constant_pad_nd(x, (0, 0, 1, 2)), (B, T + 3, 12)),
    "scores": (lambda x: x @ x.mT, (B, T, T)),
    "einsum": (lambda x: tenon.einsum("bqd,bkd->qkb", x, x), (T, T, B)),
    "statistics": (lambda x: x.mean(1) + x.std(1) + x.logsumexp(1) + x.norm(dim=1) + x.max(1).values, (B, 12)),
    "topk": (lambda x: x.topk(2, 1).values, (B, 2, 12)),
    "gather": (lambda x: x.gather(1, x.argmax(1, keepdim=True)), (B, 1, 12)),
    "pick": (lambda x: x[tenon.arange(B), x[..., 0].argmax(1)], (B, 12)),
    "positions": (lambda x: tenon.arange(T) / T, (T,)),
    "noise": (lambda x: tenon.randn_like(x), (B, T, 12)),
    "sample": (lambda x: tenon.multinomial(x[:, -1], 1), (B, 1)),
}


@pytest.mark.parametrize("name", SHAPES)
def test_shapes(name):
    function, shape = SHAPES[name]
    assert infer(function, SEQUENCES).shape == shape


def test_different_names_do_not_match():
    with pytest.raises(tenon.ShapeError, match=r"add: shapes \(B, T, 12\) and \(T, B, 12\)"):
        infer(lambda x: x + x.transpose(0, 1), SEQUENCES)
