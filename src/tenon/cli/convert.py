"""Convert weights from one format to another, or an MXNet checkpoint to ONNX.

The suffix of OUT chooses the format: .safetensors, .safetensors.index.json for shards, .pt or .pth, .ot, .npy, .npz or
.params. The result is read back and compared with IN, bit for bit, before it takes the place of OUT. For .onnx,
IN is a checkpoint's prefix or either of its files, and the result must pass ONNX's checker and give the same outputs.
"""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from tenon.cli import to_onnx
from tenon.cli.console import UsageError, counted, progress, size_text
from tenon.cli.contents import dotted, entries, is_array, is_encoded, leaves, stored_bytes
from tenon.core import dtypes
from tenon.core.errors import OperationError
from tenon.core.tensor import Tensor
from tenon.formats import kinds
from tenon.formats.reading import TITLES, Reader
from tenon.formats.sink import pieces, values_of
from tenon.formats.source import one_line, printable
from tenon.formats.writing import FORMATS, SUFFIXES, Writer, format_for


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `tenon convert`."""
    parser.add_argument("source", metavar="IN", help="any file that tenon.load reads")
    parser.add_argument("target", metavar="OUT", help="the file to write")
    parser.add_argument("--format", choices=FORMATS, help="the format of OUT, if its suffix does not say")
    parser.add_argument("--key", help="convert only this entry of a checkpoint, such as state_dict")
    floats = ("float16", "bfloat16", "float32", "float64")
    parser.add_argument("--dtype", choices=floats, help="give the floating-point tensors this dtype")
    parser.add_argument("--max-shard-size", metavar="SIZE", help="for shards, such as 2GB (default: 5GB)")
    to_onnx.add_arguments(parser)


def run(options: argparse.Namespace) -> int:
    """Convert the file."""
    return to_onnx.run(options) if to_onnx.is_asked_for(options) else _convert_weights(options)


def _convert_weights(options: argparse.Namespace) -> int:
    if not (format := options.format or format_for(options.target)):
        raise UsageError(f"{options.target} has none of the suffixes {', '.join(SUFFIXES)}; use one, or --format")
    if os.path.exists(options.target) and not os.path.isfile(options.target):
        raise UsageError(f"{options.target} is not a file, so it could not be read back")
    value = _prepared(Reader().path(options.source).value, options, format)
    arrays = [leaf for _, leaf in leaves(value) if is_array(leaf)]
    total = sum(map(stored_bytes, arrays))
    with progress("writing", total) as bar:
        writer = Writer(format, max_shard_size=options.max_shard_size, progress=bar.update)
        with writer.draft(value, options.target) as draft:
            bar.set_description("verifying", refresh=False)
            bar.update(-bar.n)
            _verify(value, Reader().path(draft).value, bar.update)
    summary = f"{counted(len(arrays), 'tensor')}, {size_text(total)}, verified"
    print(f"{printable(options.target)}: {TITLES[format]}, {summary}")
    return 0


def _prepared(value: Any, options: argparse.Namespace, format: str) -> Any:
    if options.key is not None:
        parts = {str(key): item for key, item in entries(value).items()}
        if options.key not in parts:
            raise OperationError(f"{options.source} has no entry {options.key!r}, only: {one_line(', '.join(parts))}")
        value = parts[options.key]
    if format == "npy" and len(parts := dict(entries(value))) == 1:
        (value,) = parts.values()
    if options.dtype:
        _cast([leaf for _, leaf in leaves(value) if kinds.is_dense(leaf)], getattr(dtypes, options.dtype))
    return value


def _cast(tensors: list[Tensor], dtype: dtypes.DType) -> None:
    """Give the floating-point tensors `dtype`, in place. Those that were the same elements still are."""
    groups: dict[object, list[Tensor]] = {}
    for tensor in tensors:
        if tensor.dtype.is_floating_point:
            groups.setdefault((tensor.data_ptr(), tensor._spec, tensor.stride()), []).append(tensor)
    for group in groups.values():
        converted = group[0].detach().to(dtype)
        for tensor in group:
            tensor.data = converted


def _verify(wanted: Any, found: Any, advance: Callable[[int], Any]) -> None:
    ours, theirs = dict(leaves(wanted)), dict(leaves(found))
    for path in ours | theirs:
        if path not in ours or path not in theirs or not _is_same(ours[path], theirs[path], advance):
            raise OperationError(f"{dotted(path) or 'the value'} did not read back the same, so nothing was written")


def _is_same(wanted: Any, found: Any, advance: Callable[[int], Any]) -> bool:
    if is_encoded(wanted) and is_encoded(found):
        _verify(kinds.as_call(wanted, ()), kinds.as_call(found, ()), advance)
        return True
    if not all(kinds.is_dense(each) or isinstance(each, np.ndarray) for each in (wanted, found)):
        wanted = wanted.item() if isinstance(wanted, np.generic) else wanted
        return repr(wanted) == repr(found) or (not is_array(wanted) and not is_array(found) and _alike(wanted, found))
    first, second = (values_of(each) if isinstance(each, Tensor) else each for each in (wanted, found))
    if first.dtype.kind in "SU":
        return np.array_equal(first, second)
    if (first.shape, first.dtype) != (second.shape, second.dtype):
        return False
    for ours, theirs in zip(pieces(first), pieces(second), strict=True):
        if not np.array_equal(ours, theirs):
            return False
        advance(len(ours))
    return True


def _alike(wanted: Any, found: Any) -> bool:
    """Sets have no order, and an empty container may come back as one of a simpler class."""
    return bool(wanted == found) or (hasattr(wanted, "__len__") and len(wanted) == 0 and not found)
