"""Traces a model with some sizes left open, so that none of the example's is baked into the graph.

What the model needs of those sizes becomes a condition, which the exported graph checks when it runs. What would take
another path for another size is refused.
"""

# ruff: noqa: D102  (The methods of an inquiry are documented on `Inquiry`.)

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from tenon.core import dims, dtypes
from tenon.core.dims import Condition, Dim, NotProvableError, Symbolic, known, names_in, substitute, symbol
from tenon.core.dtypes import DType
from tenon.core.promotion import LateFloat
from tenon.core.spec import Spec
from tenon.core.tensor import Tensor
from tenon.onnx.errors import OnnxExporterError
from tenon.prims.pointwise import cast
from tenon.shapes.branches import surviving_truth
from tenon.shapes.divisibility import Divisibility, plain
from tenon.shapes.inquiries import PlacedInquiry, asker
from tenon.shapes.reports import is_users, located, user_place
from tenon.tracing.subjects import Subject, Trace

_MOST_RUNS = 24


class Needs(PlacedInquiry):
    """What one trace needs of its sizes. `examples` holds the size that each name has in the example.

    `closed` spells the differences between sizes that are to be taken for 0.
    """

    def __init__(self, examples: Mapping[str, int], closed: Collection[str] = ()) -> None:
        super().__init__()
        self.examples, self._closed = examples, closed
        self.gaps: list[Dim] = []
        """The differences that are 0 in the example, though not for all sizes."""
        self.has_guessed = False
        """Whether the last sizes to be compared were taken to differ, though that depends on data."""

    def differ(self, left: Symbolic, right: Dim) -> bool:
        self.has_guessed = False
        if known(left > right) or known(left < right):
            return False
        if str(left - right) in self._closed:
            self.assume(Condition(left, "==", right))
            return True
        condition = Condition(left, "!=", right)
        self.has_guessed = self.holds(condition) is None
        if self.holds(condition) is False:
            self.gaps.append(left - right)
        if is_users(frame := asker()):
            if surviving_truth(frame) is None:
                raise NotProvableError(f"the model branches on whether {plain(left)} == {plain(right)}")
            self.assume(condition)
        return False

    def decide(self, condition: Condition) -> bool:
        frame = asker()
        truth = surviving_truth(frame)
        if truth is None and not is_users(frame):
            truth = self.holds(condition)
        if truth is None:
            raise NotProvableError(f"the model branches on whether {condition}")
        return self.settle(condition, truth)

    def choose(self, condition: Condition) -> bool:
        return self.settle(condition, bool(self.holds(condition)))

    def as_real(self, size: Dim) -> Any:
        return _Real(lambda: cast(size, dtypes.float64), (size, 1))

    def holds(self, condition: Condition) -> bool | None:
        """Return whether the example meets `condition`, or None if that depends on its data."""
        try:
            return condition.holds(self.examples)
        except (KeyError, ZeroDivisionError):
            return None


def _arithmetic(function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    def method(left: Any, right: Any) -> Any:
        if not all(isinstance(each, _Real | Symbolic | int | float) for each in (left, right)):
            return NotImplemented
        is_ratio = function is operator.truediv and isinstance(left, _Real) and isinstance(right, Symbolic | int)
        ratio = (left.ratio[0], left.ratio[1] * right) if is_ratio and left.ratio and known(right > 0) else None
        return _Real(lambda: function(cast(left, dtypes.float64), cast(right, dtypes.float64)), ratio)

    return method, lambda right, left: method(left, right)


class _Real(LateFloat):
    """A float that follows from dynamic sizes, such as `n ** -0.5`. The graph computes it, so Python cannot read it."""

    __class__ = float  # type: ignore[assignment]  # It promotes as a float does.

    def __init__(self, compute: Callable[[], Tensor], ratio: tuple[Dim, Dim] | None) -> None:
        self._compute, self.ratio = compute, ratio

    def as_tensor(self, dtype: DType) -> Tensor:
        return cast(self._compute(), dtype)

    def __float__(self, *other: object) -> Any:
        raise NotProvableError(
            "Python needs the value of a float that follows from a dynamic size (write n ** 0.5 for math.sqrt(n))"
        )

    __bool__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __hash__ = __round__ = __float__

    def __floor__(self) -> Dim:
        return self.ratio[0] // self.ratio[1] if self.ratio else float(self)

    def __ceil__(self) -> Dim:
        return (self.ratio[0] + self.ratio[1] - 1) // self.ratio[1] if self.ratio else float(self)

    def __neg__(self) -> Any:
        return self * -1

    __add__, __radd__ = _arithmetic(operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub)
    __mul__, __rmul__ = _arithmetic(operator.mul)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv)
    __mod__, __rmod__ = _arithmetic(operator.mod)
    __pow__, __rpow__ = _arithmetic(operator.pow)


def trace_dynamically(
    subject: Subject, specs: Sequence[Spec], examples: Mapping[str, int], is_training: bool | None, narrows: bool
) -> tuple[Trace, Needs]:
    """Return the trace for inputs like `specs`, and what it needs.

    If it fails on sizes that are equal in the example, it runs again: with two names as one, or one as a multiple.
    If it `narrows`, any other such equality becomes a condition, though few sizes may meet it.
    """
    assumed, merged, closed = Divisibility(), dict[str, Dim](), set[str]()
    for _ in range(_MOST_RUNS):
        needs = Needs(examples, closed)
        shapes = [tuple(assumed.size(substitute(size, merged)) for size in spec.shape) for spec in specs]
        try:
            with dims.collecting_conditions(needs):
                traced = subject.trace(list(map(Spec, shapes, (x.dtype for x in specs))), examples, is_training)
        except Exception as error:
            fault = located(error, user_place(sys._getframe()))
            fault.__cause__ = error
            for gap in reversed(needs.gaps):
                names = [name for name in examples if name in names_in(gap)]
                if len(names) == 2 and substitute(gap, {names[1]: symbol(names[0])}) == 0:
                    merged = {name: substitute(size, {names[1]: symbol(names[0])}) for name, size in merged.items()}
                    merged[names[1]] = symbol(names[0])
                    break
                further = assumed.closing(gap, list(examples))
                if further and all(map(needs.holds, further.conditions())):
                    assumed = further
                    break
            else:
                if not (narrows and needs.gaps):
                    break
                closed |= {str(needs.gaps[-1]), str(-needs.gaps[-1])}
        else:
            for condition in assumed.conditions():
                needs.assume(condition)
            return traced, needs
    raise OnnxExporterError(f"{_listed(examples)} cannot be dynamic: {fault}") from fault.__cause__


def _listed(examples: Mapping[str, int]) -> str:
    return f"the axis {next(iter(examples))}" if len(examples) == 1 else f"one of the axes {', '.join(examples)}"
