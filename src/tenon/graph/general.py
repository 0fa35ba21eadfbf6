"""Makes one recording serve every size for which the function's Python would do the same.

A call that has been recorded, and so is known to have no other effect, is recorded once more with `Varying` sizes. If
the second recording is the first in all but that, their ledger says which other sizes it is right for.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from tenon.algebra.varying import Ledger
from tenon.graph.lowerings import Sizes
from tenon.graph.plans import Entry, Mode
from tenon.graph.signatures import Experience, Signature, with_sizes
from tenon.graph.variant import Variant

MOST_GENERAL = 32
MOST_FORMS = 256
FREE_ATTEMPTS = 4

Record = Callable[[list[Any], dict[str, Any]], Variant | None]
"""Records a call on these arguments, and returns a variant that is not linked, or None if that failed."""


class _General(NamedTuple):
    form: object
    mode: Mode
    ledger: Ledger
    variant: Variant


class Generals:
    """The general recordings of one function. Only one thread at a time may use it."""

    def __init__(self) -> None:
        self._known: list[_General] = []
        self._experience: dict[object, Experience] = {}
        self._attempts_left = FREE_ATTEMPTS
        """Each reuse earns another. A function that loops over its sizes, say, soon stops being recorded twice."""

    @property
    def are_hopeless(self) -> bool:
        """Whether attempts have stopped, since they served too few other sizes."""
        return not self._attempts_left

    def find(self, call: Signature, mode: Mode, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Entry | None:
        """Return a plan for a call, if a general recording serves it."""
        for position, general in enumerate(self._known):
            is_alike = (general.form, general.mode) == (call.form, mode)
            sizes = Sizes.on(general.ledger, call.numbers) if is_alike else None
            if sizes is not None and general.variant.check(args, kwargs) is not None:
                self._known.insert(0, self._known.pop(position))
                self._attempts_left = min(self._attempts_left + 1, MOST_GENERAL)
                return Entry(mode, general.variant.check, general.variant.resized(sizes))
        return None

    def attempt(
        self, call: Signature, mode: Mode, args: tuple[Any, ...], kwargs: dict[str, Any], record: Record
    ) -> Variant | None:
        """Return a variant for a call from a new general recording, if its sizes have changed and one can be made."""
        if len(self._experience) >= MOST_FORMS:
            self._experience.clear()
        experience = self._experience.setdefault(call.form, Experience(call.numbers))
        if not experience.hear(call.numbers) or self.are_hopeless:
            return None
        self._attempts_left -= 1
        ledger = Ledger(call.numbers)
        try:
            values = with_sizes((*args, *kwargs.values()), experience.sizes_on(ledger))
            variant = record(values[: len(args)], dict(zip(kwargs, values[len(args) :], strict=True)))
            ledger.close()
            if variant is None or variant.check(args, kwargs) is None:
                return None
            if (sizes := Sizes.on(ledger, call.numbers)) is None:
                return None
            resized = variant.resized(sizes)
        except Exception:  # Some code needs true ints. The recording that has them can still serve this one size.
            return None
        self._known = [_General(call.form, mode, ledger, variant), *self._known[: MOST_GENERAL - 1]]
        return resized
