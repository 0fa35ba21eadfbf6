"""MXNet's two switches for each thread: whether operations are recorded, and whether layers behave as in training."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator


class _Modes(threading.local):
    is_recording = False
    is_training = False


modes = _Modes()


def is_training() -> bool:
    """Return whether layers such as `Dropout` and `BatchNorm` behave as in training."""
    return modes.is_training


def is_recording() -> bool:
    """Return whether operations on arrays are being recorded for `backward`."""
    return modes.is_recording


@contextlib.contextmanager
def switched(recording: bool | None = None, training: bool | None = None) -> Iterator[None]:
    """Set the switches inside the block. None leaves one as it is."""
    before = modes.is_recording, modes.is_training
    modes.is_recording = before[0] if recording is None else bool(recording)
    modes.is_training = before[1] if training is None else bool(training)
    try:
        yield
    finally:
        modes.is_recording, modes.is_training = before
