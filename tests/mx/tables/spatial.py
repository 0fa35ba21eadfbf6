from tests.mx.cases import Case, normal, uniform

IMAGE, PLANE, MAPS = normal(1, 2, 2, 3), normal(1, 1, 3, 4), uniform(-1, 1, 1, 6)
PAIR = normal(1, 2, 4, 5), normal(1, 2, 4, 5, seed=1)
NEAREST = {"scale": 2, "sample_type": "nearest"}
RESIZE = "contrib.BilinearResize2D"

CASES = [
    Case("UpSampling", "nearest", IMAGE, **NEAREST).compiled(),
    Case("UpSampling", "joined", normal(1, 1, 2, 2), normal(1, 2, 1, 1), **NEAREST),
    Case("UpSampling", "summed", normal(1, 1, 2, 2), normal(1, 1, 1, 1), multi_input_mode="sum", **NEAREST),
    Case("UpSampling", "bilinear", IMAGE, normal(2, 1, 4, 4), scale=2, sample_type="bilinear", num_filter=2),
    Case(
        "UpSampling", "odd scale", normal(1, 1, 2, 1), normal(1, 1, 5, 5), scale=3, sample_type="bilinear", num_filter=1
    ),
    Case("contrib.AdaptiveAvgPooling2D", "uneven", PLANE, output_size=(2, 3)),
    Case("contrib.AdaptiveAvgPooling2D", "square", PLANE, output_size=2),
    Case("contrib.AdaptiveAvgPooling2D", "global", PLANE),
    Case(RESIZE, "size", PLANE, height=2, width=5),
    Case(RESIZE, "edges aligned", PLANE, height=5, width=3, align_corners=False),
    *(
        Case(RESIZE, f"scaled {mode}", PLANE, scale_height=1.5, scale_width=0.7, mode=mode)
        for mode in ("size", "odd_scale")
    ),
    *(Case(RESIZE, mode, PLANE, mode=mode) for mode in ("to_even_down", "to_even_up", "to_odd_down", "to_odd_up")),
    Case(RESIZE, "like", PLANE, IMAGE, mode="like").constant(1),
    Case("GridGenerator", "affine", MAPS, transform_type="affine", target_shape=(2, 3)),
    Case("GridGenerator", "warp", IMAGE, transform_type="warp"),
    Case("GridGenerator", "no target", MAPS, transform_type="affine").refused(),
    Case(RESIZE, "one row, unaligned", PLANE, height=1, width=2, align_corners=False),
    Case("BilinearSampler", "inside and out", PLANE, uniform(-1.4, 1.4, 1, 2, 2, 3)),
    Case(
        "SpatialTransformer",
        "ordinary",
        PLANE,
        MAPS,
        target_shape=(2, 3),
        transform_type="affine",
        sampler_type="bilinear",
    ),
    Case("Correlation", "products", *PAIR, kernel_size=3, stride1=2, pad_size=1),
    Case("Correlation", "differences", *PAIR, max_displacement=3, stride2=2, pad_size=2, is_multiply=False),
    Case("Correlation", "no room", *PAIR, max_displacement=2).refused(),
]
