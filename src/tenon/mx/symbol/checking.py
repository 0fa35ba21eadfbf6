"""Presents a Symbol to `tenon.check` as a function of its data. Inference sizes the parameters."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tenon.core.abstract import hollow
from tenon.core.dims import Inquiry, collecting_conditions
from tenon.core.dtypes import float32
from tenon.core.errors import ArgumentTypeError
from tenon.core.tensor import Tensor
from tenon.mx.adapting import Open, Undetermined
from tenon.mx.base import MXNetError
from tenon.mx.symbol.evaluation import evaluate
from tenon.mx.symbol.inference import infer_dtypes, infer_specs
from tenon.mx.symbol.symbol import Symbol


def as_function(symbol: Symbol) -> Callable[..., Any]:
    """Return the function that takes variables of `symbol`, by name or in the order of its arguments."""
    graph = symbol._graph

    def run(*args: Any, **kwargs: Any) -> Any:
        given: dict[str, Tensor] = {name: x.to_tenon() for name, x in symbol._by_name(args, kwargs).items()}
        shapes = {name: [size if isinstance(size, int) else 0 for size in x.shape] for name, x in given.items()}
        types = {name: x.dtype for name, x in given.items()}
        try:
            with collecting_conditions(Inquiry()):  # Those would be in inference's own names.
                inferred = infer_specs(graph, shapes, types)
        except MXNetError:  # The run below meets the same fault, and states it in the user's names.
            inferred = {}
        dtypes = infer_dtypes(graph, types, float32)
        sized = {name: hollow(spec) for name in graph.variables if (spec := inferred.get(name)) and 0 not in spec.shape}
        try:
            heads = evaluate(graph, {name: Open(dtypes[name]) for name in graph.variables} | sized | given, False)
        except Undetermined:
            missing = ", ".join(name for name in graph.variables if name not in sized | given)
            raise ArgumentTypeError(f"the Symbol needs a spec for some of {missing}") from None
        return heads[0] if len(heads) == 1 else heads

    return run
