"""The kinds of primitive that the kernels and the compiler tell apart."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from tenon.codegen.jit import shared_library
from tenon.codegen.target import current_target
from tenon.core.abstract import infer
from tenon.core.dispatch import Primitive
from tenon.core.spec import Spec
from tenon.core.state import interpreting, thread
from tenon.core.tensor import Tensor, from_array
from tenon.kernels import loops
from tenon.kernels.buffer import Buffer, shared_order
from tenon.kernels.executable import Executable
from tenon.kernels.formula import Fused, is_kernel_dtype, is_loadable
from tenon.kernels.memory import allocate, make_room
from tenon.kernels.program import Program
from tenon.prims.fusing import Loop, loop_of
from tenon.prims.replay import Replay

Order = tuple[int, ...] | None
"""Axes from the slowest in memory to the fastest. None is row-major."""

_MAX_LAYOUTS = 64


class Native(Primitive):
    """A primitive that may have a generated kernel."""

    least_work: ClassVar[int] = 1 << 15
    """Below this much `work`, an eager call runs the reference, and so never waits for a compiler."""

    overwrites_first: ClassVar[bool] = False
    """The output starts as a copy of the first input, so `lower` accepts one buffer for both."""

    optional_outputs: ClassVar[tuple[int, ...]] = ()
    """The outputs for which `lower` accepts None, if nothing reads them."""

    takes_halves: ClassVar[bool] = False
    """Whether `lower` suits 16-bit floats, which kernels load as float32: it must keep no partial result in one."""

    def work(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> int:
        """Return roughly how many operations a call takes."""
        return max(spec.numel() for spec in (*inputs, *outputs))

    def has_kernel(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> bool:
        """Return whether `lower` handles this signature, in which no tensor is empty."""
        accepts = is_loadable if self.takes_halves else is_kernel_dtype
        return all(accepts(spec.dtype._numpy) for spec in (*inputs, *outputs))

    def eager_order(self, output: Spec, inputs: Sequence[Buffer]) -> Order:
        """Return the memory order of the result that a user sees."""
        return None

    def kernel_order(self, output: Spec, inputs: Sequence[Buffer]) -> Order:
        """Return the memory order that `lower` needs of its outputs, which are dense."""
        return self.eager_order(output, inputs)

    def lower(self, program: Program, outputs: Any, *inputs: Any, **unused: Any) -> None:
        """Append the kernels that fill the buffers `outputs` from the buffers `inputs`."""
        raise NotImplementedError

    def runner(self, inputs: Sequence[Spec], output: Any) -> Callable[..., Any]:
        outputs = [output] if isinstance(output, Spec) else output
        if self.work(inputs, outputs) < self.least_work or not can_lower(self, inputs, outputs):
            return self.reference
        return _KernelCall(self, outputs, is_single=isinstance(output, Spec))


class Producer(Native):
    """A primitive whose kernel can run elementwise steps on each result before storing it."""

    def lower_into(self, program: Program, epilogue: Fused, *inputs: Any, **unused: Any) -> None:
        """Append the kernels that feed the result to `epilogue`."""
        raise NotImplementedError

    def lower(self, program: Program, outputs: Sequence[Buffer], *inputs: Buffer) -> None:
        self.lower_into(program, Fused.storing(outputs[0]), *inputs)


class Looped(Native):
    """A primitive whose kernel is one loop over a formula."""

    def definition(self) -> Callable[..., Any]:
        """Return the function of tensors that the formula is traced from."""
        return self

    def has_kernel(self, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> bool:
        return _loop(self, tuple(inputs)) is not None

    def lower(self, program: Program, outputs: Sequence[Buffer], *inputs: Buffer) -> None:
        loop = _loop(self, tuple(map(Spec.of, inputs)))
        assert loop is not None
        loops.evaluate(program, loop.bind(inputs, outputs), loop.axes)


class Elementwise(Looped):
    """A primitive whose result at each position depends on its broadcast inputs at that position alone."""

    name: str

    def eager_order(self, output: Spec, inputs: Sequence[Buffer]) -> Order:
        return shared_order(output.shape, inputs)


class Composite(Looped):
    """A primitive defined by other primitives, which runs as one kernel and keeps less for its gradient.

    A subclass with no `gradient` of its own is differentiated through its definition.
    """

    least_work = 1 << 12  # The reference takes a call for each step.

    is_inlined: ClassVar[bool] = True
    """Whether the compiler replaces it by its definition, to fuse that with its neighbours."""

    def composite(self, *inputs: Any, **unused: Any) -> Any:
        """Compute from other primitives."""
        raise NotImplementedError

    def definition(self) -> Callable[..., Any]:
        return self.composite

    def shape(self, *inputs: Any, **unused: Any) -> Any:
        return infer(self.composite, *inputs)

    def eager_order(self, output: Spec, inputs: Sequence[Buffer]) -> Order:
        return shared_order(output.shape, inputs)

    def reference(self, *inputs: Any, **unused: Any) -> Any:
        return on_arrays(self.composite, *inputs)

    def has_plain_reference(self) -> bool:
        """Return whether `reference` does no more than run the definition."""
        return type(self).reference is Composite.reference

    def runner(self, inputs: Sequence[Spec], output: Any) -> Callable[..., Any]:
        is_single, run = isinstance(output, Spec), super().runner(inputs, output)
        is_small = self.work(inputs, [output] if is_single else output) < self.least_work
        is_plain = self.has_plain_reference() and self.is_inlined
        return Replay(self.composite, run, inputs, is_single).run if is_small and is_plain else run

    def __init_subclass__(cls) -> None:
        has_gradient = cls.gradient is not Primitive.gradient
        cls.__call__ = Primitive.__call__ if has_gradient else cls._call_or_expand  # type: ignore[assignment, method-assign]

    def _call_or_expand(self, *inputs: Tensor) -> Any:
        is_expanded = thread.grad_enabled and is_differentiating(inputs)
        return self.composite(*inputs) if is_expanded else Primitive.__call__(self, *inputs)


def on_arrays(function: Callable[..., Any], *arrays: np.ndarray) -> Any:
    """Run a function of tensors on arrays, at once and with no history, as a reference may."""
    with interpreting(None, grad_enabled=False):
        result = function(*map(from_array, arrays))
    return result._data if isinstance(result, Tensor) else [tensor._data for tensor in result]


def is_differentiating(inputs: Sequence[Tensor]) -> bool:
    """Return whether the tape would record an operation on `inputs`."""
    return thread.grad_enabled and any(tensor.requires_grad for tensor in inputs)


def can_lower(primitive: Primitive, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> bool:
    """Return whether a generated kernel computes `primitive` for this signature."""
    is_empty = any(spec.numel() == 0 for spec in (*inputs, *outputs))
    return isinstance(primitive, Native) and not is_empty and primitive.has_kernel(inputs, outputs)


def is_kernel(run: Callable[..., Any]) -> bool:
    """Return whether `run`, which a primitive's `runner` gave, is generated code."""
    return isinstance(run, _KernelCall) or (isinstance(run, functools.partial) and any(map(is_kernel, run.args)))


@functools.lru_cache(maxsize=4096)
def _loop(primitive: Looped, inputs: tuple[Spec, ...]) -> Loop | None:
    return loop_of(primitive.definition(), inputs)


class _KernelCall:
    """Runs a primitive eagerly, on kernels that take their sizes at run time. It keeps a program for each layout."""

    def __init__(self, primitive: Native, outputs: Sequence[Spec], is_single: bool) -> None:
        self._primitive, self._outputs, self._is_single = primitive, outputs, is_single
        self._programs: dict[tuple[Any, ...], tuple[Executable, np.ndarray, list[Buffer]]] = {}

    def __call__(self, *arrays: np.ndarray) -> Any:
        strides = tuple([array.strides for array in arrays])
        executable, kept, layouts = self._programs.get(strides) or self._link(strides, arrays)
        results = [allocate(layout) for layout in layouts]
        executable.run((*arrays, *results, kept, executable.new_arena()))
        return results[0] if self._is_single else results

    def _link(
        self, strides: tuple[Any, ...], arrays: Sequence[np.ndarray]
    ) -> tuple[Executable, np.ndarray, list[Buffer]]:
        primitive, program = self._primitive, Program(current_target(), specialise=False)
        inputs = [Buffer.describing(array) for array in arrays]
        make_room(sum(spec.numel() * spec.dtype.itemsize for spec in self._outputs))
        orders = [primitive.eager_order(spec, inputs) for spec in self._outputs]
        computed = [spec.new_buffer(primitive.kernel_order(spec, inputs)) for spec in self._outputs]
        primitive.lower(program, computed, *inputs)
        outputs = [loops.in_order(program, buffer, order) for buffer, order in zip(computed, orders, strict=True)]
        executable = Executable(program, [buffer.memory for buffer in inputs + outputs], shared_library(program.target))
        if len(self._programs) >= _MAX_LAYOUTS:
            self._programs.clear()
        layouts = [spec.new_buffer(order) for spec, order in zip(self._outputs, orders, strict=True)]
        linked = self._programs[strides] = executable, executable.prepare((*arrays, *map(allocate, layouts))), layouts
        return linked
