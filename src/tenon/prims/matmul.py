"""Matrix products."""

from __future__ import annotations

import contextlib
import functools
import importlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tenon.codegen.locks import awaited_by_fork
from tenon.core.dispatch import Call, Gradients
from tenon.core.dtypes import Kind, float32, float64
from tenon.core.errors import DTypeError, ShapeError, UnsupportedError
from tenon.core.settings import with_settings
from tenon.core.spec import Spec, broadcast
from tenon.core.tensor import Tensor
from tenon.kernels import contraction
from tenon.kernels.buffer import Buffer
from tenon.kernels.formula import Fused
from tenon.kernels.program import Program
from tenon.prims.base import Native, Producer
from tenon.prims.normalization import SumOfProducts
from tenon.prims.pointwise import conjugate
from tenon.prims.views import reshape, transposed

# OpenBLAS starts to share work between threads at about 2,300 multiplications (a matrix times a vector).
_ALWAYS_SERIAL = 2048
_SERIAL_GENERAL_PRODUCT = 1 << 17  # For two real matrices it starts at twice this.
# For so few rows, packing a weight takes longer than a dot product with each of its own.
_MOST_ROWS_FOR_DOTS, _SHORTEST_DOT = 2, 32
_blas_lock = awaited_by_fork()


class Bilinear(Native):
    """A primitive that is linear in each of two inputs, so that each one's gradient reads only the other."""

    saves = (0, 1)
    least_work = 1 << 17

    def has_kernel(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> bool:
        return outputs[0].dtype.is_floating_point

    def saved_for(self, wanted: Sequence[bool]) -> Sequence[int]:
        return self.saves if all(wanted) else (wanted.index(False),)

    @staticmethod
    def check_dtypes(first: Spec, second: Spec) -> None:
        """Raise unless both operands have one numeric dtype."""
        if first.dtype is not second.dtype:
            raise DTypeError(f"the operands must have one dtype, but are {first.dtype} and {second.dtype}")
        if first.dtype._kind is Kind.BOOL:
            raise UnsupportedError(f"not defined for {first.dtype}")


@with_settings
class MatMul(Bilinear, Producer):
    """`a @ b` for `(..., m, k)` and `(..., k, n)`. The leading axes broadcast."""

    def shape(self, a: Spec, b: Spec) -> Spec:
        self.check_dtypes(a, b)
        if a.shape[-1] != b.shape[-2]:
            raise ShapeError(
                f"cannot multiply {a.shape} by {b.shape}: "
                f"the first has {a.shape[-1]} columns, but the second has {b.shape[-2]} rows"
            )
        return Spec((*broadcast(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]), a.dtype)

    def reference(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return serial_matmul(a, b)

    def runner(self, inputs: Sequence[Spec], output: Any) -> Callable[..., Any]:
        a, b = inputs
        return (b.ndim == 2 and _quick_product(a, b.shape[1])) or super().runner(inputs, output)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        a, b = call.inputs
        a_wanted, b_wanted = call.wanted
        a_grad = self(grad, conjugate(transposed(b))) if a_wanted else None
        if not b_wanted:
            return a_grad, None
        if b.ndim == 2:  # One product over all the rows, not one for each batch and then a sum.
            a, grad = _rows(a), _rows(grad)
        return a_grad, self(conjugate(transposed(a)), grad)

    def work(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> int:
        return outputs[0].numel() * inputs[0].shape[-1]

    def lower_into(self, program: Program, epilogue: Fused, a: Buffer, b: Buffer) -> None:
        contraction.matmul(program, a, b, epilogue)


@with_settings
class Linear(Bilinear, Producer):
    """`x @ weight.T` for `(..., k)` and `(n, k)`. The weight's gradient comes out in the weight's own layout."""

    def shape(self, x: Spec, weight: Spec) -> Spec:
        self.check_dtypes(x, weight)
        if x.shape[-1] != weight.shape[1]:
            hint = "\nweight is laid out (out_features, in_features); did you mean weight.T?"
            raise ShapeError(
                f"input {x.shape} has {x.shape[-1]} features, but weight {weight.shape} takes {weight.shape[1]}."
                + (hint if x.shape[-1] == weight.shape[0] else "")
            )
        return Spec((*x.shape[:-1], weight.shape[0]), x.dtype)

    def reference(self, x: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return serial_matmul(x, weight.T)

    def runner(self, inputs: Sequence[Spec], output: Any) -> Callable[..., Any]:
        product = _quick_product(inputs[0], inputs[1].shape[0])
        return super().runner(inputs, output) if product is None else lambda x, weight: product(x, weight.T)

    def gradient(self, grad: Tensor, call: Call) -> Gradients:
        x, weight = call.inputs
        x_wanted, weight_wanted = call.wanted
        return (
            self(grad, conjugate(transposed(weight))) if x_wanted else None,
            MatMul()(transposed(_rows(grad)), conjugate(_rows(x))) if weight_wanted else None,
        )

    def work(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> int:
        return outputs[0].numel() * inputs[0].shape[-1]

    def lower(self, program: Program, outputs: Sequence[Buffer], *inputs: Buffer) -> None:
        x, weight = inputs
        (columns, depth), rows = weight.shape, math.prod(x.shape[:-1])
        is_along_rows = weight.strides[1] == 1 and depth >= _SHORTEST_DOT and x.dtype.itemsize > 2
        if rows > _MOST_ROWS_FOR_DOTS or weight.memory.steady or not is_along_rows:
            super().lower(program, outputs, *inputs)
            return
        sums, x_rows = outputs[0].reshape((rows, columns, 1)), x.reshape((rows, 1, depth))
        assert sums is not None and x_rows is not None
        SumOfProducts((2,)).lower(program, [sums], x_rows, weight.expand((1, columns, depth)))

    def lower_into(self, program: Program, epilogue: Fused, x: Buffer, weight: Buffer) -> None:
        if len(x.shape) == 1:
            epilogue = epilogue.map(lambda row: row.expand((1, *row.shape)))
        contraction.matmul(program, x, weight.permute((1, 0)), epilogue)


def serial_matmul(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return `a @ b` from one BLAS thread, since BLAS gives other bits on more. 16-bit floats sum in float32."""
    if a.itemsize == 2 and a.dtype.kind not in "iu":
        return serial_matmul(a.astype(np.float32), b.astype(np.float32)).astype(a.dtype)
    work = math.prod(a.shape[-2:]) * b.shape[-1]  # BLAS gets one matrix of a batch at a time.
    if work <= _ALWAYS_SERIAL or (work <= _SERIAL_GENERAL_PRODUCT and _is_general(a, b)):
        return np.matmul(a, b, order="C")
    with one_blas_thread():
        return np.matmul(a, b, order="C")


def _quick_product(a: Spec, columns: int) -> Callable[..., np.ndarray] | None:
    """Return what does `serial_matmul` for two small matrices of these sizes at less cost, if anything does."""
    # `dot` starts in a third of the time of `matmul`. It skips the NaN in 0 * inf if either operand is one number.
    if a.ndim != 2 or a.dtype not in (float32, float64) or min(*a.shape, columns) <= 1:
        return None
    if (work := a.numel() * columns) >= min(_SERIAL_GENERAL_PRODUCT, Bilinear.least_work):
        return None
    return np.ndarray.dot if work <= _ALWAYS_SERIAL or a.shape[0] != columns else _square_product


def _square_product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return serial_matmul(a, b) if np.may_share_memory(a, b) else a.dot(b)


def _is_general(a: np.ndarray, b: np.ndarray) -> bool:
    """Return whether NumPy takes `a @ b` for a product of two real matrices: no vector, and no Gram matrix."""
    if a.ndim < 2 or b.ndim < 2 or a.dtype.kind != "f":
        return False
    rows, columns = a.shape[-2], b.shape[-1]
    return rows > 1 and columns > 1 and (rows != columns or not np.may_share_memory(a, b))


@contextlib.contextmanager
def one_blas_thread(library: str = "numpy") -> Iterator[None]:
    """Import `library`, and keep its BLAS and NumPy's on one thread inside the block."""
    with _blas_lock, _blas(library).limit(limits=1):
        yield


@functools.cache
def _blas(library: str) -> Any:
    import threadpoolctl

    importlib.import_module(library)  # SciPy brings a BLAS of its own, and a controller sees only what is loaded.
    return threadpoolctl.ThreadpoolController().select(user_api="blas")


def _rows(x: Tensor) -> Tensor:
    return x if x.ndim == 2 else reshape(x, (math.prod(x.shape[:-1]), x.shape[-1]))
