"""`Custom`: runs an operator that the user wrote with `mx.operator`."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

from tenon.autograd.mutation import rebase
from tenon.autograd.tape import Node
from tenon.core.abstract import ShapesOnly, hollow
from tenon.core.dims import Symbolic
from tenon.core.dispatch import Gradients
from tenon.core.spec import Spec
from tenon.core.state import needs_data, thread
from tenon.core.tensor import Tensor
from tenon.mx.adapting import Open, Undetermined, expect_shape, keeping, keepsakes
from tenon.mx.base import MXNetError, as_dtype
from tenon.mx.context import current_context
from tenon.mx.modes import is_training, switched
from tenon.mx.operator import CustomOp, CustomOpProp, description_named
from tenon.mx.registry import mxnet_operator
from tenon.prims.base import is_differentiating
from tenon.prims.creation import copy, zeros_like


def _description(op_type: str, **settings: str) -> CustomOpProp:
    kind: Any = description_named(op_type)
    return _made(kind, **settings)


@functools.lru_cache(maxsize=1024)
def _made(kind: Any, /, **settings: str) -> CustomOpProp:
    return kind(**settings)


def _input_names(**settings: str) -> list[str]:
    description = _description(**settings)
    return [*description.list_arguments(), *description.list_auxiliary_states()]


@mxnet_operator(
    "Custom",
    inputs=_input_names,
    outputs=lambda **settings: _description(**settings).list_outputs(),
    auxiliary=lambda **settings: _description(**settings).list_auxiliary_states(),
    own_dtype=lambda **settings: _input_names(**settings)[1:],
    runs_python=True,
)
def custom(*inputs: Tensor, op_type: str, **settings: str) -> list[Tensor]:
    """Run the operator registered as `op_type` on its inputs, then its states. Other settings reach it as text."""
    description = _description(op_type, **settings)
    count = len(description.list_arguments())
    specs = _output_specs(description, inputs, _input_names(op_type=op_type, **settings), count)
    if isinstance(thread.interpreter, ShapesOnly):
        return list(map(hollow, specs))
    needs_data(f"the operator {op_type!r} is written in Python")

    arguments, kept = inputs[:count], next(keepsakes.get(), {})
    outputs = [zeros_like(spec) for spec in specs]
    arrays = _arrays(arguments), _arrays(outputs), _arrays(inputs[count:])
    with _users_code():
        if not kept:
            shapes, dtypes = [list(x.shape) for x in arrays[0]], [x.dtype for x in arrays[0]]
            kept[op_type] = description.create_operator(current_context(), shapes, dtypes)
        kept[op_type].forward(is_training(), ["write"] * len(outputs), *map(list, arrays))
    if is_differentiating(arguments):
        node = _CustomCall(arguments, len(outputs))
        node.operator, node.arrays = kept[op_type], arrays
        for slot, output in enumerate(outputs):
            if output.dtype.is_floating_point:
                rebase(output, node, slot)
    return outputs


def _output_specs(description: CustomOpProp, inputs: Sequence[Tensor], names: list[str], count: int) -> list[Spec]:
    """Ask `description` for the outputs, and hold the inputs to what it says of them."""
    given = [[] if isinstance(x, Open) else list(x.shape) for x in inputs[:count]]
    if (given and not any(given)) or any(isinstance(size, Symbolic) for shape in given for size in shape):
        raise Undetermined
    try:
        arguments, outputs, *states = description.infer_shape([*given])
    except (IndexError, ValueError, AssertionError):
        if all(given):
            raise
        raise Undetermined from None
    expected = [*arguments, *(states[0] if states else ())]
    if (len(expected), len(outputs)) != (len(names), len(description.list_outputs())):
        raise MXNetError(f"infer_shape must give a shape for each of {', '.join(names)} and for each output")
    for name, input, shape in zip(names, inputs, expected, strict=True):
        if len(shape):
            expect_shape(name, input, tuple(map(int, shape)))
    if not all(given) and not all(map(len, outputs)):
        raise Undetermined
    dtypes = description.infer_type([x.dtype._numpy.type for x in inputs[:count]] or [None])[1]
    return [Spec(tuple(map(int, shape)), as_dtype(dtype)) for shape, dtype in zip(outputs, dtypes, strict=True)]


class _CustomCall(Node):
    operator: CustomOp
    arrays: tuple[list[Any], list[Any], list[Any]]

    def name(self) -> str:
        return f"{type(self.operator).__name__}.backward"

    def backward(self, grads: list[Tensor | None], wanted: Sequence[bool]) -> Gradients:
        needs_data(f"{self.name()} is written in Python")
        in_data, out_data, states = map(list, self.arrays)
        heads = [zeros_like(x._tensor) if grad is None else copy(grad) for grad, x in zip(grads, out_data, strict=True)]
        results = [zeros_like(x._tensor) for x in in_data]
        requests = ["write" if is_wanted else "null" for is_wanted in wanted]
        with _users_code():
            self.operator.backward(requests, _arrays(heads), in_data, out_data, _arrays(results), states)
        return [result if is_wanted else None for result, is_wanted in zip(results, wanted, strict=True)]


def _arrays(tensors: Sequence[Tensor]) -> list[Any]:
    from tenon.mx.ndarray.ndarray import NDArray

    return [NDArray(tensor.data) for tensor in tensors]


@contextlib.contextmanager
def _users_code() -> Iterator[None]:
    """Nothing that it does is recorded, and any `Custom` that it calls is no step of the graph that is running."""
    with switched(recording=False), keeping([]):
        yield
