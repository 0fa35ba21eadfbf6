"""`Executor`: a graph bound to arrays, and the two ways to make one."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tenon.autograd.modes import no_grad
from tenon.core.dtypes import float32
from tenon.core.errors import TenonError
from tenon.core.spec import Spec
from tenon.core.state import thread
from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_shape, keeping, overwrite
from tenon.mx.base import MXNetError, blame, blaming
from tenon.mx.context import Context
from tenon.mx.modes import switched
from tenon.mx.ndarray import history
from tenon.mx.ndarray.creation import array, empty
from tenon.mx.ndarray.ndarray import NDArray
from tenon.mx.storage import STYPES
from tenon.mx.symbol.evaluation import CompiledGraph, evaluate
from tenon.mx.symbol.graph import Graph
from tenon.mx.symbol.inference import Key, infer_specs

if TYPE_CHECKING:
    from tenon.mx.symbol.symbol import Symbol


class Executor:
    """Runs a symbol, forwards and backwards, on the arrays that it was bound to. Write to those to change them."""

    def __init__(
        self,
        symbol: Symbol,
        ctx: Context | None,
        arrays: Mapping[str, NDArray],
        grads: Mapping[str, NDArray],
        requests: Mapping[str, str],
        specs: Mapping[Key, Spec],
        shared: Executor | None,
    ) -> None:
        graph = self._graph = symbol._graph
        self._symbol, self._ctx, self._requests = symbol, ctx, requests
        self.arg_dict = {name: arrays[name] for name in graph.arguments}
        self.aux_dict = {name: arrays[name] for name in graph.auxiliary}
        self.grad_dict = {name: grads.get(name) for name in graph.arguments}
        self.arg_arrays, self.aux_arrays = list(self.arg_dict.values()), list(self.aux_dict.values())
        self.grad_arrays = list(self.grad_dict.values())
        heads = (specs.get(head.key, Spec((0,), float32)) for head in graph.heads)  # Some shapes depend on values.
        self.outputs = [empty(spec.shape, ctx, spec.dtype) for spec in heads]

        wanted = [name for name in grads if requests[name] != "null" and arrays[name]._tensor.dtype.is_floating_point]
        self._sinks = {name: history.Sink(grads[name]._tensor, requests[name]) for name in wanted}
        self._leaves = {name: arrays[name]._tensor.detach().requires_grad_(name in wanted) for name in graph.variables}
        weights = {name: self._leaves[name] for name in graph.weights}
        if shared is not None and shared._graph is graph and _are_same(shared._compiled.weights, weights):
            self._compiled: CompiledGraph = shared._compiled
            self._leaves |= self._compiled.weights
        else:
            self._compiled = CompiledGraph(graph, weights)
        self._heads: list[Tensor] | None = None
        self._keepsakes: list[dict[str, Any]] = [{} for _, operator in graph.steps if operator.runs_python]

    @functools.cached_property
    def output_dict(self) -> dict[str, NDArray]:
        """The outputs by name."""
        return dict(zip(self._symbol.list_outputs(), self.outputs, strict=True))

    def forward(self, is_train: bool = False, **kwargs: Any) -> list[NDArray]:
        """Copy `kwargs` into the arguments of those names, run the graph, and return `outputs`."""
        try:
            if kwargs:
                given = {name: _as_array(value) for name, value in kwargs.items()}
                _copy_all(_pairs(given, self.arg_dict, "argument", allow_extra=False))
            self._run(bool(is_train), bool(is_train and self._sinks))
        except TenonError as error:
            raise blame(error, "forward") from None
        return self.outputs

    def backward(self, out_grads: Any = None, is_train: bool = True) -> None:
        """Write or add each argument's gradient to its array. A loss layer needs no `out_grads`; others take ones."""
        given = [out_grads] if isinstance(out_grads, NDArray) else out_grads
        if isinstance(given, Mapping):
            given = [given[name] for name in self._symbol.list_outputs()]
        seeds = [None if seed is None else seed._tensor for seed in given or ()]
        seeds += [None] * (len(self.outputs) - len(seeds))
        if not self._sinks:
            return
        with blaming("backward"), switched(recording=False, training=is_train):
            heads = self._heads or self._run(False, is_tracked=True)  # An inference pass keeps nothing, so repeat it.
            found = history.gradients(heads, seeds, [self._leaves[name] for name in self._sinks], keep=True)
            for name, sink in self._sinks.items():
                sink.receive(found[self._leaves[name]])

    def copy_params_from(
        self,
        arg_params: Mapping[str, NDArray],
        aux_params: Mapping[str, NDArray] | None = None,
        allow_extra_params: bool = False,
    ) -> None:
        """Copy these values into the arguments and auxiliary states. If one is refused, none is copied."""
        with blaming("copy_params_from"):
            arguments = _pairs(arg_params, self.arg_dict, "argument", allow_extra_params)
            _copy_all(arguments + _pairs(aux_params or {}, self.aux_dict, "auxiliary state", allow_extra_params))

    def reshape(self, partial_shaping: bool = False, allow_up_sizing: bool = False, **shapes: Any) -> Executor:
        """Return an executor for other input `shapes`, which shares the arrays whose shapes stay, and the code.

        `partial_shaping` lets arrays that are not named change shape, and `allow_up_sizing` lets arrays grow.
        """
        arrays, grads = self.arg_dict | self.aux_dict, {k: v for k, v in self.grad_dict.items() if v is not None}
        with blaming("reshape"):
            types = {name: old._tensor.dtype for name, old in arrays.items()}
            specs = _complete(self._symbol, infer_specs(self._graph, self._symbol._by_name((), shapes), types))
            for name, old in list(arrays.items()):
                shape = specs[name].shape
                if shape == old.shape:
                    continue
                if name not in shapes and not partial_shaping:
                    raise MXNetError(f"{name} would change from {old.shape} to {shape}; pass partial_shaping=True")
                if math.prod(shape) > old.size and not allow_up_sizing:
                    raise MXNetError(f"{name} would grow from {old.shape} to {shape}; pass allow_up_sizing=True")
                arrays[name] = _resized(old, shape)
                if name in grads:
                    grads[name] = _resized(grads[name], shape)
        return Executor(self._symbol, self._ctx, arrays, grads, self._requests, specs, self)

    def run_once(self) -> list[NDArray]:
        """Return the outputs of an inference pass that compiles nothing."""
        with no_grad():
            return [NDArray(head, self._ctx) for head in evaluate(self._graph, self._leaves, is_training=False)]

    def debug_str(self) -> str:
        """Return a line for each node."""
        return self._symbol.debug_str()

    def _run(self, is_training: bool, is_tracked: bool) -> list[Tensor]:
        self._heads = None  # Frees what the last pass saved.
        was_enabled, thread.grad_enabled = thread.grad_enabled, is_tracked  # A `with` would outlast a tiny model.
        try:
            if self._keepsakes:
                with keeping(self._keepsakes):
                    heads = self._compiled(self._leaves, is_training)
            else:
                heads = self._compiled(self._leaves, is_training)
        finally:
            thread.grad_enabled = was_enabled
        for output, head in zip(self.outputs, heads, strict=True):
            output._tensor = head.detach() if is_tracked else head
            if head._detour is not None:
                output._hold(output._tensor)
        self._heads = heads if is_tracked else None
        return heads


def bind(
    symbol: Symbol, ctx: Context | None, args: Any, args_grad: Any, grad_req: Any, states: Any, shared: Executor | None
) -> Executor:
    """Return an executor on the caller's arrays."""
    graph = symbol._graph
    arrays = _named("args", args, graph.arguments) | _named("aux_states", states or {}, graph.auxiliary)
    if missing := [name for name in graph.variables if name not in arrays]:
        raise MXNetError(f"there is no array for {', '.join(missing)}")
    grads = _named("args_grad", args_grad or {}, graph.arguments)
    for name, grad in grads.items():
        expect_shape(f"the gradient of {name}", grad._tensor, arrays[name].shape)
    shapes, types = {key: x.shape for key, x in arrays.items()}, {key: x._tensor.dtype for key, x in arrays.items()}
    specs = infer_specs(graph, shapes, types)
    return Executor(symbol, ctx, arrays, grads, _requests(grad_req, graph.arguments), specs, shared)


def allocate(
    symbol: Symbol,
    ctx: Context,
    specs: Mapping[Key, Spec],
    grad_req: Any,
    shared: Executor | None,
    shared_names: Sequence[str],
    pool: dict[str, NDArray] | None,
    given_stypes: Mapping[str, str],
) -> Executor:
    """Return an executor on new arrays, but for those that it takes from `shared` or `pool`."""
    graph, specs = symbol._graph, _complete(symbol, specs)
    requests = _requests(grad_req, graph.arguments)
    stypes, row_sparse_grads = _storage_types(graph, given_stypes)
    arrays: dict[str, NDArray] = {}
    grads: dict[str, NDArray] = {}
    for name in graph.variables:
        spec, grad = specs[name], None
        if shared is not None and (name in shared.aux_dict or (name in shared_names and name in shared.arg_dict)):
            arrays[name], grad = (shared.arg_dict | shared.aux_dict)[name], shared.grad_dict.get(name)
            expect_shape(f"the shared {name}", arrays[name]._tensor, spec.shape)
        elif pool is not None and name in pool and pool[name]._tensor._spec == spec:
            arrays[name] = pool[name]
        else:
            arrays[name] = empty(spec.shape, ctx, spec.dtype, stypes.get(name))
            if pool is not None and name in requests and name not in shared_names:
                pool[name] = arrays[name]
        if requests.get(name, "null") != "null":
            stype = "row_sparse" if name in row_sparse_grads else None
            grads[name] = empty(spec.shape, ctx, spec.dtype, stype) if grad is None else grad
    return Executor(symbol, ctx, arrays, grads, requests, specs, shared)


def _storage_types(graph: Graph, given: Mapping[str, str]) -> tuple[dict[str, str], set[str]]:
    """Return the variables' storage types, and the variables to which every use gives a row-sparse gradient."""
    numbered = dict(zip("012", STYPES, strict=True))
    declared = ((node.name, node.attributes.get("__storage_type__", "")) for node in graph.nodes if not node.inputs)
    stypes = {name: numbered[number] for name, number in declared if number in numbered} | dict(given)
    dense = {head.key for head in graph.heads}
    for node, operator in graph.steps:
        keys = list(node.input_keys)
        is_lookup = operator.name == "Embedding" and node.settings["sparse_grad"]
        is_product = operator.name == "dot" and stypes.get(keys[0]) == "csr" and not node.settings["transpose_a"]  # type: ignore[arg-type]
        if operator.name not in ("_square_sum", "_sparse_retain"):
            dense.update(keys[:1] if is_lookup or is_product else keys)
    return stypes, set(graph.variables) - dense


def _complete(symbol: Symbol, specs: Mapping[Key, Spec]) -> Mapping[Key, Spec]:
    if unknown := [name for name in symbol._graph.variables if name not in specs or 0 in specs[name].shape]:
        raise MXNetError(f"cannot infer the shape of {', '.join(unknown[:10])}; give more shapes")
    return specs


def _named(argument: str, given: Any, names: Sequence[str]) -> dict[str, NDArray]:
    if not isinstance(given, Mapping):
        if len(given) != len(names):
            raise MXNetError(f"{argument} has {len(given)} arrays, but needs {len(names)}: {', '.join(names)}")
        given = dict(zip(names, given, strict=True))
    arrays = {name: given[name] for name in names if given.get(name) is not None}
    for name, value in arrays.items():
        if not isinstance(value, NDArray):
            raise MXNetError(f"{name} in {argument} must be an NDArray, but is of type {type(value).__name__}")
    return arrays


def _requests(grad_req: Any, names: Sequence[str]) -> dict[str, str]:
    if isinstance(grad_req, Mapping):
        grad_req = [grad_req.get(name, "null") for name in names]
    listed = [grad_req] * len(names) if isinstance(grad_req, str) else list(grad_req)
    if len(listed) != len(names) or not all(request in history.REQUESTS for request in listed):
        raise MXNetError(f"grad_req must be one of {history.REQUESTS}, or one for each argument, but is {grad_req!r}")
    return dict(zip(names, listed, strict=True))


def _as_array(value: Any) -> NDArray:
    return value if isinstance(value, NDArray) else array(value, dtype=getattr(value, "dtype", None))


def _pairs(
    sources: Mapping[str, NDArray], targets: Mapping[str, NDArray], kind: str, allow_extra: bool
) -> list[tuple[Tensor, Tensor]]:
    if not allow_extra and (extra := [name for name in sources if name not in targets]):
        raise MXNetError(f"there is no {kind} {', '.join(extra)}")
    names = (name for name in sources if name in targets)
    return [(targets[name]._tensor, expect_shape(name, sources[name]._tensor, targets[name].shape)) for name in names]


def _copy_all(pairs: list[tuple[Tensor, Tensor]]) -> None:
    for target, source in pairs:
        overwrite(target, source)


def _resized(old: NDArray, shape: tuple[int, ...]) -> NDArray:
    """Return the start of the memory of `old` under `shape`, or new memory if that is too small."""
    size = math.prod(shape)
    if old.stype != "default":
        return empty(shape, old.context, old.dtype, old.stype)
    return old.detach().reshape(-1)[:size].reshape(shape) if size <= old.size else empty(shape, old.context, old.dtype)


def _are_same(first: Mapping[str, Tensor], second: Mapping[str, Tensor]) -> bool:
    pairs = ((tensor, second[name]) for name, tensor in first.items())
    return all(x._data is y._data and x.requires_grad == y.requires_grad for x, y in pairs)
