"""`mx.random`: the seed, and the samplers of `mx.nd.random`."""

from __future__ import annotations

from typing import Any

from tenon.mx import ndarray
from tenon.mx.base import integer_types
from tenon.ops.generator import manual_seed


def seed(seed_state: int, ctx: Any = "all") -> None:
    """Restart the random numbers from `seed_state`. All contexts share one stream, which is not MXNet's."""
    if not isinstance(seed_state, integer_types):
        raise ValueError(f"seed: seed_state must be an int, but got {type(seed_state).__name__}")
    manual_seed(int(seed_state))


def __getattr__(name: str) -> Any:
    return getattr(vars(ndarray)["random"], name)
