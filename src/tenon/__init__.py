"""Tensors and deep learning in PyTorch's spelling, on machine code generated for your CPU."""

# Lists of names read better as paragraphs than as columns.
# ruff: noqa: I001, RUF022
# fmt: off

from math import e, inf, nan, pi

from tenon import autograd, cuda, nn, optim
from tenon.autograd import enable_grad, is_grad_enabled, no_grad, set_grad_enabled
from tenon.codegen.threads import get_num_threads, set_num_threads
from tenon.core.device import Device as device
from tenon.core.dtypes import (
    bfloat16, can_cast, complex64, complex128, float16, float32, float64, get_default_dtype, int8, int16, int32, int64,
    promote_types, set_default_dtype, uint8, uint16, uint32, uint64, DType as dtype, bool_ as bool, complex64 as cfloat,
    complex128 as cdouble, float16 as half, float32 as float, float64 as double, int16 as short, int32 as int,
    int64 as long,
)
from tenon.core.errors import CompileError, ShapeError, TenonError
from tenon.core.limits import finfo, iinfo
from tenon.core.printing import set_printoptions
from tenon.core.promotion import result_type
from tenon.core.spec import Size
from tenon.core.tensor import Tensor
from tenon.formats import load, save
from tenon.graph.compiled import CompileWarning, compile
from tenon.graph.explain import explain
from tenon.ops import history, protocols, writes  # noqa: F401  (These attach methods to Tensor.)
from tenon.ops.activation import log_softmax, softmax
from tenon.ops.arithmetic import (
    add, addcdiv, addcmul, atan2, clamp, clamp_max, clamp_min, div, floor_divide, fmod, lerp, maximum, minimum, mul,
    pow, remainder, square, sub, atan2 as arctan2, clamp as clip, div as divide, div as true_divide, mul as multiply,
    sub as subtract,
)
from tenon.ops.comparison import (
    allclose, bitwise_and, bitwise_left_shift, bitwise_not, bitwise_or, bitwise_right_shift, bitwise_xor, eq, equal, ge,
    gt, isclose, isfinite, isinf, isnan, le, logical_and, logical_not, logical_or, logical_xor, lt, masked_fill, ne,
    where, ge as greater_equal, gt as greater, le as less_equal, lt as less, ne as not_equal,
)
from tenon.ops.conversion import (
    BFloat16Tensor, BoolTensor, ByteTensor, CharTensor, DoubleTensor, FloatTensor, HalfTensor, IntTensor, LongTensor,
    ShortTensor, channels_last, clone, contiguous_format, is_complex, is_floating_point, is_tensor, numel,
    preserve_format,
)
from tenon.ops.convolution import conv1d, conv2d
from tenon.ops.creation import (
    arange, empty, empty_like, eye, full, full_like, linspace, ones, ones_like, zeros, zeros_like,
)
from tenon.ops.einsum import einsum
from tenon.ops.from_data import as_tensor, from_numpy, tensor
from tenon.ops.indexing import gather, index_add, index_select, masked_select, nonzero, scatter, scatter_add
from tenon.ops.ordering import argmax, argmin, argsort, max, min, sort, topk
from tenon.ops.products import addmm, baddbmm, bmm, dot, matmul, mm, mv, outer
from tenon.ops.random import (
    Generator, bernoulli, default_generator, get_rng_state, initial_seed, manual_seed, multinomial, normal, rand,
    rand_like, randint, randint_like, randn, randn_like, randperm, seed, set_rng_state,
)
from tenon.ops.rearranging import (
    cat, constant_pad_nd, diag, flip, hstack, repeat_interleave, roll, stack, tile, tril, triu, vstack, cat as concat,
    cat as concatenate,
)
from tenon.ops.recurrent import lstm
from tenon.ops.reduction import all, amax, amin, any, count_nonzero, cumsum, logsumexp, mean, norm, prod, std, sum, var
from tenon.ops.subscripts import index_put
from tenon.ops.unary import (
    abs, acos, asin, atan, ceil, conj, cos, cosh, erf, erfinv, exp, expm1, floor, frac, imag, log, log1p, log2, log10,
    nan_to_num, neg, real, reciprocal, relu, round, rsqrt, sigmoid, sign, sin, sinh, sqrt, tan, tanh, trunc,
    abs as absolute, acos as arccos, asin as arcsin, atan as arctan, neg as negative, trunc as fix,
)
from tenon.ops.views import (
    broadcast_tensors, broadcast_to, chunk, flatten, meshgrid, movedim, narrow, permute, reshape, select, split,
    squeeze, t, transpose, unbind, unflatten, unsqueeze,
    movedim as moveaxis, transpose as swapaxes, transpose as swapdims,
)

__version__ = "0.1.0"

__all__ = [
    "abs", "absolute", "acos", "add", "addcdiv", "addcmul", "addmm", "all", "allclose", "amax", "amin", "any", "arange",
    "arccos", "arcsin", "arctan", "arctan2", "argmax", "argmin", "argsort", "as_tensor", "asin", "atan", "atan2",
    "autograd", "baddbmm", "bernoulli", "bfloat16", "BFloat16Tensor", "bitwise_and", "bitwise_left_shift",
    "bitwise_not", "bitwise_or", "bitwise_right_shift", "bitwise_xor", "bmm", "bool", "BoolTensor", "broadcast_tensors",
    "broadcast_to", "ByteTensor", "can_cast", "cat", "cdouble", "ceil", "cfloat", "channels_last", "CharTensor",
    "chunk", "clamp", "clamp_max", "clamp_min", "clip", "clone", "CompileError", "complex128", "complex64", "concat",
    "concatenate", "conj", "constant_pad_nd", "contiguous_format", "conv1d", "conv2d", "cos", "cosh", "count_nonzero",
    "cuda", "cumsum", "default_generator", "device", "diag", "div", "divide", "dot", "double", "DoubleTensor", "dtype",
    "e", "einsum", "empty", "empty_like", "enable_grad", "eq", "equal", "erf", "erfinv", "exp", "expm1", "eye", "finfo",
    "fix", "flatten", "flip", "float", "float16", "float32", "float64", "FloatTensor", "floor", "floor_divide", "fmod",
    "frac", "from_numpy", "full", "full_like", "gather", "ge", "Generator", "get_default_dtype", "get_rng_state",
    "greater", "greater_equal", "gt", "half", "HalfTensor", "hstack", "iinfo", "imag", "index_add", "index_put",
    "index_select", "inf", "initial_seed", "int", "int16", "int32", "int64", "int8", "IntTensor", "is_complex",
    "is_floating_point", "is_grad_enabled", "is_tensor", "isclose", "isfinite", "isinf", "isnan", "le", "lerp", "less",
    "less_equal", "linspace", "log", "log10", "log1p", "log2", "log_softmax", "logical_and", "logical_not",
    "logical_or", "logical_xor", "logsumexp", "long", "LongTensor", "lstm", "lt", "manual_seed", "masked_fill",
    "masked_select", "matmul", "max", "maximum", "mean", "meshgrid", "min", "minimum", "mm", "moveaxis", "movedim",
    "mul", "multinomial", "multiply", "mv", "nan", "nan_to_num", "narrow", "ne", "neg", "negative", "nn", "no_grad",
    "nonzero", "norm", "normal", "not_equal", "numel", "ones", "ones_like", "optim", "outer", "permute", "pi", "pow",
    "preserve_format", "prod", "promote_types", "rand", "rand_like", "randint", "randint_like", "randn", "randn_like",
    "randperm", "real", "reciprocal", "relu", "remainder", "repeat_interleave", "reshape", "result_type", "roll",
    "round", "rsqrt", "scatter", "scatter_add", "seed", "select", "set_default_dtype", "set_grad_enabled",
    "set_printoptions", "set_rng_state", "ShapeError", "short", "ShortTensor", "sigmoid", "sign", "sin", "sinh", "Size",
    "softmax", "sort", "split", "sqrt", "square", "squeeze", "stack", "std", "sub", "subtract", "sum", "swapaxes",
    "swapdims", "t", "tan", "tanh", "TenonError", "Tensor", "tensor", "tile", "topk", "transpose", "tril", "triu",
    "true_divide", "trunc", "uint16", "uint32", "uint64", "uint8", "unbind", "unflatten", "unsqueeze", "var", "vstack",
    "where", "zeros", "zeros_like",
    "compile", "CompileWarning", "explain", "get_num_threads", "load", "save", "set_num_threads",
]
