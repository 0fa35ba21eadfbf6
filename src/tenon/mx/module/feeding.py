"""An executor whose inputs may change shape from call to call, at no cost: operators check shapes as they run."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from tenon.mx.adapting import overwrite
from tenon.mx.ndarray import NDArray, empty
from tenon.mx.symbol.binding import Executor
from tenon.mx.symbol.evaluation import CompiledGraph
from tenon.prims.writes import store

_USES_BEFORE_COMPILING = 2
"""So often a shape other than the bound one runs step by step. Most image sizes never come back."""
_MOST_SHAPES = 1024


class FedExecutor(Executor):
    """Takes over `bound`. The arguments `inputs` are those that may be resized, and the labels `absent` never come."""

    def __init__(self, bound: Executor, inputs: Sequence[str], absent: Sequence[str]) -> None:
        vars(self).update(vars(bound))
        self._inputs = [name for name in inputs if name not in absent]
        weights = {name: self._leaves[name] for name in self._graph.weights if name not in inputs}
        self._compiled = CompiledGraph(self._graph, weights, absent, patience=_USES_BEFORE_COMPILING)
        self._compiled.expect(self._leaves)
        self._follow_from = functools.lru_cache(_MOST_SHAPES)(self._infer)

    def feed(self, arrays: Mapping[str, NDArray]) -> None:
        """Copy `arrays` into the inputs of those names, which first take their shapes."""
        if any(array.shape != self.arg_dict[name].shape for name, array in arrays.items()):
            self.resize({name: array.shape for name, array in arrays.items()})
        for name, array in arrays.items():
            overwrite(self.arg_dict[name]._tensor, array._tensor)

    def feed_if_alike(self, names: Sequence[str], arrays: Sequence[Any]) -> bool:
        """Do `feed` and return True if `arrays` have the inputs' shapes and dtypes. A server's calls come this way."""
        for name, array in zip(names, arrays, strict=False):
            target = self.arg_dict[name]._tensor
            if type(array) is not NDArray or array._tensor._spec != target._spec or target._detour is not None:
                return False
            store(target, array._tensor)
        return True

    def resize(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        """Give inputs these shapes. Only if some are left out, as a recurrent state is, does inference size those."""
        if any(name not in shapes for name in self._inputs):
            shapes = self._follow_from(*shapes.items())
        for name in self._inputs:
            if shapes[name] != self.arg_dict[name].shape:
                self._replace(name, shapes[name])
        self.outputs = [output.detach() for output in self.outputs]  # The caller's keep their shapes and values.
        vars(self).pop("output_dict", None)

    def defer_compiling(self) -> None:
        """Treat the bound shape like any other."""
        self._compiled.expect(None)

    def _replace(self, name: str, shape: tuple[int, ...]) -> None:
        position, dtype = self._graph.arguments.index(name), self.arg_dict[name].dtype
        array = self.arg_dict[name] = self.arg_arrays[position] = empty(
            shape, self._ctx, dtype, self.arg_dict[name].stype
        )
        self._leaves[name] = array._tensor.detach().requires_grad_(name in self._sinks)
        if name in self._sinks:
            grad = self.grad_dict[name] = self.grad_arrays[position] = empty(shape, self._ctx, dtype)
            self._sinks[name].buffer = grad._tensor
        self._heads = None

    def _infer(self, *given: tuple[str, tuple[int, ...]]) -> dict[str, tuple[int, ...]]:
        found = dict(zip(self._graph.arguments, self._symbol.infer_shape_partial(**dict(given))[0], strict=True))
        known = {name: shape for name, shape in found.items() if shape and 0 not in shape}
        return {name: known.get(name, self.arg_dict[name].shape) for name in self._inputs}
