"""Single operators from every family, run eagerly on about a million elements, forward and backward."""

import numpy as np

from benchmarks.kinds import Operator, floats, indices
from benchmarks.library import F, torch

M = floats(1000, 1000)
IMAGES = floats(16, 64, 32, 32)
LONG = floats(1_000_000)
ROWS = indices(1000, 1000)


def _positive(*shape):
    return lambda random: random.uniform(0.1, 0.9, shape).astype(np.float32)


def _definite(*shape):
    def draw(random):
        x = floats(*shape)(random)
        return x @ x.swapaxes(-1, -2) / shape[-1] + np.eye(shape[-1], dtype=np.float32)

    return draw


def _distinct(random):
    return random.permutation(1_000_000).astype(np.float32).reshape(1000, 1000)


def _mask(random):
    return random.random((1000, 1000)) < 0.5


def _recurrent(name, gates):
    weights = [lambda random: floats(gates * 128, 128)(random) / 12] * 2

    def run(x, *weights):
        state = torch.zeros(1, 64, 128)
        return getattr(torch, name)(
            x, [state] * 2 if gates == 4 else state, weights, False, 1, 0.0, True, False, False
        )[0]

    return [floats(128, 64, 128), *weights], run


P = _positive(1000, 1000)

# For each family and name: the inputs, and the call. Floating-point inputs are differentiated.
_FAMILIES = {
    "elementwise": {
        "add": ([M, M], lambda x, y: x + y),
        "mul": ([M, floats(1000)], lambda x, y: x * y),
        "div": ([M, P], lambda x, y: x / y),
        "exp": ([M], lambda x: x.exp()),
        "sin": ([M], lambda x: x.sin()),
        "pow": ([P], lambda x: x**1.7),
        "erf": ([M], lambda x: x.erf()),
        "lgamma": ([P], lambda x: x.lgamma()),
        "atan2": ([M, P], lambda x, y: x.atan2(y)),
        "clamp": ([M], lambda x: x.clamp(-1, 1)),
        "where": ([_mask, M, M], lambda mask, x, y: torch.where(mask, x, y)),
    },
    "activation": {
        "relu": ([M], F.relu),
        "gelu": ([M], F.gelu),
        "silu": ([M], F.silu),
        "softplus": ([M], F.softplus),
        "softmax": ([M], lambda x: x.softmax(1)),
        "prelu": ([IMAGES, _positive(64)], F.prelu),
    },
    "reduce": {
        "sum": ([M], lambda x: x.sum(0)),
        "var": ([M], lambda x: x.var(1)),
        "max": ([M], lambda x: x.max(1).values),
        "logsumexp": ([M], lambda x: x.logsumexp(1)),
        "norm": ([M], lambda x: x.norm(dim=1)),
        "cumsum": ([M], lambda x: x.cumsum(1)),
    },
    "sort": {
        "sort": ([_distinct], lambda x: x.sort(1).values),
        "topk": ([_distinct], lambda x: x.topk(10).values),
        "median": ([_distinct], lambda x: x.median(1).values),
        "unique": ([indices(50_000, 1_000_000)], lambda x: x.unique(return_counts=True)[1]),
        "searchsorted": ([indices(10**6, 1_000_000)], lambda x: torch.searchsorted(torch.arange(0, 10**6, 100), x)),
    },
    "shape": {
        "cat": ([M, M], lambda x, y: torch.cat([x, y], 1)),
        "transpose": ([M], lambda x: x.t().contiguous()),
        "flip": ([M], lambda x: x.flip(1)),
        "tril": ([M], lambda x: x.tril()),
        "pad": ([IMAGES], lambda x: F.pad(x, (2, 2, 2, 2), "reflect")),
    },
    "index": {
        "index_select": ([M, ROWS], lambda x, index: x.index_select(0, index)),
        "gather": ([M, indices(1000, 1000, 1000)], lambda x, index: x.gather(1, index)),
        "scatter_add": ([M, indices(1000, 1000, 1000), M], lambda x, index, y: x.scatter_add(1, index, y)),
        "masked_select": ([M, _mask], lambda x, mask: x[mask]),
        "embedding": ([indices(10_000, 8000), floats(10_000, 128)], F.embedding),
        "embedding_bag": ([indices(10_000, 400, 20), floats(10_000, 128)], F.embedding_bag),
    },
    "linalg": {
        "mm": ([M, M], torch.mm),
        "einsum": ([floats(64, 128, 128)] * 2, lambda x, y: torch.einsum("bij,bkj->bik", x, y)),
        "cholesky": ([_definite(1000, 1000)], lambda x: torch.linalg.cholesky(x)),
        "solve": ([_definite(1000, 1000), floats(1000, 16)], lambda x, y: torch.linalg.solve(x, y)),
        "inv": ([_definite(1000, 32, 32)], lambda x: torch.linalg.inv(x)),
        "svdvals": ([floats(4000, 250)], lambda x: torch.linalg.svdvals(x)),
    },
    "fft": {
        "rfft": ([floats(1000, 1024)], lambda x: torch.view_as_real(torch.fft.rfft(x))),
        "stft": ([LONG], lambda x: torch.stft(x, 512, 256, window=torch.hann_window(512), return_complex=True).abs()),
    },
    "conv": {
        "conv2d": ([IMAGES, floats(64, 64, 3, 3)], lambda x, w: F.conv2d(x, w, padding=1)),
        "conv3d": ([floats(4, 32, 8, 32, 32), floats(32, 32, 3, 3, 3)], lambda x, w: F.conv3d(x, w, padding=1)),
        "conv_transpose2d": ([IMAGES, floats(64, 32, 4, 4)], lambda x, w: F.conv_transpose2d(x, w, None, 2, 1)),
    },
    "pool": {
        "max_pool2d": ([IMAGES], lambda x: F.max_pool2d(x, 3, 2, 1)),
        "adaptive_avg_pool2d": ([IMAGES], lambda x: F.adaptive_avg_pool2d(x, 7)),
        "interpolate": ([IMAGES], lambda x: F.interpolate(x, scale_factor=2, mode="bilinear")),
        "grid_sample": ([IMAGES, _positive(16, 32, 32, 2)], lambda x, grid: F.grid_sample(x, grid, align_corners=True)),
    },
    "norm": {
        "batch_norm": ([IMAGES, floats(64), floats(64)], lambda x, w, b: F.batch_norm(x, None, None, w, b, True)),
        "layer_norm": ([M, floats(1000), floats(1000)], lambda x, w, b: F.layer_norm(x, (1000,), w, b)),
        "group_norm": ([IMAGES, floats(64), floats(64)], lambda x, w, b: F.group_norm(x, 8, w, b)),
    },
    "loss": {
        "cross_entropy": ([M, ROWS], F.cross_entropy),
        "mse_loss": ([M, M], F.mse_loss),
        "bce_with_logits": ([M, P], F.binary_cross_entropy_with_logits),
        "ctc_loss": (
            [floats(500, 32, 64), indices(63, 32, 50)],
            lambda x, labels: F.ctc_loss(x.log_softmax(2), labels + 1, (500,) * 32, (50,) * 32),
        ),
        "cdist": ([floats(1000, 64)] * 2, lambda x, y: torch.cdist(x, y)),
    },
    "sequence": {
        "lstm": _recurrent("lstm", 4),
        "gru": _recurrent("gru", 3),
        "attention": ([floats(8, 8, 256, 64)] * 3, F.scaled_dot_product_attention),
    },
    # Their values differ between the libraries, so only their shapes are compared.
    "random": {"randn": ([M], lambda x: torch.randn(x.shape)), "dropout": ([M], F.dropout)},
}

OPERATORS = [
    Operator(f"ops-{name}", family, inputs, call, is_random=family == "random")
    for family, members in _FAMILIES.items()
    for name, (inputs, call) in members.items()
]
