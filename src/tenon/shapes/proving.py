"""`check`: runs a program on symbolic sizes until it has a proof, or a fault to report."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tenon.autograd.engine import backward as run_backward
from tenon.autograd.modes import enable_grad
from tenon.autograd.mutation import record_write
from tenon.core.dims import Condition, collecting_conditions, symbol
from tenon.core.dtypes import DType, Kind
from tenon.core.errors import ArgumentTypeError
from tenon.core.spec import Size
from tenon.core.state import interpreting
from tenon.core.tensor import Tensor
from tenon.prims.creation import zeros_like
from tenon.shapes.annotations import as_tensor
from tenon.shapes.calls import Calls
from tenon.shapes.conditions import Ledger, tidied
from tenon.shapes.divisibility import Divisibility, plain
from tenon.shapes.inputs import Call, Inputs, Variant
from tenon.shapes.reports import CheckError, Place, located, spelled, user_place

_MOST_RUNS = 24


class Proof:
    """What `check` found a program to return. `str` gives its shape, and indexing gives each of several results."""

    def __init__(self, result: Any, places: Mapping[Condition, Place], runs: Mapping[str, list[str]]) -> None:
        self._result, self._runs = result, runs
        self.places = places
        """The line that needs each condition."""
        self.conditions = list(places)
        """What the sizes must meet for the proof to hold."""

    @property
    def shape(self) -> Size:
        """The sizes of the result."""
        return Size(map(plain, self._tensor().shape))

    @property
    def dtype(self) -> DType:
        """The dtype of the result."""
        return self._tensor().dtype

    def _tensor(self) -> Tensor:
        if (tensor := as_tensor(self._result)) is None:
            raise AttributeError(f"the result is {self}, not one tensor")
        return tensor

    def __getitem__(self, key: Any) -> Proof:
        if not isinstance(self._result, tuple | list | Mapping):
            raise ArgumentTypeError(f"only several results can be indexed, but the result is {self}")
        return Proof(self._result[key], self.places, self._runs)

    def __str__(self) -> str:
        if isinstance(self._result, tuple | list):
            return f"({', '.join(str(self[at]) for at in range(len(self._result)))})"
        if isinstance(self._result, Mapping):
            return f"{{{', '.join(f'{key}: {self[key]}' for key in self._result)}}}"
        if as_tensor(self._result) is None:
            return str(self._result)
        text = f" {spelled(self.shape)} "
        for name, run in self._runs.items():
            text = text.replace(f" {' '.join(run)} ", f" {name} ".replace(" *_ ", " ... "))
        return text.strip()

    def __repr__(self) -> str:
        return f"<{str(self)!r}{', if ' * bool(self.conditions)}{' and '.join(map(str, self.conditions))}>"


def check(target: Any, /, *args: Any, backward: bool = False, **kwargs: Any) -> Proof:
    """Prove the shapes and dtypes of a function, a module or an MXNet Symbol for all sizes, or raise `ShapeError`.

    The arguments are those of a call, with a `spec` for each tensor; any that are left out are made from annotations.
    Nothing is computed and no tensor is changed. `backward` also checks the backward pass from the result.
    """
    if hasattr(type(target), "infer_shape_partial"):
        from tenon.mx.symbol.checking import as_function

        target = as_function(target)
    if isinstance(target, type) or not callable(target):
        raise ArgumentTypeError(f"check: expected a function or an instance of a module, but got {target!r}")
    caller = user_place(sys._getframe())
    return prove(_with_backward(target) if backward else target, Inputs(target, args, kwargs, caller, {}), caller)


def prove(function: Callable[..., Any], inputs: Inputs, caller: Place) -> Proof:
    """Return the proof for `function` in each form of `inputs`. A fault that has no line is put at `caller`."""
    prover = _Prover(function, inputs, caller)
    call, result = prover.run(Variant())
    if call.has_optionals:
        prover.run(Variant(has_optionals=False), "when the optional arguments are None")
    ranks = {}
    if call.runs:
        name = next(iter(call.runs))
        prover.run(Variant(rank=1), f"when {name} is one dimension")
        try:
            prover.run(Variant(rank=0))
        except CheckError as error:
            ranks[Condition(symbol(f"len({name.lstrip('*')})"), ">=", 1)] = error.place
    try:
        return Proof(result, tidied(prover.places) | ranks, call.runs)
    except CheckError as error:
        raise error.explain(call.origins) from None


class _Prover:
    def __init__(self, function: Callable[..., Any], inputs: Inputs, caller: Place) -> None:
        self._function, self._inputs, self._caller = function, inputs, caller
        self._calls = Calls()
        self.places: dict[Condition, Place] = {}

    def run(self, variant: Variant, note: str = "") -> tuple[Call, Any]:
        """Run the program, and again each time that it fails on sizes that divisibility would make equal."""
        assumed: Divisibility | None = Divisibility()
        places: dict[Condition, Place] = {}
        faults: list[tuple[int, CheckError]] = []
        while assumed is not None and len(faults) < _MOST_RUNS:
            call = self._inputs.make(variant, assumed)
            ledger = Ledger(call.checker)
            try:
                with interpreting(call.checker), collecting_conditions(ledger), self._calls.watching():
                    result = self._function(*call.arguments.args, **call.arguments.kwargs)
            except Exception as error:
                fault = self._fault(error, call, note)
                faults.append((call.checker.steps, fault))
                options = (assumed.closing(gap, list(call.origins)) for gap in ledger.gaps())
                assumed = next(filter(None, options), None)
                places = {each: places.get(each, fault.place) for each in assumed.conditions()} if assumed else {}
            else:
                self.places = places | ledger.places | self.places
                return call, result
            finally:
                call.checker.undo()
        _, furthest = max(faults, key=lambda pair: pair[0])
        raise furthest

    def _fault(self, error: Exception, call: Call, note: str) -> CheckError:
        fault = located(error, self._caller)
        if fault is not error:
            fault.__cause__ = error
        fault.notes += [note] if note else []
        return fault.explain(call.origins | call.checker.origins)


def _with_backward(function: Callable[..., Any]) -> Callable[..., Any]:
    def both_passes(*args: Any, **kwargs: Any) -> Any:
        for tensor in tensors_in((args, kwargs)):
            if tensor.dtype._kind >= Kind.FLOAT and not tensor.requires_grad:
                record_write(tensor, tensor.detach().requires_grad_())  # No leaf, so the program may write to it.
        with enable_grad():
            result = function(*args, **kwargs)
        if outputs := [tensor for tensor in tensors_in(result) if tensor.requires_grad]:
            run_backward(outputs, list(map(zeros_like, outputs)))
        return result

    return both_passes


def tensors_in(value: Any) -> Iterator[Tensor]:
    """Yield the tensors in nested tuples, lists and dicts."""
    if (tensor := as_tensor(value)) is not None:
        yield tensor
    elif isinstance(value, tuple | list | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(item)
