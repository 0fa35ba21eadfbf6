"""What scripts read about the build: the toolkits that it has, and the release of PyTorch that it matches."""

from __future__ import annotations

import operator
import re
import sys
from collections.abc import Callable
from typing import Any

from tenon.core.aliasing import repeat_in_children

__all__ = ["cuda", "debug", "hip"]

cuda = hip = None
debug = False

PYTORCH = "2.13.0"


def _numbers(version: str | tuple[int, ...]) -> tuple[int, ...]:
    """Return the major, minor and patch numbers."""
    parts = re.findall(r"\d+", re.split(r"[^\d.]", version)[0]) if isinstance(version, str) else version
    return (*map(int, parts), 0, 0, 0)[:3]


def _comparing(test: Callable[[Any, Any], bool]) -> Callable[[Any, Any], Any]:
    def compare(self: str, other: Any) -> Any:
        return test(_numbers(self), _numbers(other)) if isinstance(other, str | tuple) else NotImplemented

    return compare


class Version(str):
    """A version that is ordered by its numbers against strings and tuples, so that "2.13" comes after "2.4"."""

    __lt__, __le__, __gt__, __ge__ = map(_comparing, (operator.lt, operator.le, operator.gt, operator.ge))


def pass_for_pytorch() -> None:
    """Put PyTorch's release first in `__version__`, since scripts choose their paths by it."""
    tenon: Any = sys.modules["tenon"]
    tenon.__version__ = Version(f"{PYTORCH}+tenon.{tenon.__version__}")
    repeat_in_children(pass_for_pytorch)
