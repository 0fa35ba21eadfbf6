"""`mx.nd`: arrays, and every operator as a function that runs at once."""

from typing import TYPE_CHECKING, Any

from tenon.mx.namespaces import populate as _populate
from tenon.mx.ndarray.arithmetic import (  # noqa: F401
    add,
    divide,
    equal,
    greater,
    greater_equal,
    lesser,
    lesser_equal,
    logical_and,
    logical_or,
    logical_xor,
    maximum,
    minimum,
    modulo,
    multiply,
    not_equal,
    power,
    subtract,
    true_divide,
)
from tenon.mx.ndarray.creation import array, concatenate, empty, from_numpy, from_tenon, moveaxis, waitall  # noqa: F401
from tenon.mx.ndarray.files import load, load_frombuffer, save  # noqa: F401
from tenon.mx.ndarray.ndarray import NDArray  # noqa: F401
from tenon.mx.ndarray.ndarray import apply as _apply

_populate(__name__, _apply)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
