"""The operators of `sparse`, and the forms that others take for sparse inputs.

A form gets the operator, its inputs and its settings, and returns None to decline: `Operator.run` then falls back on
dense copies. Results have the storage types that MXNet gives them.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from tenon.core import dtypes
from tenon.core.abstract import ShapesOnly
from tenon.core.state import thread
from tenon.core.tensor import Tensor, from_array
from tenon.mx import lazy
from tenon.mx.adapting import expect_same_shape, expect_shape
from tenon.mx.base import MXNetError
from tenon.mx.operators import indexing, reduction, slicing
from tenon.mx.registry import Operator, Settings, mxnet_operator, registered, spell_also
from tenon.mx.storage import all_rows, as_stype, copied, has_all_rows, is_sparse, retained, stype_of, zeros_of
from tenon.prims.base import is_differentiating
from tenon.prims.pointwise import cast
from tenon.prims.views import reshape
from tenon.sparse import products, rearranging
from tenon.sparse.entries import assemble, entries, linked, sample, taken
from tenon.sparse.pattern import Compressed, Pattern
from tenon.sparse.stored import holding, stored

_Form = Callable[..., Tensor | None]

_KEEPING_ZERO = """
    abs arcsin arcsinh arctan arctanh cbrt ceil degrees expm1 fix floor log1p negative radians relu rint round sign sin
    sinh sqrt square tan tanh trunc make_loss stop_gradient
"""
_ALSO_IN_SPARSE = """
    arccos arccosh cos cosh exp gamma gammaln log log10 log2 rsqrt sigmoid add_n ElementWiseSum elemwise_add
    elemwise_div elemwise_mul elemwise_sub
    broadcast_add broadcast_div broadcast_minus broadcast_mul broadcast_plus broadcast_sub
    cast_storage clip concat dot mean norm slice sum where zeros_like Embedding FullyConnected LinearRegressionOutput
    LogisticRegressionOutput MAERegressionOutput adam_update ftrl_update sgd_mom_update sgd_update
"""
_WITH_A_NUMBER = "plus minus mul div equal not_equal greater greater_equal lesser lesser_equal"


@mxnet_operator("cast_storage", keeps_shape=True)
def cast_storage(data: Tensor, *, stype: Literal["csr", "default", "row_sparse"]) -> Tensor:
    """Return `data` in the storage type `stype`."""
    return data if _is_inferring() else as_stype(data, stype)


@mxnet_operator("_sparse_retain", own_dtype=["indices"], keeps_shape=True)
def retain(data: Tensor, indices: Tensor) -> Tensor:
    """Return the row-sparse `data` with only the rows at `indices`."""
    if _is_inferring():
        return data
    if stype_of(data) != "row_sparse" or is_sparse(indices):
        raise MXNetError(f"data must be row_sparse and indices dense, but are {stype_of(data)} and {stype_of(indices)}")
    return retained(data, indices._array("retain"))


@mxnet_operator("_square_sum")
def square_sum(
    data: Tensor, *, axis: tuple[int, ...] | None = None, keepdims: bool = False, exclude: bool = False
) -> Tensor:
    """Return `sum(square(data))`. The sums of a row-sparse matrix's rows stay row-sparse with `keepdims`."""
    return registered("sum").body(data.square(), axis=axis, keepdims=keepdims, exclude=exclude)


@mxnet_operator("_scatter_plus_scalar", keeps_shape=True)
def scatter_plus_scalar(data: Tensor, *, scalar: float = 1, is_int: bool = True) -> Tensor:
    """Add `scalar` to the elements that are stored."""
    return data + cast(scalar, data.dtype)


@mxnet_operator("_scatter_minus_scalar", keeps_shape=True)
def scatter_minus_scalar(data: Tensor, *, scalar: float = 1, is_int: bool = True) -> Tensor:
    """Subtract `scalar` from the elements that are stored."""
    return data - cast(scalar, data.dtype)


@mxnet_operator("_scatter_elemwise_div", keeps_shape=True)
def scatter_elemwise_div(lhs: Tensor, rhs: Tensor) -> Tensor:
    """Divide by `rhs`. Of a row-sparse `lhs`, only the rows that are stored are divided."""
    return registered("elemwise_div").body(lhs, rhs)


@mxnet_operator("_contrib_getnnz", gives=lambda: dtypes.int64)
def getnnz(data: Tensor, *, axis: int | None = None) -> Tensor:
    """Return the number of entries that a CSR matrix stores: in all, or along `axis`."""
    if axis not in (None, 0, 1) or data.ndim != 2 or not (_is_inferring() or stype_of(data) == "csr"):
        raise MXNetError(f"data must be csr and axis None, 0 or 1, but they are {stype_of(data)} and {axis}")
    if _is_inferring():
        return zeros_of((1 if axis is None else data.size(1 - axis),), dtypes.int64, "default")
    pattern = stored(data).pattern
    counts = [pattern.count] if axis is None else np.diff(pattern.compressed(1 - axis)[0].edges)
    return from_array(np.asarray(counts, np.int64))


def _is_inferring() -> bool:
    """Return whether only shapes are wanted, which no storage type changes."""
    return isinstance(thread.interpreter, ShapesOnly)


def _form(names: str, has_gradient: bool = False) -> Callable[[_Form], _Form]:
    """Declare the sparse form of some operators. Unless it `has_gradient`, a sparse input's is found densely."""

    def declare(form: _Form) -> _Form:
        for operator in map(registered, names.split()):
            operator.on_sparse, operator.has_sparse_gradient = form, has_gradient
        return form

    return declare


@_form("cast_storage _sparse_retain _contrib_getnnz", has_gradient=True)
def _own_body(operator: Operator, *inputs: Tensor, **settings: Any) -> Tensor:
    return operator.body(*inputs, **settings)


@_form("_copy", has_gradient=True)
def _same(operator: Operator, data: Tensor) -> Tensor:
    return data


@_form("zeros_like", has_gradient=True)
def _zeros_like(operator: Operator, data: Tensor) -> Tensor:
    return zeros_of(data._spec.shape, data.dtype, stype_of(data))


@_form(_KEEPING_ZERO)
@_form("_scatter_plus_scalar _scatter_minus_scalar", has_gradient=True)
def _on_values(operator: Operator, data: Tensor, **settings: Any) -> Tensor:
    pattern, values = entries(data)
    return assemble(pattern, operator.body(values, **settings))


@_form(" ".join(["clip", *(f"_{name}_scalar" for name in _WITH_A_NUMBER.split())]))
def _if_zero_stays(operator: Operator, data: Tensor, **settings: Any) -> Tensor | None:
    is_scaling = operator.name in ("_mul_scalar", "_div_scalar")
    stays = is_scaling or not operator.body(zeros_of((1,), data.dtype, "default"), **settings).item()
    return _on_values(operator, data, **settings) if stays else None


@_form("elemwise_add elemwise_sub add_n", has_gradient=True)
def _sum_of_all(operator: Operator, *inputs: Tensor, **settings: Any) -> Tensor | None:
    if len(stypes := {stype_of(x) for x in inputs} - {"default"}) > 1:
        return None
    expect_same_shape(**{f"input {position}": x for position, x in enumerate(inputs)})
    terms = [inputs[0], -inputs[1]] if operator.name == "elemwise_sub" else list(inputs)
    total, *others = sorted(terms, key=is_sparse)
    for term in others:
        total = total + term
    return as_stype(total, "default") if operator.name == "add_n" and stypes == {"csr"} else total


@_form("elemwise_mul")
def _product(operator: Operator, lhs: Tensor, rhs: Tensor) -> Tensor | None:
    if len({stype_of(lhs), stype_of(rhs)} - {"default"}) > 1:
        return None
    expect_same_shape(lhs=lhs, rhs=rhs)
    if not (is_sparse(lhs) and is_sparse(rhs)):
        return lhs * rhs
    either = stored(lhs.detach() + rhs.detach()).pattern  # MXNet stores what either factor does.
    return assemble(either, sample(lhs, either) * sample(rhs, either))


@_form("broadcast_add broadcast_sub")
def _shifted(operator: Operator, lhs: Tensor, rhs: Tensor) -> Tensor | None:
    is_alike = lhs._spec.shape == rhs._spec.shape and "default" in (stype_of(lhs), stype_of(rhs))
    return _sum_of_all(registered(operator.name.replace("broadcast", "elemwise")), lhs, rhs) if is_alike else None


@_form("broadcast_mul broadcast_div")
def _scaled(operator: Operator, lhs: Tensor, rhs: Tensor) -> Tensor | None:
    sizes = (*[1] * (2 - rhs.ndim), *rhs._spec.shape)
    if stype_of(lhs) != "csr" or is_sparse(rhs) or len(sizes) != 2:
        return None
    if any(size not in (1, own) for size, own in zip(sizes, lhs._spec.shape, strict=True)):
        return None
    pattern, values = entries(lhs)
    return assemble(pattern, operator.body(values, sample(reshape(rhs, sizes), pattern)))


@_form("_scatter_elemwise_div")
def _rows_divided(operator: Operator, lhs: Tensor, rhs: Tensor) -> Tensor | None:
    if stype_of(lhs) != "row_sparse":
        return None
    expect_same_shape(lhs=lhs, rhs=rhs)
    pattern, values = entries(lhs)
    return assemble(pattern, operator.body(values, sample(as_stype(rhs, "row_sparse"), pattern)))


@_form("sum mean")
def _summed(operator: Operator, data: Tensor, *, axis: Any, keepdims: bool, exclude: bool) -> Tensor | None:
    if not (axes := reduction.chosen_axes(data, axis, exclude)):
        return None
    total = as_stype(data.sum(axes, keepdims, dtype=data.dtype), "default")
    count = math.prod(map(data.size, axes))
    return registered("_div_scalar").body(total, scalar=count) if operator.name == "mean" else total


@_form("_square_sum", has_gradient=True)
def _squares_summed(operator: Operator, data: Tensor, *, axis: Any, keepdims: bool, exclude: bool) -> Tensor:
    axes = reduction.chosen_axes(data, axis, exclude)
    total = data.square().sum(axes, keepdims, dtype=data.dtype) if axes else data.square()
    return total if keepdims and axes == (1,) and stype_of(data) == "row_sparse" else total.to_dense()


@_form("norm", has_gradient=True)
def _norm(operator: Operator, data: Tensor, **settings: Any) -> Tensor | None:
    if settings["axis"] or settings["keepdims"]:
        return None
    values = entries(data)[1]
    return operator.body(values if values.numel() else zeros_of((1,), data.dtype, "default"), **settings)


@_form("slice")
def _block(operator: Operator, data: Tensor, *, begin: Any, end: Any, step: Any) -> Tensor | None:
    parts = slicing.slices_of(data, begin, end, step)
    if stype_of(data) != "csr" or any(part.step not in (None, 1) for part in parts):
        return None
    for axis, part in enumerate(parts):
        span = range(data.size(axis))[part]
        data = rearranging.narrowed(data, axis, span.start, len(span))
    return data


@_form("take")
def _rows_taken(operator: Operator, a: Tensor, indices: Tensor, *, axis: int, mode: str) -> Tensor | None:
    if stype_of(a) != "csr" or is_sparse(indices) or axis != 0 or indices.ndim != 1:
        return None
    return rearranging.index_select(a, 0, indexing.inside(indices, a.size(0), mode))


@_form("Concat")
def _stacked(operator: Operator, *inputs: Tensor, **settings: Any) -> Tensor | None:
    return rearranging.cat(inputs) if settings["dim"] == 0 and {stype_of(x) for x in inputs} == {"csr"} else None


@_form("Embedding", has_gradient=True)
def _embedded(operator: Operator, data: Tensor, weight: Tensor, **settings: Any) -> Tensor | None:
    if is_sparse(data) or stype_of(weight) != "row_sparse":
        return None
    count, width = expect_shape("weight", weight, (settings["input_dim"], settings["output_dim"]))._spec.shape
    read = Pattern((count,), indexing.inside(data, count, "clip")._array("Embedding").reshape(1, -1))
    rows = reshape(sample(weight.detach(), read), (*data._spec.shape, width)).detach()
    return linked(rows, "Embedding", [weight], lambda grad, _: [assemble(read, reshape(grad, (read.count, width)))])


@_form(" ".join(lazy.OPERATORS), has_gradient=True)
def _updated(operator: Operator, weight: Tensor, *others: Tensor, **settings: Any) -> Tensor:
    lazy.run_in_place(operator, (moved := copied(weight.detach()), *others), settings)
    return moved


@_form("dot", has_gradient=True)
def _dot(operator: Operator, lhs: Tensor, rhs: Tensor, **settings: Any) -> Tensor | None:
    stypes, wanted = (stype_of(lhs), stype_of(rhs)), settings["forward_stype"]
    if stypes == ("default", "csr") and lhs.ndim == 2:
        left, right = _oriented(lhs, rhs, settings)
        if wanted == "default" or (wanted is None and settings["transpose_a"]):
            return left @ right
        return as_stype(products.smm(right.t(), left.t()).t(), wanted or "csr")
    if stypes[0] != "csr" or stypes[1] == "csr" or rhs.ndim > 2 or (is_sparse(rhs) and settings["transpose_b"]):
        return None
    left, right = _oriented(lhs, rhs, settings)
    if is_differentiating([left]) or right.ndim == 1:
        result = left @ as_stype(right, "default")
    else:
        result = _with_sparse_gradient(left, right, is_row_sparse=settings["transpose_a"] and wanted != "default")
    is_tall = settings["transpose_a"] and not settings["transpose_b"]
    return as_stype(result, wanted or ("row_sparse" if is_tall else "default"))


def _oriented(lhs: Tensor, rhs: Tensor, settings: Settings) -> tuple[Tensor, Tensor]:
    left, right = (
        (rearranging.transposed(x) if is_sparse(x) else x.t()) if settings[key] else x
        for x, key in ((lhs, "transpose_a"), (rhs, "transpose_b"))
    )
    if left.size(-1) != right.size(0):
        sizes = left.size(-1), right.size(0)
        raise MXNetError(f"lhs {lhs._spec.shape} and rhs {rhs._spec.shape} meet with sizes {sizes}")
    return left, right


def _with_sparse_gradient(matrix: Tensor, weight: Tensor, is_row_sparse: bool) -> Tensor:
    """Return `matrix @ weight`. The gradient of `weight`, which may be row-sparse, has the rows that are read."""
    factor, table = matrix, weight.detach()
    if has_all_rows(table):
        table = all_rows(table)
    elif is_sparse(table):  # The rows that are read become the table.
        rows, order = stored(matrix).pattern.compressed(0)
        read = Pattern((table.size(0),), (rows.minor,))
        table = sample(table, read.merging.pattern)
        packed = Compressed((matrix.size(0), table.size(0)), 0, rows.edges.astype(np.int64), read.slots, False)
        factor = holding(packed, taken(stored(matrix).values, order))
    result = products.filled_rows_product(factor, table) if is_row_sparse else factor @ table

    def backward(grad: Tensor, wanted: Any, matrix: Tensor, weight: Tensor) -> list[Tensor | None]:
        return [None, products.filled_rows_product(rearranging.transposed(matrix), grad.to_dense())]

    return linked(result, "Dot", [matrix, weight], backward, saves=True)


for _name in (_KEEPING_ZERO + _ALSO_IN_SPARSE).split():
    spell_also(_name, f"_sparse_{_name}")
