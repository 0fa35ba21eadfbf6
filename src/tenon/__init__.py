"""Tensors and deep learning in PyTorch's spelling, on machine code generated for your CPU."""

# Lists of names read better as paragraphs than as columns.
# ruff: noqa: I001, RUF022
# fmt: off

from math import e, inf, nan, pi
from typing import TYPE_CHECKING

from tenon import _einops, _late, _operators, autograd, cuda, nn, optim, sparse
from tenon._late import find as __getattr__  # noqa: F401
from tenon._operators import *  # noqa: F403
from tenon.autograd import enable_grad, is_grad_enabled, no_grad, set_grad_enabled
from tenon.autograd.anomaly import is_anomaly_enabled
from tenon.autograd.modes import inference_mode, is_inference_mode_enabled
from tenon.codegen.capacity import OutOfMemoryError
from tenon.codegen.threads import get_num_threads, set_num_threads
from tenon.core.device import Device as device, get_default_device, set_default_device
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
from tenon.settings import (
    are_deterministic_algorithms_enabled, get_float32_matmul_precision, get_num_interop_threads,
    is_deterministic_algorithms_warn_only_enabled, set_default_tensor_type, set_float32_matmul_precision,
    set_flush_denormal, set_num_interop_threads, use_deterministic_algorithms,
)

if TYPE_CHECKING:  # `_late` loads these on first use.
    from tenon.quantization import quantize
    from tenon.amp import GradScaler as GradScaler, autocast as autocast
    from tenon.drawing import draw
    from tenon.shapes import check, checked, spec, summary

_einops.install()

newaxis = None

__version__ = "0.1.0"

__all__ = [
    "are_deterministic_algorithms_enabled", "autograd", "bfloat16", "bool", "can_cast", "cdouble", "cfloat", "compile",
    "CompileError", "CompileWarning", "complex128", "complex64", "cuda", "device", "double", "dtype", "e",
    "enable_grad", "explain", "finfo", "float", "float16", "float32", "float64", "get_default_device",
    "get_default_dtype", "get_float32_matmul_precision", "get_num_threads", "half", "iinfo", "inf", "inference_mode",
    "int", "int16", "int32", "int64", "int8", "is_anomaly_enabled", "is_deterministic_algorithms_warn_only_enabled",
    "is_grad_enabled", "is_inference_mode_enabled", "load", "long", "nan", "newaxis", "nn", "no_grad", "optim", "pi",
    "promote_types", "result_type", "save", "set_default_device", "set_default_dtype", "set_default_tensor_type",
    "set_float32_matmul_precision", "set_grad_enabled", "set_num_threads", "set_printoptions", "ShapeError", "short",
    "Size", "TenonError", "Tensor", "uint16", "uint32", "uint64", "uint8", "use_deterministic_algorithms",
    "get_num_interop_threads", "set_flush_denormal", "set_num_interop_threads",
]
__all__ += ["check", "checked", "draw", "quantize", "spec", "summary"]
__all__ += _late.AMP_NAMES
__all__ += ["OutOfMemoryError", "sparse"]
__all__ += _operators.__all__
