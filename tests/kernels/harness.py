"""Runs a primitive's kernels between forbidden pages, and compares the results with the reference."""

import ctypes
import functools
import mmap
from unittest import mock

import numpy as np

from tenon.codegen import threads
from tenon.codegen.halves import HALVES
from tenon.codegen.jit import shared_library
from tenon.core.dispatch import run_quietly
from tenon.core.spec import Spec
from tenon.kernels.buffer import Buffer
from tenon.kernels.executable import Executable
from tenon.kernels.program import Program

_libc = ctypes.CDLL(None)
_GUARD = 1 << 20  # One page would let a stray row jump over it.
_NAN = 0xFF  # In every byte of a float, so that an element left unwritten shows.


def _protect(address, nbytes, protection):
    assert _libc.mprotect(ctypes.c_void_p(address), ctypes.c_size_t(nbytes), protection) == 0


def guarded_bytes(nbytes, at_end=True):
    """Return bytes whose end, or else whose start, is flush against pages that kill the process if touched."""
    room = -(-nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    block = np.frombuffer(mmap.mmap(-1, room + 2 * _GUARD, mmap.MAP_PRIVATE), np.uint8)
    block[_GUARD:-_GUARD] = _NAN
    for guard in (0, _GUARD + room):
        _protect(block.ctypes.data + guard, _GUARD, 0)
    return block[_GUARD + (room - nbytes if at_end else 0) :][:nbytes]


def guarded(layout, at_end):
    """Return an array with the dense `layout`, flush against a guard."""
    strides = [stride * layout.dtype.itemsize for stride in layout.strides]
    return np.ndarray(layout.shape, layout.dtype, guarded_bytes(layout.memory.nbytes, at_end), 0, strides)


def guarded_copy(array, at_end):
    """Return a copy with the same strides, flush against a guard. Writing to it kills the process too."""
    low, high = np.lib.array_utils.byte_bounds(array)
    span = guarded_bytes(high - low, at_end)
    copy = np.ndarray(array.shape, array.dtype, span, array.ctypes.data - low, array.strides)
    copy[...] = array
    lead = span.ctypes.data % mmap.PAGESIZE
    _protect(span.ctypes.data - lead, lead + span.nbytes, mmap.PROT_READ)
    return copy


@functools.cache
def _scratch():
    return guarded_bytes(threads.SCRATCH_BYTES)


def _guarded_scratch():
    """Give this thread scratch memory that is full of NaN, and has a guard at each end."""
    _scratch()[:] = _NAN
    return mock.patch.object(threads._caller, "scratch", (_scratch().view(np.int64), _scratch().ctypes.data))


class Custom:
    """Stands in for a primitive. A subclass has its `shape`, `reference` and `lower`."""

    def has_kernel(self, inputs, outputs):
        return True

    def kernel_order(self, output, inputs):
        return None


def lower(primitive, arrays, target, specialise, steady=()):
    """Return the program for `primitive`, and its input and output buffers. `steady` numbers the weights among them."""
    buffers = [Buffer.describing(array) for array in arrays]
    for position in steady:
        buffers[position].memory.steady = True
    specs = primitive.shape(*map(Spec.of, buffers))
    specs = [specs] if isinstance(specs, Spec) else specs
    assert primitive.has_kernel([Spec.of(buffer) for buffer in buffers], specs)
    outputs = [spec.new_buffer(primitive.kernel_order(spec, buffers)) for spec in specs]
    program = Program(target, specialise=specialise)
    primitive.lower(program, outputs, *buffers)
    return program, buffers, outputs


def run_kernel(primitive, arrays, target, specialise, at_end=True, steady=()):
    """Return the results. Each input, output and temporary has guards of its own."""
    inputs = [guarded_copy(array, at_end) for array in arrays]
    program, buffers, outputs = lower(primitive, inputs, target, specialise, steady)
    given = [buffer.memory for buffer in buffers + outputs]
    temporaries = list({b.memory: None for step in program.steps for b in step.buffers if b.memory not in given})
    executable = Executable(program, given + temporaries, shared_library(target))
    results = [guarded(layout, at_end) for layout in outputs]
    everything = (*inputs, *results, *(guarded_bytes(memory.nbytes, at_end) for memory in temporaries))
    with _guarded_scratch():
        executable.run((*everything, executable.prepare(everything), executable.new_arena()))
    return results


def check_kernel(primitive, arrays, target, specialise, tolerance=2e-5, steady=(), compared=None):
    """Hold the results, or the first `compared` of them, to a float64 reference, relative to the largest value."""
    wide = [array.astype(np.float64) if _is_float(array) else array for array in arrays]
    expected = run_quietly(primitive.reference, *wide)
    expected = expected if isinstance(expected, tuple | list) else [expected]
    for at_end in (True, False):
        results = run_kernel(primitive, arrays, target, specialise, at_end, steady)
        for got, wanted in zip(results[:compared], expected[:compared], strict=True):
            if not _is_float(got):
                np.testing.assert_array_equal(got, wanted)
                continue
            scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            bound = 1e-12 if got.dtype == arrays[0].dtype == np.float64 else tolerance
            bound = 2.0**-7 if got.dtype in HALVES else bound
            np.testing.assert_allclose(got.astype(np.float64), wanted, rtol=bound, atol=bound * scale)


def _is_float(array):
    return array.dtype.kind == "f" or array.dtype in HALVES


def normal(*shape, dtype=np.float32, order=None):
    """Return seeded normal values, with the axes in memory `order`."""
    order = list(range(len(shape))) if order is None else order
    generator = np.random.default_rng([len(shape), *shape])
    values = generator.standard_normal([shape[axis] for axis in order]).astype(dtype)
    return values.transpose(np.argsort(order))
