"""Convolutions over one and three axes, and the columns of an image, against their references."""

import pytest

from tenon.core.dtypes import float32
from tenon.core.spec import Spec
from tenon.ops.convolving import symmetric_window
from tenon.prims.convolution import Convolution, ConvolutionInputGrad, ConvolutionWeightGrad
from tenon.prims.unfolding import Columns, ColumnsGrad
from tests.kernels.harness import check_kernel, normal

# The input's shape, the weight's, the stride, padding and dilation, and the groups.
CONVOLUTIONS = {
    "sequence": ((2, 5, 23), (19, 5, 3), (2, 3, 2), 1),
    "depthwise sequence": ((3, 21, 17), (21, 1, 4), (3, 2, 1), 21),
    "volume": ((2, 6, 5, 7, 6), (18, 3, 2, 3, 2), ((2, 1, 1), (1, 0, 2), (1, 2, 1)), 2),
    "volume, one tap": ((2, 9, 3, 4, 5), (17, 9, 1, 1, 1), ((1, 2, 1), 0, 1), 1),
    "depthwise volume, dilated": ((1, 3, 7, 2, 3), (3, 1, 3, 1, 2), ((3, 1, 2), (4, 0, 1), (2, 1, 1)), 3),
    "depthwise volume": ((2, 11, 5, 5, 6), (11, 1, 3, 3, 2), ((2, 1, 1), 1, 1), 11),
}
COLUMNS = {
    "overlapping": ((2, 3, 9, 21), (3, 2), (1, (1, 2), (1, 3))),
    "tiles": ((1, 5, 13, 22), (4, 4), (4, 0, 1)),
    "strided and dilated": ((2, 2, 14, 9), (4, 3), ((4, 3), 1, (2, 4))),
}


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_convolution_and_both_gradients(name, target, specialise):
    x_shape, weight_shape, settings, groups = CONVOLUTIONS[name]
    forward = Convolution(symmetric_window(len(x_shape) - 2, *settings), groups)
    x, weight = normal(*x_shape), normal(*weight_shape)
    grad = normal(*forward.shape(Spec(x_shape, float32), Spec(weight_shape, float32)).shape)
    check_kernel(forward, [x, weight], target, specialise)
    check_kernel(ConvolutionInputGrad(forward, x_shape), [grad, weight], target, specialise)
    check_kernel(ConvolutionWeightGrad(forward, weight_shape), [grad, x], target, specialise)


@pytest.mark.parametrize("name", COLUMNS)
def test_columns_and_their_gradient(name, target, specialise):
    shape, kernel, settings = COLUMNS[name]
    forward, x = Columns(symmetric_window(2, *settings), kernel), normal(*shape, order=(0, 2, 3, 1))
    check_kernel(forward, [x], target, specialise)
    check_kernel(ColumnsGrad(forward, shape), [normal(*forward.reference(x).shape)], target, specialise)
