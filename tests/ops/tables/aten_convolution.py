from tests.ops.cases import Case, Named, Refusal, normal
from tests.ops.old_torch import old

SEQUENCE, TAPS = normal(2, 2, 3), normal(2, 2, 2)
IMAGE, FILTERS, BIAS = normal(1, 2, 3, 4), normal(2, 2, 2, 3), normal(2)
VOLUME, CUBES = normal(1, 2, 3, 2, 3), normal(2, 2, 2, 1, 2)
# With these settings, FILTERS make GRAD's shape from IMAGE's. So do DEPTHWISE in two groups.
PADDING, STRIDE, DILATION, GRAD, DEPTHWISE = [1, 0], [2, 1], [2, 1], normal(1, 2, 2, 2), normal(2, 1, 2, 3)
SETTINGS, BACKWARD = (STRIDE, PADDING, DILATION), "aten.convolution_backward"


def vendor(name, stand_in, *args):
    """A row for another device's operator, whose answer `stand_in` gets from the same arguments on a CPU."""
    return Case(f"aten.{name}", "as on a CPU", *args).like(stand_in)


def forward(torch, x, weight, bias, padding, stride, dilation, groups, *_):
    return torch.conv2d(x, weight, bias, stride, padding, dilation, groups)


def unbiased(stand_in):
    return lambda torch, x, weight, *rest: stand_in(torch, x, weight, None, *rest)


def transposed(torch, x, weight, bias, padding, output_padding, stride, dilation, groups, *_):
    return torch.conv_transpose2d(x, weight, bias, stride, padding, output_padding, groups, dilation)


def gradients(torch, grad, x, weight, padding, stride=(1, 1), dilation=(1, 1), groups=1, *_, is_transposed=False):
    """The input or the weight may be only its sizes."""
    x, weight = (torch.zeros(each) if isinstance(each, tuple) else each for each in (x, weight))
    settings = stride, padding, dilation, is_transposed, [0, 0], groups
    return torch.ops.aten.convolution_backward(grad, x, weight, [2], *settings, [True] * 3)


def by_input(torch, sizes, grad, weight, *settings):
    return gradients(torch, grad, sizes, weight, *settings)[0]


def by_weight(torch, sizes, grad, x, *settings):
    return gradients(torch, grad, x, sizes, *settings)[1]


def transposed_by_input(torch, grad, weight, *settings):
    return gradients(torch, grad, GRAD.shape, weight, *settings, is_transposed=True)[0]


def transposed_by_weight(torch, sizes, grad, x, *settings):
    return gradients(torch, grad, x, sizes, *settings, is_transposed=True)[1]


def opaque(name):
    """Run an operator on MKL-DNN's layout, and return its result as an ordinary tensor."""
    return lambda torch, x, *args: getattr(torch.ops.aten, name)(x.to_mkldnn(), *args).to_dense()


def only(position):
    return lambda torch, *args: (torch.ops.aten if torch.__name__ == "torch" else torch.aten).convolution_backward(
        *args, [at == position for at in range(3)]
    )[position]


CASES = [
    Case("aten.conv1d", "same", SEQUENCE, TAPS, BIAS, [1], "same"),
    Case("aten.conv2d", "all settings", IMAGE, DEPTHWISE, BIAS, *SETTINGS, 2),
    Case("aten.conv3d", "ordinary", VOLUME, CUBES),
    Case("aten.conv_transpose1d", "all settings", SEQUENCE, TAPS, BIAS, [2], [1], [1], 1, [2]),
    Case("aten.conv_transpose2d", "strided", GRAD, FILTERS, None, STRIDE),
    Case("aten.conv_transpose3d", "ordinary", VOLUME, CUBES),
    Case("aten.conv_tbc", "padded", TAPS, TAPS, BIAS, 1),
    Case("aten.conv_tbc_backward", "padded", normal(3, 2, 2), TAPS, TAPS, BIAS, 1)
    .up_to_order(0, "PyTorch writes in place"),
    Case("aten.convolution", "transposed", GRAD, FILTERS, BIAS, *SETTINGS, True, [1, 0], 1),
    Case("aten._convolution", "ordinary", IMAGE, FILTERS, BIAS, *SETTINGS, False, [0, 0], 1, False, True, True, False),
    Case(
        "aten._convolution_nogroup", "transposed", GRAD.constant(), FILTERS.constant(), None, *SETTINGS, True, [1, 0]
    ).like(old("1.8.1", "_convolution_nogroup")),
    Case(BACKWARD, "ordinary", GRAD, IMAGE, FILTERS, [2], *SETTINGS, False, [0, 0], 1, [True] * 3),
    Case(BACKWARD, "transposed", IMAGE, GRAD, DEPTHWISE, [2], *SETTINGS, True, [0, 0], 2, [True] * 3),
    Case(BACKWARD, "much output padding", normal(2, 2, 6), SEQUENCE, TAPS, [2], [1], [0], [2], True, [1], 1, [True] * 3)
    .up_to_order(0, "PyTorch's second derivative fails"),
    Case(BACKWARD, "input alone", GRAD, IMAGE, FILTERS, None, *SETTINGS, False, [0, 0], 1).through(only(0)),
    Refusal(BACKWARD, "gradient of the wrong shape", IMAGE, IMAGE, FILTERS, [2], *SETTINGS, False, [0], 1, [True] * 3),
    Case("aten.im2col", "all settings", IMAGE, [2, 3], DILATION, PADDING, STRIDE),
    Case("aten.col2im", "all settings", normal(1, 6, 4), [3, 4], [2, 3], DILATION, PADDING, STRIDE),
    Case("aten.thnn_conv2d", "all settings", IMAGE, FILTERS, [2, 3], BIAS, STRIDE, PADDING),
    Case("aten.slow_conv3d", "all settings", VOLUME, CUBES, [2, 1, 2], BIAS, [2, 1, 1], [0, 0, 1]),
    Case("aten.slow_conv_dilated2d", "all settings", IMAGE, FILTERS, [2, 3], BIAS, *SETTINGS),
    Refusal("aten.slow_conv_dilated2d", "another kernel size", IMAGE, FILTERS, [2, 2]),
    Case("aten.slow_conv_dilated3d", "dilated", VOLUME, CUBES, [2, 1, 2], dilation=[2, 1, 1]),
    Case("aten.slow_conv_transpose2d", "all settings", GRAD, FILTERS, [2, 3], BIAS, STRIDE, PADDING, [1, 0], DILATION),
    Case("aten.slow_conv_transpose3d", "padded", VOLUME, CUBES, [2, 1, 2], padding=[1, 0, 1]),
    vendor("convolution_overrideable", lambda torch, *args: torch.convolution(*args),
           IMAGE, FILTERS, BIAS, *SETTINGS, False, [0, 0], 1),
    vendor("_nnpack_spatial_convolution", lambda torch, *args: forward(torch, *args, 1, 1),
           IMAGE, FILTERS, BIAS, PADDING, STRIDE),
    vendor("_nnpack_spatial_convolution_backward_input", lambda torch, x, *args: by_input(torch, (*x.shape,), *args),
           normal(1, 2, 1, 4).constant(), GRAD, FILTERS, PADDING),
    vendor("_nnpack_spatial_convolution_backward_weight",
           lambda torch, x, sizes, grad, padding: by_weight(torch, sizes, grad, x, padding),
           normal(1, 2, 1, 4), FILTERS.shape, GRAD, PADDING),
    Case("aten.mkldnn_convolution", "all settings", IMAGE, DEPTHWISE, BIAS, PADDING, STRIDE, DILATION, 2),
    vendor("mkldnn_convolution_backward_input", by_input,
           IMAGE.shape, GRAD, FILTERS, PADDING, STRIDE, DILATION, 1, True),
    vendor("mkldnn_convolution_backward_weights",
           lambda torch, sizes, grad, x, *settings: gradients(torch, grad, x, sizes, *settings)[1:],
           FILTERS.shape, GRAD, IMAGE, PADDING, STRIDE, DILATION, 1, True),
    vendor("to_mkldnn", lambda torch, x, dtype: x.to_mkldnn().to_dense().to(dtype), TAPS, Named("bfloat16")),
    vendor("to_mkldnn_backward", opaque("to_mkldnn_backward"), TAPS.constant(), TAPS.constant()),
    vendor("mkldnn_reshape", opaque("_mkldnn_reshape"), SEQUENCE.constant(), [3, -1]),
    vendor("_mkldnn_reshape", opaque("_mkldnn_reshape"), SEQUENCE.constant(), [3, -1]),
    vendor("_mkldnn_transpose", opaque("_mkldnn_transpose"), SEQUENCE.constant(), 0, 2),
    Case("aten._mkldnn_transpose_", "on a copy", SEQUENCE, 0, 2)
    .through(lambda tenon, x, *dims: tenon.aten._mkldnn_transpose_(x.clone(), *dims))
    .like(lambda torch, x, *dims: x.clone().transpose_(*dims)),
    vendor("mkldnn_reorder_conv2d_weight", opaque("mkldnn_reorder_conv2d_weight"), FILTERS.constant(), PADDING, STRIDE),
    vendor("mkldnn_reorder_conv3d_weight", opaque("mkldnn_reorder_conv3d_weight"), CUBES.constant()),
]  # fmt: skip

for name in ("cudnn_convolution", "cudnn_convolution_transpose", "miopen_convolution"):
    CASES.append(vendor(f"{name}_backward_bias", lambda torch, grad: grad.sum((0, 2, 3)), GRAD))

for name, weight in (("cudnn", FILTERS), ("miopen", FILTERS), ("miopen_depthwise", DEPTHWISE)):
    is_cudnn = name == "cudnn"
    rest = STRIDE, DILATION, 2 // weight.shape[1], False, True, *[False] * is_cudnn
    bias, adapt = ((), unbiased) if is_cudnn else ((BIAS,), lambda stand_in: stand_in)
    CASES += [
        vendor(f"{name}_convolution", adapt(forward), IMAGE, weight, *bias, PADDING, *rest),
        vendor(f"{name}_convolution_backward_input", by_input, IMAGE.shape, GRAD, weight, PADDING, *rest),
        vendor(f"{name}_convolution_backward_weight", by_weight, weight.shape, GRAD, IMAGE, PADDING, *rest),
    ]
    if weight is FILTERS:
        prefix = f"{name}_convolution_transpose"
        CASES += [
            vendor(prefix, adapt(transposed), GRAD, weight, *bias, PADDING, [1, 0], *rest),
            vendor(f"{prefix}_backward_input", transposed_by_input, IMAGE, weight, PADDING, *rest),
            vendor(f"{prefix}_backward_weight", transposed_by_weight, weight.shape, IMAGE, GRAD, PADDING, *rest),
        ]
