from tests.mx.cases import Case, normal, uniform, values

IMAGE, PLANE = normal(1, 2, 4, 5), normal(1, 1, 5, 6)
WINDOW = {"kernel": (3, 2), "stride": (2, 3), "pad": (1, 1)}
SMALL, VOLUME = normal(1, 2, 2, 3), normal(1, 1, 3, 2, 2)
CUBE = {"kernel": (2, 2, 1), "stride": (2, 1, 1), "pad": (1, 0, 0)}

CASES = [
    Case("Convolution", "ordinary", IMAGE, normal(2, 2, 3, 2), normal(2), num_filter=2, **WINDOW).compiled(),
    Case(
        "Convolution",
        "groups and dilation",
        IMAGE,
        normal(2, 1, 2, 2),
        kernel=(2, 2),
        dilate=(2, 1),
        num_filter=2,
        num_group=2,
        no_bias=True,
    ),
    Case("Convolution", "sequence", normal(1, 2, 5), normal(1, 2, 2), normal(1), kernel=2, stride=2, num_filter=1),
    Case(
        "Convolution", "kernel too large", IMAGE, normal(1, 2, 5, 5), normal(1), kernel=(5, 5), num_filter=1
    ).refused(),
    *(
        Case("Pooling", f"{kind} {convention}", PLANE, pool_type=kind, pooling_convention=convention, **WINDOW)
        for kind in ("max", "avg", "sum")
        for convention in ("valid", "full")
    ),
    *(Case("Pooling", f"global {kind}", IMAGE, pool_type=kind, global_pool=True).compiled() for kind in ("max", "avg")),
    Case("Pooling", "padding uncounted", PLANE, pool_type="avg", count_include_pad=False, **WINDOW).compiled(),
    Case("Pooling", "overhang", PLANE, pool_type="avg", pooling_convention="full", kernel=(2, 3), stride=(2, 2)),
    Case(
        "Pooling",
        "the last window just reaches the image",
        normal(1, 1, 4, 6),
        kernel=(2, 2),
        stride=(2, 2),
        pad=(1, 1),
        pooling_convention="full",
    ).compiled(),
    Case("Pooling", "stride is 1", IMAGE, kernel=(3, 3)),
    Case("Pooling", "norm", uniform(0.5, 2, 1, 1, 3, 3), pool_type="lp", p_value=3, kernel=(2, 2)),
    Case("Pooling", "sequence", normal(1, 2, 5), kernel=(2,), stride=(2,), pooling_convention="full"),
    Case("Pooling", "volume", normal(1, 1, 3, 3, 2), kernel=(2, 2, 2), pool_type="avg"),
    Case("Pooling", "volume maxima", normal(1, 1, 3, 3, 2), kernel=(2, 2, 2)),
    Case("Pooling", "channels last", normal(1, 3, 3, 2), kernel=(2, 2), layout="NHWC"),
    Case("Pooling", "kernel too large", IMAGE, kernel=(5, 5)).refused(),
    Case("Convolution", "volume", VOLUME, normal(2, 1, 2, 2, 1), normal(2), num_filter=2, **CUBE).compiled(),
    Case(
        "Convolution",
        "channels last",
        normal(1, 3, 4, 2),
        normal(3, 2, 2, 2),
        normal(3),
        kernel=(2, 2),
        num_filter=3,
        layout="NHWC",
    )
    .defined_by(
        lambda x, weight, bias: (
            sum(x[:, i : i + 2, j : j + 3] @ weight[:, i, j].T for i in (0, 1) for j in (0, 1)) + bias
        )
    )
    .compiled(),
    Case("Convolution_v1", "ordinary", IMAGE, normal(2, 2, 3, 2), normal(2), num_filter=2, **WINDOW),
    Case(
        "Deconvolution",
        "adjusted",
        SMALL,
        normal(2, 1, 3, 2),
        normal(1),
        num_filter=1,
        no_bias=False,
        adj=(1, 2),
        **WINDOW,
    ).compiled(),
    Case(
        "Deconvolution",
        "groups and dilation",
        SMALL,
        normal(2, 1, 2, 2),
        kernel=(2, 2),
        dilate=(2, 1),
        num_filter=2,
        num_group=2,
    ),
    Case("Deconvolution", "target", SMALL, normal(2, 1, 3, 2), num_filter=1, target_shape=(4, 5), **WINDOW),
    Case(
        "Deconvolution", "target too large", SMALL, normal(2, 1, 3, 2), num_filter=1, target_shape=(9, 9), **WINDOW
    ).refused(),
    Case("Pooling", "negative sum of cubes", normal(1, 2, 6) - 1, kernel=2, stride=2, pool_type="lp", p_value=3),
    Case("Pooling", "norm of zeros", values([[0, 0, 1, 2]]), kernel=2, stride=2, pool_type="lp", p_value=2),
    Case("Pooling", "mean of nothing", normal(1, 1, 2), kernel=1, stride=2, pool_type="avg", pooling_convention="full"),
    Case("Deconvolution", "sequence", normal(1, 2, 3), normal(2, 1, 2), kernel=2, stride=2, num_filter=1),
    *(
        Case(
            "Pooling_v1",
            f"{kind} {convention}",
            PLANE,
            pool_type=kind,
            pooling_convention=convention,
            kernel=(2, 3),
            stride=(2, 2),
            pad=(1, 1),
        )
        for kind in ("max", "avg", "sum")
        for convention in ("valid", "full")
    ),
    Case("Pooling_v1", "global", IMAGE, pool_type="avg", global_pool=True),
    Case("im2col", "image", SMALL, **WINDOW),
    Case("im2col", "sequence", normal(1, 2, 5), kernel=(2,), dilate=(2,)).defined_by(
        lambda x: x[:, :, [0, 1, 2, 2, 3, 4]].reshape(1, 4, 3)
    ),
    Case("im2col", "volume", VOLUME, kernel=(1, 2, 2)).defined_by(lambda x: x.reshape(1, 3, 4).swapaxes(1, 2)),
    Case("col2im", "image", normal(1, 6, 4), output_size=(4, 3), **WINDOW),
    Case("col2im", "too few columns", normal(1, 6, 3), output_size=(4, 3), **WINDOW).refused(),
]
