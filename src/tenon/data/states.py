"""Reads and writes the state of whatever a run depends on: objects with a `state_dict`, generators and tensors."""

from __future__ import annotations

import random
from typing import Any

import numpy as np

from tenon.autograd import no_grad
from tenon.core.errors import ShapeError
from tenon.core.tensor import Tensor
from tenon.data.randomness import plain
from tenon.ops.generator import Generator

GENERATORS = (Generator, np.random.Generator, np.random.RandomState, random.Random)


def has_state_dict(holder: object) -> bool:
    """Return whether `holder` saves and loads itself."""
    return hasattr(holder, "state_dict") and hasattr(holder, "load_state_dict")


def has_state(holder: object) -> bool:
    """Return whether `state_of` takes `holder`."""
    return isinstance(holder, (Tensor, *GENERATORS)) or has_state_dict(holder)


def state_of(holder: Any) -> Any:
    """Return the state of `holder`, which may share its tensors."""
    match holder:
        case Tensor():
            return holder.detach()
        case Generator():
            return holder.get_state()
        case np.random.Generator():
            return plain(holder.bit_generator.state)
        case np.random.RandomState():
            return plain(holder.get_state(legacy=False))
        case random.Random():
            return holder.getstate()
    return holder.state_dict()


def load_state(holder: Any, state: Any) -> None:
    """Give `holder` a result of `state_of`."""
    match holder:
        case Tensor():
            if holder._spec != state._spec:
                raise ShapeError(
                    f"the saved tensor is {tuple(state.shape)} of {state.dtype}, "
                    f"but this one is {tuple(holder.shape)} of {holder.dtype}"
                )
            with no_grad():
                holder.copy_(state)
        case Generator() | np.random.RandomState():
            holder.set_state(state)
        case np.random.Generator():
            holder.bit_generator.state = state
        case random.Random():
            holder.setstate(state)
        case _:
            holder.load_state_dict(state)
