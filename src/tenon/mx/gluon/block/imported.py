"""`SymbolBlock`: a graph that was built or saved elsewhere, as a block."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from tenon.core import dtypes
from tenon.core.errors import ArgumentError, ExpectationError
from tenon.mx import symbol as sym
from tenon.mx.base import as_dtype
from tenon.mx.gluon.block.hybrid import HybridBlock
from tenon.mx.gluon.block.naming import BlockScope
from tenon.mx.gluon.block.nesting import leaves, outline, refill
from tenon.mx.gluon.parameter import ParameterDict
from tenon.mx.gluon.parameter.collection import Path
from tenon.mx.gluon.parameter.single import Contexts
from tenon.mx.name import NameManager
from tenon.mx.symbol.inference import infer_dtypes


class SymbolBlock(HybridBlock):
    """Computes `outputs` from the variables `inputs`. Every other variable is a parameter, from `params` if it has one.

    It always runs as a graph.
    """

    def __init__(self, outputs: Any, inputs: Any, params: ParameterDict | None = None) -> None:
        super().__init__()
        self._own_name = super().name
        self._scope = BlockScope("", ParameterDict("", params), NameManager())
        self._active = True
        variables = [head for symbol in leaves(inputs) for head in symbol]
        if any(variable.get_children() is not None for variable in variables):
            raise ExpectationError("SymbolBlock: the inputs must be variables, not the results of operators")
        self._inputs = [variable.name for variable in variables]
        self._outputs = outputs[0] if isinstance(outputs, list | tuple) and len(outputs) == 1 else outputs
        self._add_parameters(sym.Group(leaves(outputs)))

    @staticmethod
    def imports(
        symbol_file: Path,
        input_names: str | Sequence[str],
        param_file: Path | None = None,
        ctx: Contexts = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
    ) -> SymbolBlock:
        """Return the block in the files that `HybridBlock.export` or `Module.save_checkpoint` wrote."""
        names = [input_names] if isinstance(input_names, str) else input_names
        block = SymbolBlock(sym.load(symbol_file), [sym.var(name) for name in names])
        if param_file is not None:
            block.params.load(param_file, ctx, allow_missing, ignore_extra, cast_dtype=True, dtype_source="saved")
        return block

    @property
    def name(self) -> str:
        """An automatic name. The prefix is empty, since the graph has named the parameters."""
        return self._own_name

    def hybridize(self, active: bool = True, backend: str | None = None, **kwargs: Any) -> None:
        """Check the options. The block stays a graph."""
        super().hybridize(True, backend, **kwargs)

    def reset_ctx(self, ctx: Contexts) -> None:
        """Move every parameter to other contexts."""
        self.params.reset_ctx(ctx)

    def cast(self, dtype: Any) -> None:
        """Convert the parameters to `dtype`, but for those of `BatchNorm`, which are never narrower than float32."""
        super().cast(dtype)
        for node, operator in sym.Group(leaves(self._outputs))._graph.steps:
            if operator.name == "BatchNorm":
                for name in self.params.keys() & {entry.node.name for entry in node.inputs[1:]}:
                    self.params[name].cast(statistics_dtype(dtype))

    def __repr__(self) -> str:
        graph = sym.Group(leaves(self._outputs))
        return f"{type(self).__name__}(\n{graph} : {len(self._inputs)} -> {len(graph)}\n)"

    def _add_parameters(self, symbol: sym.Symbol) -> None:
        graph, shared = symbol._graph, self.params._shared or ParameterDict()
        types = infer_dtypes(graph, {}, dtypes.float32)
        names = [name for name in (*graph.arguments, *graph.auxiliary) if name not in self._inputs]
        common = _common_prefix(names) if len(names) > 1 else ""
        for name in names:
            request = "null" if name in graph.auxiliary else "write"
            settings = {} if name in shared else {"grad_req": request, "dtype": types[name]._numpy.type}
            self._reg_params[name.removeprefix(common)] = self.params.get(name, allow_deferred_init=True, **settings)

    def _on_symbols(self, args: Sequence[Any]) -> Any:
        given = leaves(args)
        graph = sym.Group(leaves(self._outputs))
        pairs = zip(self._input_names(len(given)), given, strict=True)
        heads = iter(graph(**{name: symbol for name, symbol in pairs if name in graph._graph.variables}))
        groups = (sym.Group([next(heads) for _ in symbol]) for symbol in leaves(self._outputs))
        return refill(outline(self._outputs), groups)

    def _input_names(self, count: int) -> list[str]:
        if count != len(self._inputs):
            raise ArgumentError(f"{self.name} takes the inputs {', '.join(self._inputs)}, but got {count} of them")
        return self._inputs


def statistics_dtype(dtype: Any) -> Any:
    """Return the dtype in which batch normalisation keeps its parameters, beside data of `dtype`."""
    return "float32" if as_dtype(dtype) is dtypes.float16 else dtype


def _common_prefix(names: list[str]) -> str:
    shared = itertools.takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return "".join(letters[0] for letters in shared)
