"""Finds the units that can run as one chain: a depthwise convolution or a pooling, and the convolutions beside it.

A unit joins only if the next is the sole reader of all that it stores. The chain runs where its last unit stood.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from tenon.core.dtypes import float32, float64
from tenon.core.node import Node, Pick, source_of
from tenon.graph.fusion import Unit
from tenon.kernels import chain
from tenon.kernels.convolution import CHANNELS_LAST
from tenon.kernels.lines import MOST_UNROLLED_TAPS, Slides, tap_count
from tenon.kernels.program import Program
from tenon.prims.convolution import Convolution
from tenon.prims.pooling import MaxPool

_FEW_CHANNELS = 8  # Too few for Winograd's method to win, which it cannot do in a chain.


class Chain(NamedTuple):
    """Units in the order in which they run. At least one of `before` and `after` is there."""

    before: Unit | None
    middle: Unit
    after: Unit | None

    @property
    def units(self) -> list[Unit]:
        """Those that are there."""
        return [unit for unit in self if unit]


def find_chains(
    units: Sequence[Unit], nodes: Sequence[Node], results: Collection[Node], program: Program
) -> list[Chain]:
    """Return the chains among `units`. No unit is in two."""
    middles = [(unit, slides) for unit in units if (slides := slides_of(unit)) and not _is_dense(unit)]
    if not middles:
        return []
    read = [*results, *(x for unit in units for x in (*unit.inputs, *(unit.head.inputs if unit.head else ())))]
    uses = Counter(map(source_of, read))
    picks = [node for node in nodes if isinstance(node.primitive, Pick)]
    free = [unit for unit in units if slides_of(unit) and _is_dense(unit)]
    makers = {image: unit for unit in free if (image := _sole_result(unit, picks)) and uses[image] == 1}
    readers = {_head(unit).inputs[0]: unit for unit in free if _is_pointwise(unit)}
    chains: list[Chain] = []
    for unit, slides in middles:
        x, image = _head(unit).inputs[0], _sole_result(unit, picks)
        if image is None or not _is_channelwise(unit) or tap_count(slides) > MOST_UNROLLED_TAPS:
            continue
        before, after = makers.get(x), readers.get(image) if uses[image] == 1 else None
        is_taken = before is not None and any(before is other.after for other in chains)
        found = Chain(before if before and not is_taken and _is_direct(before) else None, unit, after)
        weights = sum(_head(dense).inputs[1].spec.numel() for dense in (found.before, after) if dense)
        shapes = (node.spec.new_buffer().permute(CHANNELS_LAST) for node in (x, image))
        is_uniform = len({_head(member).inputs[0].spec.dtype for member in found.units}) == 1
        sizes = next(shapes), next(shapes), slides, weights
        if weights and is_uniform and chain.is_worthwhile(program.target, *sizes, program.specialise):
            chains.append(found)
    return chains


def slides_of(unit: Unit) -> Slides | None:
    """Return the windows of a unit that convolves or pools images which a chain can compute in."""
    head: Any = unit.head
    if head is None or not isinstance(head.primitive, Convolution | MaxPool):
        return None
    x = head.inputs[0].spec
    if x.ndim != 4 or x.dtype not in (float32, float64) or not all(source.spec.numel() for source in head.inputs):
        return None
    kernel = head.primitive.kernel if isinstance(head.primitive, MaxPool) else head.inputs[1].spec.shape[2:]
    return head.primitive.window.slides(kernel)


def _head(unit: Unit) -> Any:
    return unit.head


def _sole_result(unit: Unit, picks: Sequence[Node]) -> Node | None:
    """Return the image that `unit` stores, if it stores nothing else."""
    head = _head(unit)
    if isinstance(head.primitive, MaxPool):
        own: list[Any] = [pick for pick in picks if pick.inputs[0] is head]
        return own[0] if [pick.primitive.position for pick in own] == [0] else None
    stored = unit.stored if unit.members else [head]
    return stored[0] if len(stored) == 1 and stored[0].spec == head.spec else None


def _is_dense(unit: Unit) -> bool:
    return getattr(_head(unit).primitive, "groups", None) == 1


def _is_channelwise(unit: Unit) -> bool:
    head = _head(unit)
    return isinstance(head.primitive, MaxPool) or head.inputs[1].spec.shape[:2] == (head.primitive.groups, 1)


def _is_pointwise(unit: Unit) -> bool:
    head = _head(unit)
    is_aligned = all((slide.taps, slide.stride, slide.origin) == (1, 1, 0) for slide in slides_of(unit) or ())
    return is_aligned and head.spec.shape[2:] == head.inputs[0].spec.shape[2:]


def _is_direct(unit: Unit) -> bool:
    _, channels, *taps = _head(unit).inputs[1].spec.shape
    return channels <= _FEW_CHANNELS or math.prod(taps) == 1
