"""The loss of connectionist temporal classification."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from tenon.core import dtypes
from tenon.core.dims import Dim, require
from tenon.core.dtypes import Kind
from tenon.core.errors import DTypeError, OperationError, ShapeError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_ints
from tenon.ops.from_data import tensor
from tenon.ops.loss_rules import check_floating, reduced
from tenon.ops.registry import functional
from tenon.prims.arithmetic import where, widen
from tenon.prims.ctc import Ctc, States
from tenon.prims.pointwise import cast
from tenon.prims.views import reshape

Lengths: TypeAlias = Tensor | Sequence[int]


@functional()
def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """Return `-log` of the probability of `targets`, over all their alignments with `(time, batch, classes)`.

    `targets` are padded to `(batch, length)`, or joined end to end. The mean first divides each loss by its number of
    labels. A sample that is too short for its labels has an infinite loss, or with `zero_infinity` none.
    """
    shape = log_probs._spec.shape
    if len(shape) not in (2, 3) or log_probs.numel() == 0:
        raise ShapeError(f"log_probs must be (time, batch, classes) or (time, classes), and not empty, but is {shape}")
    check_floating(log_probs.dtype)
    batch, classes = shape[1] if len(shape) == 3 else 1, shape[-1]
    for is_inside in (blank >= 0, blank < classes):
        require(is_inside, lambda: f"blank {blank} is not among the {classes} classes", OperationError)
    if targets.ndim != 1 and (targets.ndim != 2 or targets._spec.shape[0] != batch):
        raise ShapeError(f"targets must be a vector, or have a row for each of {batch}, but are {targets._spec.shape}")
    steps, counts = _lengths("input_lengths", input_lengths, batch), _lengths("target_lengths", target_lengths, batch)
    x = reshape(widen(log_probs), (shape[0], batch, classes))
    states = States(blank, shape[0], classes)(cast(targets, dtypes.int64), steps, counts)
    losses, _ = Ctc(bool(zero_infinity))(x, *states)
    if reduction == "mean":
        losses = losses / where(counts == 0, 1, counts)
    return reduced(losses, reduction, log_probs.dtype, shape[1:-1])


def _lengths(name: str, given: Lengths, batch: Dim) -> Tensor:
    lengths = given if isinstance(given, Tensor) else tensor(as_ints([given], name), dtype=dtypes.int64)
    if lengths.dtype._kind is not Kind.INTEGER:
        raise DTypeError(f"{name} must hold integers, but is {lengths.dtype}")
    if lengths.numel() != batch:
        raise ShapeError(f"{name} holds {lengths.numel()} lengths, but there are {batch} samples")
    return reshape(cast(lengths, dtypes.int64), (batch,))
