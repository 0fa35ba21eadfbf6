"""What the checker and the exporter share in hearing questions about sizes: who asked, and from which line."""

from __future__ import annotations

import sys
from types import FrameType

from tenon.core import dims
from tenon.core.dims import Condition, Inquiry
from tenon.shapes.reports import Place, user_place


class PlacedInquiry(Inquiry):
    """Keeps each condition with the user's line that first needed it."""

    def __init__(self) -> None:
        super().__init__()
        self.places: dict[Condition, Place] = {}

    def assume(self, condition: Condition) -> None:
        """Note that what follows holds only under `condition`."""
        if condition not in self.places:
            self.places[condition] = user_place(sys._getframe())

    def settle(self, condition: Condition, truth: bool) -> bool:
        """Assume that the inequality `condition` has this `truth`, and return that."""
        left, right = condition.left, condition.right
        opposite = Condition(left, "<=", right - 1) if condition.relation == ">=" else Condition(left, ">=", right + 1)
        self.assume(condition if truth else opposite)
        return truth


def asker() -> FrameType:
    """Return the frame that compared sizes: the first outside the caller's module and `core.dims`."""
    frame = sys._getframe(1)
    inner = frame.f_globals["__name__"], dims.__name__
    while frame.f_globals.get("__name__") in inner and frame.f_back is not None:
        frame = frame.f_back
    return frame
