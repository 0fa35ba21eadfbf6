"""Automatic differentiation: `backward`, `grad`, custom functions, and checks of them."""

from tenon.autograd import functional
from tenon.autograd import modes as grad_mode  # noqa: F401  (PyTorch's name for it.)
from tenon.autograd.anomaly import detect_anomaly, set_detect_anomaly
from tenon.autograd.engine import backward, grad
from tenon.autograd.function import Function
from tenon.autograd.gradcheck import GradcheckError, gradcheck, gradgradcheck
from tenon.autograd.modes import enable_grad, inference_mode, is_grad_enabled, no_grad, set_grad_enabled
from tenon.autograd.variable import Variable
from tenon.core.lazy import lazy_submodules

__all__ = [
    "Function",
    "GradcheckError",
    "Variable",
    "backward",
    "detect_anomaly",
    "enable_grad",
    "functional",
    "grad",
    "gradcheck",
    "gradgradcheck",
    "inference_mode",
    "is_grad_enabled",
    "no_grad",
    "set_detect_anomaly",
    "set_grad_enabled",
]

__getattr__ = lazy_submodules(__name__, "profiler")
