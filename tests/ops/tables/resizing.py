from tests.ops.cases import INF, NAN, Case, Refusal, each_dtype, integers, normal, uniform, values
from tests.ops.layer_rows import layer

INPUTS = {1: normal(2, 1, 4), 2: normal(1, 1, 3, 4), 3: normal(1, 1, 2, 2, 3)}
IMAGE, BYTES = INPUTS[2], integers(1, 1, 5, 6, high=256, dtype="uint8")
GRIDS = {2: uniform(1, 2, 3, 2, low=-2, high=2), 3: uniform(1, 1, 2, 3, 3, low=-1.5, high=1.5)}

CASES = [
    Case("interpolate", "steps by the factor", IMAGE, scale_factor=1.4, mode="bilinear"),
    Case("interpolate", "steps by the sizes", IMAGE, None, 1.4, "bilinear", recompute_scale_factor=True),
    Case("interpolate", "the same size is a copy", IMAGE, (3, 4)),
    Case("interpolate", "one output, aligned", IMAGE, 1, mode="bicubic", align_corners=True),
    Case("interpolate", "NaN stays near", values([[NAN, 1.0, 2.0, 3.0, INF]]).constant(), 8, mode="linear"),
    Case("interpolate", "empty batch", normal(0, 1, 2, 2), 3, mode="bilinear"),
    Case("interpolate", "lanczos", IMAGE, (5, 3), mode="lanczos", antialias=True),
    *each_dtype("interpolate", (1, 1, 2, 2), size=3),
    Refusal("interpolate", "no size", IMAGE),
    Refusal("interpolate", "size and factor", IMAGE, 2, 2.0),
    Refusal("interpolate", "too many sizes", IMAGE, (2, 2, 2)),
    Refusal("interpolate", "no outputs", IMAGE, 0),
    Refusal("interpolate", "nearest has no corners", IMAGE, 2, align_corners=False),
    Refusal("interpolate", "mode of another rank", IMAGE, 2, mode="linear"),
    Refusal("interpolate", "nearest has no antialias", IMAGE, 2, antialias=True),
    Refusal("interpolate", "integers", integers(1, 1, 2, 2), 3, mode="bilinear"),
    Case("upsample", "old name", IMAGE, 2, None, "bilinear", True),
    Case("upsample_nearest", "old name", IMAGE, scale_factor=(1, 2)),
    Case("upsample_bilinear", "aligns corners", IMAGE, 2),
    layer("Upsample", [IMAGE], None, 1.5, "bilinear", False, True),
    layer("UpsamplingNearest2d", [IMAGE], None, 2),
    layer("UpsamplingBilinear2d", [IMAGE], 2),
    Case("pixel_shuffle", "unbatched", normal(8, 1, 2), 2),
    Case("pixel_shuffle", "a factor of one copies", IMAGE, 1),
    Case("pixel_unshuffle", "two batch axes", normal(2, 1, 1, 2, 4), 2),
    Case("pixel_shuffle", "empty batch", normal(0, 4, 2, 2), 2),
    Case("channel_shuffle", "three groups", normal(2, 6, 1), 3),
    *each_dtype("pixel_shuffle", (4, 1, 2), upscale_factor=2),
    Refusal("pixel_shuffle", "channels left over", normal(6, 1, 1), 2),
    Refusal("pixel_unshuffle", "rows left over", IMAGE, 2),
    Refusal("channel_shuffle", "channels left over", normal(1, 5, 1), 2),
    layer("PixelShuffle", [normal(4, 1, 2)], 2),
    layer("PixelUnshuffle", [normal(1, 2, 4)], 2),
    layer("ChannelShuffle", [normal(1, 4, 1)], 2),
    Case("grid_sample", "nearest rounds to even", IMAGE, values([[[-0.5, 0.0], [0.0, 0.0]]]), "nearest"),
    Case("grid_sample", "far outside", IMAGE, values([[[1e30, 0.0], [0.0, -1e30]]])),
    Case("grid_sample", "one pixel, reflected", normal(1, 1, 1, 1), GRIDS[2], "bicubic", "reflection", True),
    Case("grid_sample", "empty batch", normal(0, 1, 2, 2), normal(0, 1, 1, 2)),
    Case("grid_sample", "float64", normal(1, 2, 2, 2, dtype="float64"), normal(1, 1, 2, 2, dtype="float64")),
    Refusal("grid_sample", "unknown mode", IMAGE, GRIDS[2], "linear"),
    Refusal("grid_sample", "batches differ", IMAGE, normal(2, 1, 1, 2)),
    Refusal("grid_sample", "dtypes differ", IMAGE, normal(1, 1, 1, 2, dtype="float64")),
    Refusal("grid_sample", "bicubic volume", INPUTS[3], GRIDS[3], "bicubic"),
    Case("affine_grid", "a batch", normal(4, 2, 3), (4, 1, 1, 2)),
    Case("affine_grid", "image", normal(2, 2, 3), (2, 1, 2, 3)),
    Case("affine_grid", "volume with one layer, aligned", normal(1, 3, 4), (1, 1, 1, 2, 3), True),
    Refusal("affine_grid", "theta of another rank", normal(1, 3, 4), (1, 1, 2, 2)),
    Refusal("affine_grid", "empty size", normal(1, 2, 3), (1, 1, 0, 2)),
]
for rank, x in INPUTS.items():
    size, linear = (3, 2, 7)[-rank:], ("linear", "bilinear", "trilinear")[rank - 1]
    CASES += [
        Case("interpolate", f"{mode} {rank}d", x, size, mode=mode)
        for mode in ("nearest", "nearest-exact", "area", linear)
    ]
    CASES.append(Case("interpolate", f"{linear}, aligned", x, size, None, linear, True))
    widths = (1, 2, 0, 1, 1, -1)[: 2 * rank]
    CASES += [layer(f"{kind}Pad{rank}d", [x], widths) for kind in ("Zero", "Reflection", "Replication", "Circular")]
    CASES.append(layer(f"ConstantPad{rank}d", [x], 1, 2.5))
for mode in ("bilinear", "bicubic"):
    CASES += [
        Case("interpolate", f"{mode} grows and shrinks", IMAGE, (5, 3), mode=mode),
        Case("interpolate", f"{mode}, antialiased", normal(1, 1, 2, 9), (3, 2), mode=mode, antialias=True),
        Case("interpolate", f"{mode} bytes", BYTES, (7, 4), mode=mode),
        Case("interpolate", f"{mode} bytes, antialiased", BYTES, (2, 4), mode=mode, antialias=True),
    ]
for rank, mode in [(2, "bilinear"), (2, "nearest"), (2, "bicubic"), (3, "bilinear"), (3, "nearest")]:
    for padding in ("zeros", "border", "reflection"):
        for aligns in (False, True):
            note = f"{rank}d {mode}, {padding}{', aligned' * aligns}"
            CASES.append(Case("grid_sample", note, INPUTS[rank], GRIDS[rank], mode, padding, aligns))
