"""Nudges every rounded result of a library by a few units in the last place, to learn what a program makes of that."""

import contextlib
import re
from unittest import mock

import ml_dtypes
import numpy as np

from tenon.core.dispatch import Primitive, View

_EXACT = re.compile(
    "clone|copy|cat|stack|select|gather|where|max(?!_)|min|sort|flip|roll|pad|fill|zero|ones|range|full|empty|neg|abs|"
    "relu|round|floor|ceil|trunc|sign|lift|take|view|scalar|split|unbind",
    re.IGNORECASE,
)


def _nudged(values, limits, run):
    """Zeros stay zero, and equal elements stay equal. In every other run, small ones move as much as a sum's may."""
    finite = np.where(np.isfinite(values), values, 0)
    size = np.abs(finite) if run % 2 else np.abs(finite).mean() * (finite != 0)
    nudged = values + 2 * float(limits.eps) * size * np.sin(finite % 1e6 * (1e4 + 977 * run) + run + 1)
    nudged = np.where(np.abs(values) < float(limits.tiny) * (run % 2), values * 0, nudged)  # Functions may underflow.
    return np.where(np.isnan(values), np.copysign(np.nan, run % 2 - 0.5), nudged)  # The sign of NaN is open.


def shaking(oracle, run):
    """Return a context in which PyTorch is shaken, or with no `oracle` Tenon is."""
    return _shaking_tenon(run) if oracle is None else _shaking_torch(oracle, run)


@contextlib.contextmanager
def _shaking_tenon(run):
    call = Primitive.__call__

    def shaken(primitive, *inputs):
        result = call(primitive, *inputs)
        is_exact = isinstance(primitive, View) or _EXACT.search(getattr(primitive, "name", type(primitive).__name__))
        for x in () if is_exact else result if isinstance(result, tuple) else [result]:
            if x.is_floating_point() and x.numel() and isinstance(x._data, np.ndarray) and x._data.flags.writeable:
                with np.errstate(all="ignore"):
                    x._data[...] = _nudged(x._data.astype(float), ml_dtypes.finfo(x._data.dtype), run)
        return result

    with mock.patch.object(Primitive, "__call__", shaken):
        yield


def _shaking_torch(torch, run):
    class Shaking(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            is_exact = function.is_view or _EXACT.search(function.__name__)
            for x in () if is_exact else result if isinstance(result, tuple | list) else [result]:
                if torch.is_tensor(x) and x.is_cpu and x.is_floating_point() and x.numel() and 0 not in x.stride():
                    values = _nudged(x.detach().double().numpy(), torch.finfo(x.dtype), run)
                    if "_euclidean_dist" in function.__name__:  # It is the square that is rounded.
                        values = np.hypot(values, np.sqrt(torch.finfo(x.dtype).eps) * values.mean() * (run % 2))
                    x.data.copy_(torch.tensor(values))
            return result

    return Shaking()
