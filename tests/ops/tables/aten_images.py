from tests.ops.cases import Case, Refusal, integers, normal, uniform, values
from tests.ops.old_torch import old

INPUTS = {1: normal(2, 1, 4), 2: normal(1, 1, 3, 4), 3: normal(1, 1, 2, 3, 4)}
IMAGE, GRID = INPUTS[2], uniform(1, 1, 3, 2, low=-1.3, high=1.3)


def row(name, *args, note="plain", **kwargs):
    return Case(f"aten.{name}", note, *args, **kwargs)


def as_row(name, arrange=lambda *args: args):
    return lambda torch, *args: getattr(torch.ops.aten, name)(*arrange(*args))


CASES = [
    row("constant_pad_nd", IMAGE, (1, -1), 2.0),
    row("pad", IMAGE, (1, 0, 0, 1), "circular"),
    row("pixel_shuffle", normal(4, 1, 2), 2),
    row("pixel_unshuffle", normal(1, 2, 4), 2),
    row("channel_shuffle", normal(1, 4, 1), 2),
    row("adaptive_avg_pool3d_backward", normal(1, 1, 2, 2, 3), INPUTS[3]).like(as_row("_adaptive_avg_pool3d_backward")),
    row("upsample_nearest2d", IMAGE, None, [1.5, 2.0], note="factors"),
    row("upsample_bilinear2d", IMAGE, [4, 5], False, scales_h=1.4, scales_w=1.3, note="scales"),
    Refusal("aten.upsample_nearest2d", "size and factors", IMAGE, [2, 2], [1.5, 2.0]),
    Refusal("aten.upsample_nearest1d_backward", "gradient of another size", normal(1, 1, 3), [4], [1, 1, 2]),
    Refusal("aten.reflection_pad1d_backward", "gradient of another size", normal(2, 1, 5), INPUTS[1], [1, 1]),
    Refusal("aten.avg_pool2d_backward", "gradient of another size", IMAGE, IMAGE, [2], [2], [0], False, True, None),
    row("affine_grid_generator", normal(1, 2, 3), (1, 1, 2, 3), False),
    row("affine_grid_generator_backward", normal(2, 1, 2, 2, 3), (2, 1, 1, 2, 2), False),
    row("cudnn_affine_grid_generator", normal(1, 2, 3), 1, 1, 2, 3).like(
        as_row("affine_grid_generator", lambda theta, *size: (theta, size, True))
    ),
    row("cudnn_affine_grid_generator_backward", normal(1, 2, 3, 2), 1, 1, 2, 3).like(
        as_row("affine_grid_generator_backward", lambda grad, *size: (grad, size, True))
    ),
    row("grid_sampler", IMAGE, GRID, 2, 1, False),
    row("grid_sampler_2d", IMAGE, GRID, 0, 2, True),
    row("grid_sampler_3d", INPUTS[3], normal(1, 1, 1, 3, 3), 0, 1, False),
    row("_grid_sampler_2d_cpu_fallback", IMAGE, GRID, 0, 1, False),
    row("grid_sampler_2d_backward", normal(1, 1, 1, 3), IMAGE, GRID, 2, 2, False, [True, True]),
    row("grid_sampler_3d_backward", normal(1, 1, 1, 1, 2), INPUTS[3], normal(1, 1, 1, 2, 3), 0, 2, True, [True, True]),
    row("_grid_sampler_2d_cpu_fallback_backward", normal(1, 1, 1, 3), IMAGE, GRID, 0, 1, False).like(
        as_row("grid_sampler_2d_backward", lambda *args: (*args, [True, True]))
    ),
    row("cudnn_grid_sampler", IMAGE, GRID).like(as_row("grid_sampler", lambda *args: (*args, 0, 0, True))),
    row("cudnn_grid_sampler_backward", IMAGE, GRID, normal(1, 1, 1, 3)).like(
        as_row("grid_sampler_2d_backward", lambda x, grid, grad: (grad, x, grid, 0, 0, True, [True, True]))
    ),
]

for rank, x in INPUTS.items():
    twos, ones, widths = [2] * rank, [1] * rank, (1, 2, 0, 1, 1, 0)[: 2 * rank]
    padded = normal(*x.shape[:2], *(3, 4, 7)[-rank:])
    CASES += [
        row(f"max_pool{rank}d", x, twos, ones),
        row(f"max_pool{rank}d_with_indices", x, twos, [], ones, ones, True),
        row(f"avg_pool{rank}d", x, twos, twos, ones, True, False),
        row(f"adaptive_avg_pool{rank}d", x, (1, 2, 3)[-rank:]),
        row(f"adaptive_max_pool{rank}d", x, (1, 2, 3)[-rank:]),
    ]
    for kind in ("reflection", "replication"):
        CASES += [row(f"{kind}_pad{rank}d", x, widths), row(f"{kind}_pad{rank}d_backward", padded, x, widths)]
    resizers = {f"upsample_nearest{rank}d": (), f"_upsample_nearest_exact{rank}d": ()}
    resizers[f"upsample_{('', 'bi', 'tri')[rank - 1]}linear{rank}d"] = (True,)
    if rank == 2:
        resizers |= dict.fromkeys(["upsample_bicubic2d", "_upsample_bilinear2d_aa", "_upsample_bicubic2d_aa"], (False,))
    size = (3, 2, 5)[-rank:]
    for name, flags in resizers.items():
        CASES += [
            row(name, x, size, *flags),
            row(f"{name}_backward", normal(*x.shape[:2], *size), size, x.shape, *flags),
        ]

for rank in (2, 3):
    x, twos, ones, zeros = INPUTS[rank], [2] * rank, [1] * rank, [0] * rank
    counts = (1, 1, 2)[-rank:]
    pooled, places = normal(1, 1, *counts), values([[[5, 2]]] if rank == 2 else [[[[5, 2]]]])
    geometry = () if rank == 2 else (twos, zeros)
    CASES += [
        row(f"mkldnn_max_pool{rank}d", x, twos, ones).like(as_row(f"max_pool{rank}d")),
        row(f"max_pool{rank}d_with_indices_backward", pooled, x, twos, twos, zeros, ones, False, places),
        row(f"adaptive_max_pool{rank}d_backward", pooled, x, places),
        row(f"avg_pool{rank}d_backward", normal(1, 1, *(2, 2, 3)[-rank:]), x, twos, twos, ones, False, False, None),
        row(f"_adaptive_avg_pool{rank}d_backward", normal(1, 1, *(1, 2, 3)[-rank:]), x),
        row(f"fractional_max_pool{rank}d", x, ones, counts, uniform(1, 1, rank, low=0, high=1).constant()),
        row(f"fractional_max_pool{rank}d_backward", pooled, x, twos, counts, integers(1, 1, *counts)),
        row(f"max_unpool{rank}d", pooled, places, x.shape[2:], *geometry),
        row(f"max_unpool{rank}d_backward", x.constant(), pooled.constant(), places, x.shape[2:], *geometry).like(
            old("1.8.1", f"ops.aten.max_unpool{rank}d_backward")
        ),
    ]
