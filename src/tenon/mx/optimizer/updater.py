"""`Updater`: an optimizer with its states, and their saved form.

That form is a `.params` list. Its first array holds JSON, in which the others are referred to by position. Reading it
sets attributes and makes arrays, and runs nothing that the file chooses.
"""

from __future__ import annotations

import contextlib
import json
from typing import Any

import numpy as np

from tenon.core.errors import TenonError
from tenon.formats import mxnet_params
from tenon.mx import lr_scheduler
from tenon.mx.base import MXNetError
from tenon.mx.context import Context
from tenon.mx.ndarray import NDArray, array
from tenon.mx.optimizer.optimizer import Optimizer

_CONTAINERS: dict[str, Any] = {"tuple": tuple, "list": list, "dict": dict}
_SCHEDULERS = {name.lower(): getattr(lr_scheduler, name) for name in lr_scheduler.__all__}


class Updater:
    """A function of `(index, grad, weight)`, or of lists of them, that updates the weight and keeps its state."""

    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer = optimizer
        self.states: dict[Any, Any] = {}

    def __call__(self, index: Any, grad: Any, weight: Any) -> None:
        """Move `weight` in place, by one step."""
        if isinstance(index, list | tuple):
            for each in zip(index, grad, weight, strict=True):
                self(*each)
            return
        self.optimizer._set_current_context(weight.context.device_id)
        if index not in self.states:
            self.states[index] = self.optimizer.create_state_multi_precision(index, weight)
        self.optimizer.update_multi_precision(index, weight, grad, self.states[index])

    def sync_state_context(self, state: Any, context: Context) -> Any:
        """Return `state` with each of its arrays on `context`."""
        if isinstance(state, tuple | list):
            return type(state)(self.sync_state_context(part, context) for part in state)
        return state.as_in_context(context) if isinstance(state, NDArray) else state

    def get_states(self, dump_optimizer: bool = False) -> bytes:
        """Return the states as bytes, and with `dump_optimizer` the optimizer's settings, counts and schedule too."""
        arrays: list[np.ndarray] = []
        record = {"states": _encoded(self.states, arrays)}
        if dump_optimizer:
            record["optimizer"] = _described(self.optimizer, arrays, "param_dict", "sym_info", "lr_scheduler")
            if self.optimizer.lr_scheduler is not None:
                record["scheduler"] = _described(self.optimizer.lr_scheduler, arrays)
        return mxnet_params.encode([np.frombuffer(json.dumps(record).encode(), np.uint8), *arrays], [])

    def set_states(self, states: bytes) -> None:
        """Take up what `get_states` returned. A saved optimizer must be of a registered class, or this one's."""
        if states[:1] == b"\x80":
            raise MXNetError("these optimizer states are a pickle, which could run code; only Tenon's own are read")
        try:
            (text, *arrays), _ = mxnet_params.decode(bytes(states))
            record = json.loads(text.tobytes())
            found = dict(_decoded(record["states"], arrays))
            if "optimizer" in record:
                optimizer, settings = _matched(record["optimizer"], arrays, self.optimizer, Optimizer.opt_registry)
                scheduler = None
                if "scheduler" in record:
                    scheduler, schedule = _matched(
                        record["scheduler"], arrays, self.optimizer.lr_scheduler, _SCHEDULERS
                    )
                    vars(scheduler).update(schedule)
                kept = {"param_dict": self.optimizer.param_dict, "sym_info": self.optimizer.sym_info}
                vars(optimizer).update(settings, lr_scheduler=scheduler, **kept)
                self.optimizer = optimizer
        except (TenonError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise MXNetError(f"cannot read the optimizer states: {error}") from None
        self.states = found


def get_updater(optimizer: Optimizer) -> Updater:
    """Return an `Updater` with no states yet."""
    return Updater(optimizer)


def _encoded(value: Any, arrays: list[np.ndarray]) -> Any:
    if isinstance(value, NDArray):
        arrays.append(value.asnumpy())
        return ["array", len(arrays) - 1]
    for tag, kind in _CONTAINERS.items():
        if isinstance(value, kind):
            return [tag, [_encoded(part, arrays) for part in (value.items() if kind is dict else value)]]
    if isinstance(value, np.generic | np.ndarray):
        return _encoded(value.tolist(), arrays)
    if value is None or isinstance(value, int | float | str):
        return value
    raise TypeError(f"an optimizer's state may hold arrays, numbers and strings, but not a {type(value).__name__}")


def _decoded(value: Any, arrays: list[np.ndarray]) -> Any:
    if not isinstance(value, list):
        return value
    tag, content = value
    if tag == "array":
        return array(arrays[content], dtype=arrays[content].dtype)
    return _CONTAINERS[tag](_decoded(part, arrays) for part in content)


def _described(instance: Any, arrays: list[np.ndarray], *skipped: str) -> list[Any]:
    """Return the name of the class, and the attributes that are data. The rest are the loading script's to set."""
    attributes = {}
    for name, value in vars(instance).items():
        if name not in skipped:
            with contextlib.suppress(TypeError):
                attributes[name] = _encoded(value, arrays)
    return [type(instance).__name__, attributes]


def _matched(saved: Any, arrays: list[np.ndarray], current: Any, classes: dict[str, type]) -> tuple[Any, Any]:
    """Return the instance that is to take the saved attributes, and those."""
    name, attributes = saved
    if type(current).__name__ != name:
        if name.lower() not in classes:
            raise ValueError(f"they were saved with a {name}; make the optimizer with one before loading them")
        current = object.__new__(classes[name.lower()])
    return current, {key: _decoded(value, arrays) for key, value in attributes.items()}
