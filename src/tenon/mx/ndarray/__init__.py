"""`mx.nd`: arrays, and every operator as a function that runs at once."""

from typing import TYPE_CHECKING, Any

from tenon.mx.namespaces import populate as _populate
from tenon.mx.ndarray import control as _control
from tenon.mx.ndarray import sparse_arrays as _sparse_arrays
from tenon.mx.ndarray import sparse_creation as _sparse_creation
from tenon.mx.ndarray import utils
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
from tenon.mx.ndarray.calling import apply as _apply
from tenon.mx.ndarray.creation import (  # noqa: F401
    array,
    concatenate,
    empty,
    from_dlpack,
    from_numpy,
    from_tenon,
    moveaxis,
    onehot_encode,
    to_dlpack_for_read,
    to_dlpack_for_write,
    waitall,
)
from tenon.mx.ndarray.files import load, load_frombuffer, save  # noqa: F401
from tenon.mx.ndarray.ndarray import NDArray  # noqa: F401
from tenon.mx.ndarray.sparse_arrays import BaseSparseNDArray, CSRNDArray, RowSparseNDArray  # noqa: F401

_populate(__name__, _apply)
for _module, _names in (
    (_sparse_arrays, "BaseSparseNDArray CSRNDArray RowSparseNDArray add divide multiply subtract"),
    (_sparse_creation, "array csr_matrix empty row_sparse_array zeros"),
):
    vars(globals()["sparse"]).update({name: getattr(_module, name) for name in _names.split()})
sparse_retain = globals()["sparse"].retain
vars(globals()["contrib"]).update(cond=_control.cond, foreach=_control.foreach, while_loop=_control.while_loop)
utils.zeros = globals()["zeros"]

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
