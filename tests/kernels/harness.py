"""Runs a primitive's kernel on buffers that end at a forbidden page, and compares it with the reference."""

import ctypes
import mmap

import numpy as np

from tenon.codegen.jit import shared_library
from tenon.core.dispatch import run_quietly
from tenon.core.spec import Spec
from tenon.kernels.buffer import Buffer
from tenon.kernels.executable import Executable
from tenon.kernels.program import Program

_libc = ctypes.CDLL(None)


def guarded(layout, at_end=True):
    """Return an array with the dense `layout`, flush against one of two pages that kill the process if touched."""
    nbytes, page = layout.size * layout.dtype.itemsize, mmap.PAGESIZE
    room = -(-nbytes // page) * page
    block = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    block[:] = 0xFF  # NaN as a float, so that an element left unwritten shows.
    for guard in (0, page + room):
        assert _libc.mprotect(ctypes.c_void_p(block.ctypes.data + guard), ctypes.c_size_t(page), 0) == 0
    strides = [stride * layout.dtype.itemsize for stride in layout.strides]
    return np.ndarray(layout.shape, layout.dtype, block, page + (room - nbytes if at_end else 0), strides)


def guarded_copy(array, at_end):
    """Return a copy with the same strides, whose last or first element in memory is flush against a guard."""
    low, high = np.lib.array_utils.byte_bounds(array)
    span = guarded(Buffer.dense((high - low,), np.dtype(np.uint8)), at_end)
    copy = np.ndarray(array.shape, array.dtype, span, array.ctypes.data - low, array.strides)
    copy[...] = array
    return copy


def lower(primitive, arrays, target, specialise):
    """Return the program for `primitive` on `arrays`, and its input and output buffers."""
    buffers = [Buffer.describing(array) for array in arrays]
    specs = primitive.shape(*map(Spec.of, buffers))
    specs = [specs] if isinstance(specs, Spec) else specs
    assert primitive.has_kernel([Spec.of(buffer) for buffer in buffers], specs)
    outputs = [spec.new_buffer(primitive.kernel_order(spec, buffers)) for spec in specs]
    program = Program(target, specialise=specialise)
    primitive.lower(program, outputs, *buffers)
    return program, buffers, outputs


def run_kernel(primitive, arrays, target, specialise, at_end=True):
    inputs = [guarded_copy(array, at_end) for array in arrays]
    program, buffers, outputs = lower(primitive, inputs, target, specialise)
    # Temporaries get guards of their own.
    given = [buffer.memory for buffer in buffers + outputs]
    temporaries = list({b.memory: None for step in program.steps for b in step.buffers if b.memory not in given})
    executable = Executable(program, given + temporaries, shared_library(target))
    results = [guarded(layout, at_end) for layout in outputs]
    spare = [guarded(Buffer.dense((memory.nbytes,), np.dtype(np.uint8)), at_end) for memory in temporaries]
    everything = (*inputs, *results, *spare)
    executable.run((*everything, executable.prepare(everything), executable.new_arena()))
    return results


def check_kernel(primitive, arrays, target, specialise, tolerance=2e-5):
    """Floats are compared with a float64 reference, relative to the largest result."""
    wide = [array.astype(np.float64) if array.dtype.kind == "f" else array for array in arrays]
    expected = run_quietly(primitive.reference, *wide)
    expected = expected if isinstance(expected, tuple | list) else [expected]
    for at_end in (True, False):
        for got, wanted in zip(run_kernel(primitive, arrays, target, specialise, at_end), expected, strict=True):
            if got.dtype.kind != "f":
                np.testing.assert_array_equal(got, wanted)
                continue
            scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            bound = tolerance if got.dtype == np.float32 or got.dtype != arrays[0].dtype else 1e-12
            np.testing.assert_allclose(got, wanted, rtol=bound, atol=bound * scale)


def normal(*shape, dtype=np.float32, order=None):
    """Return seeded normal values, with the axes in memory `order`."""
    order = list(range(len(shape))) if order is None else order
    generator = np.random.default_rng([len(shape), *shape])
    values = generator.standard_normal([shape[axis] for axis in order]).astype(dtype)
    return values.transpose(np.argsort(order))
