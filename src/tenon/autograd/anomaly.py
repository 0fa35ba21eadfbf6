"""Finds the operation whose gradient first fails or holds a NaN. It costs nothing while it is off."""

from __future__ import annotations

import contextlib
import traceback
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any

from tenon.autograd import tape
from tenon.core.dispatch import Gradients, install_tape
from tenon.core.errors import GradientError
from tenon.core.state import needs_data
from tenon.core.tensor import Tensor

anomaly = SimpleNamespace(is_enabled=False, checks_nan=True)
"""The setting, which all threads share."""


class set_detect_anomaly:
    """Switch `detect_anomaly` on or off: from now on, or for a block."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        needs_data("it switches anomaly detection")
        self._before = anomaly.is_enabled, anomaly.checks_nan
        anomaly.is_enabled, anomaly.checks_nan = bool(mode), check_nan
        install_tape(_record_with_origin if mode else tape.record)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        set_detect_anomaly(*self._before)


@contextlib.contextmanager
def detect_anomaly(check_nan: bool = True) -> Iterator[None]:
    """Inside the block, make a gradient that holds a NaN an error, and add the forward call's stack to any error."""
    with set_detect_anomaly(True, check_nan):
        yield


def is_anomaly_enabled() -> bool:
    """Return whether anomalies are being detected."""
    return anomaly.is_enabled


def checked_backward(node: tape.Node, grads: list[Tensor | None], wanted: Sequence[bool]) -> Gradients:
    """Return `node.backward(grads, wanted)`, with the checks that are switched on."""
    try:
        results = node.backward(grads, wanted)
        for position, result in enumerate(results if anomaly.is_enabled and anomaly.checks_nan else ()):
            if wanted[position] and result is not None and (result != result)._array("anomaly detection").any():
                raise GradientError(f"Function '{node.name()}' returned nan values in its output {position}")
    except Exception as error:
        if node.origin is not None:
            error.add_note(f"The forward call behind {node.name()}:\n{''.join(node.origin.format())}")
        raise
    return results


def _record_with_origin(primitive: Any, inputs: Any, specs: Any, result: Any) -> None:
    tape.record(primitive, inputs, specs, result)
    for output in result if type(result) is tuple else (result,):
        if output._edge is not None:
            frames = (each for each in traceback.walk_stack(None) if each[0].f_globals.get("__package__") not in _OWN)
            output._edge[0].origin = traceback.StackSummary.extract(list(frames)[::-1], lookup_lines=False)


_OWN = ("tenon.core", "tenon.prims", "tenon.autograd", "tenon.ops")
