"""`HybridBlock`: one `hybrid_forward` that runs on arrays at once, or on symbols to make a graph that is compiled."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from tenon.core.errors import ArgumentError, ExpectationError, OperationError
from tenon.mx import ndarray as nd
from tenon.mx import symbol as sym
from tenon.mx.base import MXNetError
from tenon.mx.export import to_module
from tenon.mx.gluon.block.nesting import leaves, outline, refill
from tenon.mx.gluon.block.plain import Block
from tenon.mx.gluon.block.traced import Trace
from tenon.mx.gluon.parameter import ParameterDict
from tenon.mx.gluon.parameter.collection import Path
from tenon.mx.ndarray.ndarray import NDArray

_ENGINE_HINTS = {"static_alloc", "static_shape", "inline_limit", "forward_bulk_size", "backward_bulk_size", "clear"}


class HybridBlock(Block):
    """A block that can become a graph. Define `hybrid_forward(F, x, ...)` with the operators of `F`.

    `F` is `mx.nd` or `mx.sym`, and the block's own parameters arrive as keywords, named as its attributes are.
    """

    def __init__(self, prefix: str | None = None, params: ParameterDict | None = None) -> None:
        super().__init__(prefix, params)
        self._active = False
        self._traces: dict[Any, Trace] = {}

    def hybridize(self, active: bool = True, backend: str | None = None, **kwargs: Any) -> None:
        """Run as a compiled graph from now on, or with `active=False` step by step.

        MXNet's hints, such as `static_alloc`, are accepted: a graph always plans its memory and joins its operators.
        """
        if backend is not None or kwargs.keys() - _ENGINE_HINTS:
            refused = f"backend={backend!r}" if backend else min(kwargs.keys() - _ENGINE_HINTS)
            raise MXNetError(f"hybridize: {refused} is not supported; Tenon has its own compiler")
        self._active = active
        self._traces.clear()
        super().hybridize(active, **kwargs)

    def register_child(self, block: Block, name: str | None = None) -> None:
        """Make `block`, which must be hybrid too, a child."""
        if not isinstance(block, HybridBlock):
            raise ArgumentError(f"a HybridBlock holds only HybridBlocks, but got a {type(block).__name__}")
        super().register_child(block, name)
        self._traces.clear()

    def cast(self, dtype: Any) -> None:
        """Convert every parameter in the tree to `dtype`."""
        self._traces.clear()
        super().cast(dtype)

    def infer_shape(self, *args: Any) -> None:
        """Complete the parameters' shapes from these inputs, without running the block."""
        self._trace(args).infer_shapes(leaves(args))

    def infer_type(self, *args: Any) -> None:
        """Give the parameters the dtypes that these inputs need."""
        self._trace(args).infer_types(leaves(args))

    def export(self, path: Path, epoch: int = 0, remove_amp_cast: bool = True) -> None:
        """Write `path-symbol.json` and `path-0000.params`. The inputs are called `data`, or `data0`, `data1`..."""
        if not self._traces:
            raise OperationError("export: there is no graph yet; call hybridize(), then run the block once")
        trace = next(iter(self._traces.values()))
        states = set(trace.symbol.list_auxiliary_states())
        used = trace.parameters
        arrays = {f"{'aux' if name in states else 'arg'}:{name}": each._reduce() for name, each in used.items()}
        trace.symbol.save(f"{os.fspath(path)}-symbol.json", remove_amp_cast)
        nd.save(f"{os.fspath(path)}-{epoch:04d}.params", arrays)

    def forward(self, *args: Any) -> Any:
        """Run `hybrid_forward`, or the graph that it has made."""
        given = leaves(args)
        first = next((leaf for leaf in given if isinstance(leaf, NDArray | sym.Symbol)), None)
        if first is None:
            kinds = ", ".join(sorted({type(leaf).__name__ for leaf in given})) or "nothing"
            raise ArgumentError(f"{self.name} needs an NDArray or a Symbol, but got {kinds}")
        if isinstance(first, sym.Symbol):
            return self._on_symbols(args)
        if not all(parameter._copies for parameter in self._needed(args).values()):
            self._finish_initialization(args)
        if self._active:
            return self._trace(args).run(given)
        parameters = {name: parameter.data(first.context) for name, parameter in self._reg_params.items()}
        with first.context:
            return self.hybrid_forward(nd, *args, **parameters)

    def hybrid_forward(self, F: Any, *args: Any, **kwargs: Any) -> Any:
        """Return the output, using the operators of `F`."""
        raise NotImplementedError(f"{type(self).__name__} does not define hybrid_forward")

    def _needed(self, args: Sequence[Any]) -> dict[str, Any]:
        return self._trace(args).parameters if self._active else self._reg_params

    def _finish_initialization(self, args: Sequence[Any]) -> None:
        parameters = self._needed(args).values()
        for parameter in parameters:
            parameter.list_ctx()  # Refuses one that nobody has asked to initialise.
        try:
            self.infer_shape(*args)
        except MXNetError as error:
            raise ArgumentError(f"cannot infer the shapes of the parameters of {self.name}: {error}") from None
        for parameter in parameters:
            parameter._finish_deferred_init()

    def _on_symbols(self, args: Sequence[Any]) -> Any:
        with self.name_scope():
            return self.hybrid_forward(sym, *args, **{name: each.var() for name, each in self._reg_params.items()})

    def _trace(self, args: Sequence[Any]) -> Trace:
        """Return the graph for inputs that are nested like `args`."""
        form, given = outline(args), leaves(args)
        if strays := [leaf for leaf in given if not isinstance(leaf, NDArray)]:
            raise ExpectationError(f"a graph's inputs must be NDArrays, but {self.name} got {type(strays[0]).__name__}")
        if form not in self._traces:
            names = self._input_names(len(given))
            outputs = self._on_symbols(refill(form, map(sym.var, names)))
            self._traces[form] = Trace(names, outputs, self.collect_params())
        return self._traces[form]

    def _to_module(self) -> Any:
        """Return the block's graph as a `tenon.nn.Module`: the one that it has run, or else the one for one input."""
        if self._traces:
            trace = next(iter(self._traces.values()))
        else:
            names = getattr(self, "_inputs", ["data"])
            trace = Trace(names, self._on_symbols([sym.var(name) for name in names]), self.collect_params())
        arrays = {name: parameter._reduce() for name, parameter in trace.parameters.items()}
        module = to_module(trace.symbol, arrays, arrays)
        first = [name for name in trace.inputs if name in module.input_names]
        module.input_names = tuple(dict.fromkeys([*first, *module.input_names]))
        return module

    def _input_names(self, count: int) -> list[str]:
        return ["data"] if count == 1 else [f"data{position}" for position in range(count)]
