"""What stands for PyTorch's names in a file."""

from __future__ import annotations

from typing import Any

from tenon.core.device import CPU, META, Device
from tenon.core.dtypes import DType, QuantizedDType, quantized_dtype
from tenon.core.spec import Size, Spec
from tenon.core.state import MetaData
from tenon.core.tensor import Tensor, wrap
from tenon.formats import kinds
from tenon.formats.allowed import Maker, Stored, admit, with_attributes
from tenon.formats.blocks import checked_shape
from tenon.formats.source import Source, one_line
from tenon.nn.parameter import Parameter
from tenon.ops.attributes import is_tensor
from tenon.ops.layouts import Layout, sparse_coo
from tenon.prims.strided import extent
from tenon.sparse.creation import sparse_compressed_tensor, sparse_coo_tensor


@admit("torch._utils._rebuild_tensor_v2", "torch._utils._rebuild_tensor")
def _tensor(
    source: Source,
    storage: Stored,
    offset: int,
    shape: tuple,
    strides: tuple,
    requires_grad: bool = False,
    hooks: object = None,
    flags: dict | None = None,
) -> Tensor:
    return _flagged(storage.tensor(offset, shape, strides), requires_grad, flags)


@admit("torch._utils._rebuild_tensor_v3")
def _tensor_of_dtype(
    source: Source,
    storage: Stored,
    offset: int,
    shape: tuple,
    strides: tuple,
    requires_grad: bool,
    hooks: object,
    dtype: DType,
    flags: dict | None = None,
) -> Tensor:
    return _flagged(storage.tensor(offset, shape, strides, dtype), requires_grad, flags)


def _flagged(tensor: Tensor, requires_grad: bool, flags: dict | None) -> Tensor:
    """PyTorch conjugates and negates lazily, and saves the elements as they were before."""
    for flag in ("conj", "neg") if flags and tensor.device != META else ():
        if flags and flags.get(flag) is True:
            if tensor.numel() > max(2**20, extent(tensor.shape, tensor.stride())):
                raise ValueError(f"a large expanded tensor has the flag {flag!r}")
            tensor = getattr(tensor, flag)()
    return tensor.requires_grad_() if requires_grad else tensor


@admit("torch._utils._rebuild_qtensor")
def _quantized_in_storage(
    source: Source,
    storage: Stored,
    offset: int,
    shape: tuple,
    strides: tuple,
    parameters: tuple,
    requires_grad: bool = False,
    hooks: object = None,
) -> Tensor:
    if not isinstance(dtype := storage.kind.dtype, QuantizedDType):
        raise TypeError(f"a quantized tensor lies in a {storage.kind.name}")
    return _quantized(source, storage.tensor(offset, shape, strides, dtype._stored), parameters)


@admit("tenon.quantized")
def _quantized(source: Source, integers: Tensor, parameters: tuple | list) -> Tensor:
    from tenon.quantized.creation import restored  # Few files need the package.

    if source.is_meta:
        return wrap(MetaData(), Spec(integers._spec.shape, quantized_dtype(integers.dtype)))
    return restored(integers, *parameters)


@admit("torch._utils._rebuild_meta_tensor_no_storage")
def _meta_tensor(source: Source, dtype: DType, shape: tuple, strides: tuple, requires_grad: bool) -> Tensor:
    return wrap(MetaData(), Spec(checked_shape(source, shape), dtype)).requires_grad_(requires_grad)


@admit("torch._utils._rebuild_sparse_tensor", "torch._utils._rebuild_sparse_csr_tensor")
def _sparse_tensor(source: Source, layout: Layout, parts: tuple) -> Tensor:
    """The parts are the index tensors, the values and the size. What follows says if COO indices are coalesced."""
    count = 2 if layout is sparse_coo else 3
    *indices, values = tensors = parts[:count]
    if len(parts) <= count or not all(map(kinds.is_dense if not source.is_meta else is_tensor, tensors)):
        raise TypeError("a sparse tensor is not made of dense tensors and a size")
    shape = checked_shape(source, parts[count])
    if source.is_meta:
        return wrap(MetaData(), Spec(shape, values.dtype))
    if any(0 in each.stride() and each.numel() > 2**24 for each in indices):
        raise ValueError("a sparse tensor has large expanded indices")
    if layout is sparse_coo:
        return sparse_coo_tensor(*tensors, shape, is_coalesced=parts[3:] and parts[3] is True)
    return sparse_compressed_tensor(*tensors, shape, layout=layout, check_invariants=False)


@admit("torch.serialization._get_layout")
def _layout(source: Source, name: str) -> Layout:
    if name.removeprefix("torch.") not in Layout.__members__:
        raise source.error(f"has the layout {one_line(name)}, which Tenon lacks")
    return Layout[name.removeprefix("torch.")]


@admit("torch._utils._rebuild_parameter", "torch._utils._rebuild_parameter_with_state", "torch.nn.parameter.Parameter")
def _parameter(
    source: Source, data: Tensor, requires_grad: bool = True, hooks: object = None, state: object = None
) -> Any:
    return _annotated(Parameter(data, requires_grad), state)


@admit("torch._tensor._rebuild_from_type_v2", "torch._tensor._rebuild_from_type")
def _tensor_with_attributes(source: Source, maker: Maker, kind: Maker, arguments: tuple, state: object) -> Tensor:
    if "_from_type" in maker.name or not isinstance(tensor := maker.function(source, *arguments), Tensor):
        raise TypeError(f"{maker.name} does not make a tensor")
    return _annotated(tensor, state)


def _annotated(tensor: Tensor, state: Any) -> Tensor:
    """Keep the public attributes that hold plain values, such as a flag against weight decay."""
    items = state.items() if isinstance(state, dict) else ()
    plain = {key: item for key, item in items if isinstance(item, int | float | str | None) and isinstance(key, str)}
    return with_attributes(tensor, {key: item for key, item in plain.items() if not key.startswith("_")})


@admit("torch.Tensor", "numpy.ndarray")
def _only_named(source: Source) -> None:
    raise TypeError("it calls a class that may only be named")


@admit("torch.Size")
def _size(source: Source, sizes: tuple | list = ()) -> Size:
    if not all(type(size) is int for size in sizes):
        raise TypeError("torch.Size takes ints")
    return Size(sizes)


@admit("torch.device")
def _device(source: Source, kind: str, index: int | None = None) -> Device:
    return META if kind == "meta" else CPU
