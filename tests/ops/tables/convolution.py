import importlib

from tests.ops.cases import INF, NAN, Case, Refusal, each_dtype, normal, values

IMAGE, FILTERS = normal(1, 2, 3, 4), normal(2, 2, 2, 3)
VOLUME, CUBES = normal(1, 2, 3, 2, 3), normal(2, 2, 2, 1, 2)
SEQUENCE, TAPS = normal(2, 2, 3), normal(2, 3, 2)


def grad(name, *args, **kwargs):
    def call(torch, *args, **kwargs):
        return getattr(importlib.import_module(f"{torch.__name__}.nn.grad"), name)(*args, **kwargs)

    return Case(name, "nn.grad", *args, **kwargs).through(call)


CASES = [
    Case("conv3d", "ordinary", VOLUME, CUBES, normal(2)),
    Case("conv3d", "all settings", VOLUME, normal(2, 1, 2, 2, 2), None, (2, 1, 1), (1, 0, 1), (1, 1, 2), 2),
    Case("conv3d", "unbatched, same", normal(2, 2, 2, 2), CUBES, padding="same"),
    Case("conv3d", "empty batch", normal(0, 2, 2, 2, 2), CUBES, normal(2)),
    Refusal("conv3d", "a sequence", SEQUENCE, CUBES),
    Refusal("conv3d", "two strides", VOLUME, CUBES, stride=(1, 1)),
    *each_dtype("conv3d", (1, 1, 2, 2, 2), (2, 1, 2, 1, 2), (2,)),
    Case("conv_transpose1d", "all settings", SEQUENCE, TAPS, normal(6), 3, 1, 2, 2, 2),
    Case("conv_transpose1d", "output padding beyond the stride", SEQUENCE, TAPS, output_padding=2, dilation=3),
    Case("conv_transpose1d", "unbatched", normal(2, 3), TAPS, normal(3)),
    Case("conv_transpose1d", "NaN and infinity", values([1.0, INF, 2.0, NAN]).constant(), normal(1, 1, 2).constant()),
    Refusal("conv_transpose1d", "padding leaves nothing", SEQUENCE, TAPS, padding=3),
    Refusal("conv_transpose1d", "output padding too large", SEQUENCE, TAPS, stride=2, output_padding=2),
    Case("conv_transpose2d", "ordinary", IMAGE, FILTERS, normal(2)),
    Case("conv_transpose2d", "upsampling", IMAGE, FILTERS, stride=(2, 1), padding=1, output_padding=(1, 0)),
    Case("conv_transpose2d", "depthwise", IMAGE, normal(2, 1, 2, 2), groups=2),
    Case("conv_transpose2d", "empty batch", normal(0, 2, 2, 2), FILTERS, normal(2)),
    Refusal("conv_transpose2d", "channels differ", normal(1, 3, 2, 2), FILTERS),
    Refusal("conv_transpose2d", "bias too short", IMAGE, FILTERS, normal(2), groups=2),
    Refusal("conv_transpose2d", "same", IMAGE, FILTERS, padding="same"),
    *each_dtype("conv_transpose2d", (1, 2, 1, 2), (2, 1, 2, 2), (1,), without=("uint8", "int32")),
    Case("conv_transpose3d", "all settings", VOLUME, CUBES, normal(4), (1, 2, 1), (1, 0, 1), (0, 1, 0), 2, (2, 1, 1)),
    Case("convolution", "ordinary", IMAGE, FILTERS, normal(2), [1, 2], [0, 1], [1, 1], False, [0, 0], 1),
    Case("convolution", "transposed", SEQUENCE, TAPS, None, [2], [1], [1], True, [1], 2),
    Refusal("convolution", "unbatched", normal(2, 3, 4), FILTERS, None, [1], [0], [1], False, [0], 1),
    Case("conv_tbc", "padded", normal(4, 2, 3), TAPS, normal(2), 1),
    Refusal("conv_tbc", "channels differ", normal(4, 2, 2), TAPS, normal(2)),
    Refusal("conv_tbc", "a matrix", normal(4, 3), TAPS, normal(2)),
    Case("unfold", "ordinary", IMAGE, 2),
    Case("unfold", "all settings", IMAGE, (2, 3), (2, 1), (1, 0), (2, 1)),
    Case("unfold", "unbatched, one tap", normal(2, 2, 2), 1),
    Case("unfold", "empty batch", normal(0, 2, 3, 3), 2),
    Refusal("unfold", "kernel too large", IMAGE, 4),
    Refusal("unfold", "no channels", normal(1, 0, 3, 3), 2),
    Refusal("unfold", "a volume", VOLUME, 2),
    *each_dtype("unfold", (1, 1, 2, 3), kernel_size=2),
    Case("fold", "overlapping", normal(2, 4, 6), (3, 4), 2),
    Case("fold", "all settings", normal(1, 6, 4), (3, 4), (2, 3), (2, 1), (1, 0), (2, 1)),
    Case("fold", "unbatched tiles with a gap", normal(8, 4), 5, 2, stride=3),
    Case("fold", "empty batch", normal(0, 4, 4), 3, 2),
    Refusal("fold", "rows do not divide", normal(1, 5, 4), 3, 2),
    Refusal("fold", "too many columns", normal(1, 4, 5), 3, 2),
    *each_dtype("fold", (1, 4, 2), output_size=(2, 3), kernel_size=2),
    grad("conv1d_input", (2, 3, 7), TAPS, SEQUENCE, stride=2),
    grad("conv1d_weight", normal(2, 3, 7), (2, 3, 2), SEQUENCE, stride=2),
    grad("conv2d_input", (1, 4, 2, 4), FILTERS, IMAGE, padding=1, groups=2),
    grad("conv2d_weight", normal(1, 4, 2, 4), (2, 2, 2, 3), IMAGE, padding=1, groups=2),
    grad("conv3d_input", (1, 2, 4, 2, 4), CUBES, VOLUME),
    grad("conv3d_weight", normal(1, 2, 4, 2, 4), (2, 2, 2, 1, 2), VOLUME),
]
