"""A block's graph, joined to the parameters that its variables stand for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tenon.autograd.mutation import rebase
from tenon.autograd.tape import Node
from tenon.core.dispatch import Gradients
from tenon.core.errors import ExpectationError
from tenon.core.state import interpreting, thread
from tenon.core.tensor import Tensor
from tenon.mx import symbol as sym
from tenon.mx.base import as_dtype
from tenon.mx.context import Context
from tenon.mx.gluon.block.nesting import leaves, outline, refill
from tenon.mx.gluon.parameter import Parameter
from tenon.mx.modes import modes
from tenon.mx.ndarray.ndarray import NDArray
from tenon.mx.symbol.evaluation import CompiledGraph
from tenon.mx.symbol.inference import infer_dtypes, infer_specs


class Trace:
    """The nested `outputs` that a block gave for the variables called `inputs`."""

    def __init__(self, inputs: Sequence[str], outputs: Any, parameters: Mapping[str, Parameter]) -> None:
        if not all(isinstance(leaf, sym.Symbol) for leaf in leaves(outputs)):
            raise ExpectationError("hybrid_forward must return symbols, or lists of them, when F is mx.sym")
        self.inputs, self.symbol = inputs, sym.Group(leaves(outputs))
        self._form = outline(_ungrouped(outputs))
        self._graph = self.symbol._graph
        wanted = [name for name in self._graph.variables if name not in inputs]
        if unknown := [name for name in wanted if name not in parameters]:
            raise ExpectationError(f"the graph reads {unknown[0]}, which is neither an input nor a block's parameter")
        self.parameters = {name: parameters[name] for name in wanted}
        self._compiled: dict[Context, CompiledGraph] = {}

    def infer_shapes(self, arrays: Sequence[NDArray]) -> None:
        """Complete the parameters' shapes from those of the inputs."""
        shapes: dict[str, Any] = {name: parameter.shape for name, parameter in self.parameters.items()}
        shapes |= {name: array.shape for name, array in zip(self.inputs, arrays, strict=True)}
        types = {name: as_dtype(parameter.dtype) for name, parameter in self.parameters.items()}
        types |= self._input_types(arrays)
        specs = infer_specs(self._graph, shapes, types)
        for name, parameter in self.parameters.items():
            if name in specs:
                parameter.shape = specs[name].shape

    def infer_types(self, arrays: Sequence[NDArray]) -> None:
        """Cast the parameters to the dtypes that suit the inputs."""
        found = infer_dtypes(self._graph, self._input_types(arrays))
        for name, parameter in self.parameters.items():
            if found.get(name) not in (None, as_dtype(parameter.dtype)):
                parameter.cast(found[name]._numpy.type)

    def run(self, arrays: Sequence[NDArray]) -> Any:
        """Return the outputs, recorded for `backward` if MXNet would record them."""
        context = arrays[0].context
        weights = {name: parameter.data(context)._tensor for name, parameter in self.parameters.items()}
        compiled = self._compiled.get(context)
        if compiled is None or any(weights[name] is not tensor for name, tensor in compiled.weights.items()):
            compiled = self._compiled[context] = CompiledGraph(self._graph, weights)
        inputs = {name: x._tensor for name, x in zip(self.inputs, arrays, strict=True) if name in self._graph.variables}
        with interpreting(thread.interpreter, grad_enabled=modes.is_recording):
            results = compiled(inputs, modes.is_training)
        if modes.is_recording:
            variables = [tensor for tensor in (*inputs.values(), *weights.values()) if tensor.requires_grad]
            results = [_depending_on(variables, result) for result in results]
        outputs = [NDArray(result, context) for result in results]
        for output in outputs:
            output._is_recorded = modes.is_recording
        return refill(self._form, iter(outputs))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_graph": None, "_compiled": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _graph=state["symbol"]._graph)

    def _input_types(self, arrays: Sequence[NDArray]) -> dict[str, Any]:
        return {name: array._tensor.dtype for name, array in zip(self.inputs, arrays, strict=True)}


class _Dependence(Node):
    def name(self) -> str:
        return "HybridBlock"

    def backward(self, grads: list[Tensor | None], wanted: Sequence[bool]) -> Gradients:
        return [grads[0] if wanted[0] else None, *[None] * (len(wanted) - 1)]


def _depending_on(variables: Sequence[Tensor], result: Tensor) -> Tensor:
    """A graph gives each of its variables a gradient: zeros where none flows, which a `Trainer` counts as fresh."""
    if not (variables and result.dtype.is_floating_point):
        return result
    linked = result.detach()
    rebase(linked, _Dependence([result, *variables]), 0)
    return linked


def _ungrouped(outputs: Any) -> Any:
    """Return `outputs` with a list in place of each symbol that has several, as `mx.nd` would give."""
    if isinstance(outputs, list | tuple):
        return (list if isinstance(outputs, list) else tuple)(map(_ungrouped, outputs))
    return list(outputs) if outputs is not None and len(outputs) > 1 else outputs
