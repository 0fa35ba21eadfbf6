"""An argument of the wrong Python type is named, with its operator."""

import pytest

import tenon
from tenon.core.errors import ArgumentTypeError
from tenon.nn import functional as F

CALLS = {
    "local_response_norm: size must be an int, but got list": lambda x: F.local_response_norm(x, [1]),
    "pixel_shuffle: upscale_factor must be an int, but got tuple": lambda x: F.pixel_shuffle(x, (2,)),
    "group_norm: num_groups must be an int, but got NoneType": lambda x: F.group_norm(x, None),
    "dropout: p must be a number, but got str": lambda x: F.dropout(x, p="0.5"),
    "prod: dim must be an int, but got list": lambda x: x.prod([1]),
    "aminmax: dim must be an int, but got tuple": lambda x: x.aminmax(dim=(1,)),
    "conv2d: groups must be an int, but got list": lambda x: F.conv2d(x, x, groups=[1]),
    "conv_tbc: pad must be an int, but got list": lambda x: tenon.conv_tbc(x[0], x[0], x[0, 0, 0], [1]),
    "hann_window: window_length must be an int, but got list": lambda x: tenon.hann_window([4]),
    "vander: N must be an int, but got list": lambda x: tenon.vander(x.flatten(), [2]),
    "relu: input must be a tensor, but got list": lambda x: F.relu([x]),
}


@pytest.mark.parametrize("message", CALLS)
def test_the_argument_is_named(message):
    with pytest.raises(ArgumentTypeError, match=message):
        CALLS[message](tenon.ones(1, 4, 2, 2))
