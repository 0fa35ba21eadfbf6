"""Chooses the steps of a long loop that are recorded."""

from __future__ import annotations

import enum
from collections.abc import Callable

from tenon.core.errors import ExpectationError


class ProfilerAction(enum.Enum):
    """What a profile does during one step. A warm-up step is not recorded."""

    NONE = 0
    WARMUP = 1
    RECORD = 2
    RECORD_AND_SAVE = 3


def schedule(
    *, wait: int, warmup: int, active: int, repeat: int = 0, skip_first: int = 0, skip_first_wait: int = 0
) -> Callable[[int], ProfilerAction]:
    """Return a schedule that, after `skip_first` steps, lets `wait + warmup` pass and records `active`, over and over.

    It stops after `repeat` cycles, unless that is 0. `skip_first_wait` leaves out the first cycle's wait.
    """
    if min(wait, warmup, repeat, skip_first) < 0 or active < 1:
        raise ExpectationError(f"schedule: active must be positive and the others not negative, but active is {active}")
    length = wait + warmup + active

    def action(step: int) -> ProfilerAction:
        cycle, place = divmod(step - skip_first + (wait if skip_first_wait else 0), length)
        if step < skip_first or 0 < repeat <= cycle or place < wait:
            return ProfilerAction.NONE
        if place < wait + warmup:
            return ProfilerAction.WARMUP
        return ProfilerAction.RECORD if place < length - 1 else ProfilerAction.RECORD_AND_SAVE

    return action
