"""`mx.contrib`: the older path to `mx.nd.contrib` and `mx.sym.contrib`."""

from tenon.core.lazy import lazy_submodules
from tenon.mx import ndarray as _arrays
from tenon.mx import symbol as _symbols

nd = ndarray = vars(_arrays)["contrib"]
sym = symbol = vars(_symbols)["contrib"]

__getattr__ = lazy_submodules(__name__, "onnx")
