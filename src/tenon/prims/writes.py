"""The ways in which a tensor's memory changes: all of it at once, or only where an index points."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tenon.codegen.halves import HALVES, computed
from tenon.codegen.jit import shared_library
from tenon.codegen.target import current_target
from tenon.core import dtypes
from tenon.core.dispatch import run_quietly
from tenon.core.errors import OperationError
from tenon.core.spec import Spec
from tenon.core.state import Encoded, MetaData, thread
from tenon.core.tensor import Tensor
from tenon.kernels import loops
from tenon.kernels.buffer import Buffer
from tenon.kernels.executable import Executable
from tenon.kernels.program import Program
from tenon.prims.base import Native, can_lower

READ_ONLY = "this tensor shares a read-only array; clone() it first"


class Editing(Native):
    """A primitive of `(x, index, values)` whose result is `x` with some elements changed. `edit` runs it in place."""

    overwrites_first = takes_halves = True
    least_work = 1 << 12  # NumPy's `ufunc.at` is slow.

    def overwrite(self, x: np.ndarray, index: np.ndarray, values: np.ndarray) -> None:
        """Check `index`, and then change `x` itself."""
        raise NotImplementedError

    def reference(self, x: np.ndarray, index: np.ndarray, values: np.ndarray) -> np.ndarray:
        self.overwrite(result := x.copy(), index, values)
        return result

    @staticmethod
    @contextlib.contextmanager
    def editing(program: Program, x: Buffer, output: Buffer, combines: bool) -> Iterator[Buffer]:
        """Yield a copy of `x` for a kernel to change, which ends up in `output`. 16-bit floats round once."""
        target = Buffer.dense(x.shape, computed(x.dtype)) if combines and x.dtype in HALVES else output
        if target is not x:
            loops.copy(program, x, target)
        yield target
        if target is not output:
            loops.copy(program, target, output)

    @staticmethod
    def merge(x: np.ndarray, subscript: Any, values: np.ndarray, combine: np.ufunc | None) -> None:
        """Assign `values` to `x[subscript]`, or `combine` each in turn with what is there. 16-bit floats round once."""
        if combine is None:
            x[subscript] = values
            return
        total = x.astype(dtypes.widened(dtypes.from_numpy_dtype(x.dtype))._numpy, copy=False)
        combine.at(total, subscript, values.astype(total.dtype, copy=False))
        if total is not x:
            x[...] = total


def store(target: Tensor, value: Tensor) -> None:
    """Overwrite `target` with `value`, which has its shape and dtype. History is the caller's concern."""
    if target._detour is not None and isinstance(target._data, Encoded):
        target._data.overwrite(value)
    else:
        if thread.interpreter is not None:
            thread.interpreter.write(target, value)
        if thread.interpreter is None and type(target._data) is not MetaData:  # It may just have stepped aside.
            array, source = target._data, value._data
            if type(array) is not np.ndarray or type(source) is not np.ndarray:
                array, source = target._array("a write"), value._array("a write")
            if not array.flags.writeable:
                raise OperationError(READ_ONLY)
            try:
                array[...] = source
            except BaseException:
                target._storage.writes += 1  # Ctrl-C arrives here just after the write.
                raise
    count_write(target)


def edit(primitive: Editing, target: Tensor, index: Tensor, values: Tensor) -> None:
    """Do `store(target, primitive(target, index, values))` eagerly, touching only the elements that change."""
    specs = target._spec, index._spec, values._spec
    primitive.shape(*specs)
    x, *read = (tensor._array("a write") for tensor in (target, index, values))
    arrays = x, *(array.copy() if np.may_share_memory(array, x) else array for array in read)
    try:
        if values.numel() >= primitive.least_work and x.flags.c_contiguous and can_lower(primitive, specs, specs[:1]):
            executable = _in_place_kernel(primitive, specs, tuple(Buffer.describing(array).strides for array in arrays))
            executable.run((*arrays, executable.prepare(arrays), executable.new_arena()))
        else:
            run_quietly(primitive.overwrite, *arrays)
    except BaseException:
        target._storage.writes += 1  # As in `store`.
        raise
    count_write(target)


def count_write(target: Tensor) -> None:
    """Note that the memory of `target` has changed."""
    storage = target._storage
    storage.writes += 1
    if target._is_versioned:
        storage.version += 1


@functools.lru_cache(maxsize=256)
def _in_place_kernel(primitive: Editing, specs: Sequence[Spec], strides: Sequence[tuple[int, ...]]) -> Executable:
    program = Program(current_target(), specialise=False)
    inputs = [spec.new_buffer().restride(spec.shape, steps) for spec, steps in zip(specs, strides, strict=True)]
    primitive.lower(program, inputs[:1], *inputs)
    return Executable(program, [buffer.memory for buffer in inputs], shared_library(program.target))
