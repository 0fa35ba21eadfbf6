"""Keeps the ranks' copies of a model's tensors alike. Tensors of one dtype travel together, as one flat message."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from tenon.autograd.modes import no_grad
from tenon.autograd.mutation import check_writable
from tenon.core.dtypes import DType
from tenon.core.errors import OperationError, ShapeError
from tenon.core.spec import Spec
from tenon.core.state import thread
from tenon.core.tensor import Tensor
from tenon.distributed import wire
from tenon.distributed.collectives import broadcast
from tenon.distributed.groups import ProcessGroup
from tenon.distributed.objects import gathered
from tenon.distributed.staging import cut
from tenon.distributed.work import Work
from tenon.kernels.memory import allocate
from tenon.prims.creation import full
from tenon.prims.effects import perform
from tenon.prims.views import Concat, reshape
from tenon.prims.writes import store


def check_alike(name: str, group: ProcessGroup, tensors: Mapping[str, Tensor]) -> None:
    """Raise on every rank unless all have as many tensors, alike in shape, dtype and whether they are trained."""
    own = [(key, f"{tuple(x.shape)} of {x.dtype}{', trained' * x.requires_grad}") for key, x in tensors.items()]
    prints = gathered(name, group, wire.fingerprint([form for _, form in own]))
    if odd := next((rank for rank, each in enumerate(prints) if each != prints[0]), None):
        lists = gathered(name, group, own if group.rank() in (0, odd) else None)
        pairs = itertools.zip_longest(lists[0], lists[odd], fillvalue=("no further tensor", ""))
        ours, theirs = (" ".join(x).strip() for x in next(pair for pair in pairs if pair[0][1] != pair[1][1]))
        raise ShapeError(
            f"{name}: the ranks' models differ in shape: "
            f"rank {group._ranks[0]} has {ours}, where rank {group._ranks[odd]} has {theirs}"
        )


def copy_from_first(group: ProcessGroup, tensors: Sequence[Tensor]) -> None:
    """Give `tensors` the values that they have on the first rank."""
    for tensor in filter(_is_writable, tensors):
        broadcast(tensor, group=group, group_src=0)


class BufferSharing:
    """Gives buffers the first rank's values before the first forward pass, and before each that follows a training one.

    A compiled function makes that choice as it runs, so one recording serves either way.
    """

    def __init__(self, group: ProcessGroup) -> None:
        self._group, self._is_due = group, True

    def before_forward(self, buffers: Sequence[Tensor], is_training: bool) -> None:
        """Share `buffers` if that is due. Autograd does not notice, as an earlier pass may have saved them."""
        group = self._group

        def share(*flats: np.ndarray) -> list[np.ndarray]:
            shared = [flat.flatten() for flat in flats]
            for flat in shared if self._is_due else ():
                Work("DistributedDataParallel", group, wire.broadcast(group._comm, flat, flat, 0)).wait()
            self._is_due = is_training
            return shared

        if thread.interpreter is None and not self._is_due:
            self._is_due = is_training
        elif kinds := list(by_dtype([buffer for buffer in buffers if _is_writable(buffer)]).values()):
            with no_grad():
                flats = [joined(kind) for kind in kinds]
                shared = perform("share buffers", share, flats, [flat._spec for flat in flats])
                for kind, flat in zip(kinds, shared, strict=True) if group.rank() else ():
                    _spread(flat, [buffer.data for buffer in kind])


def share_shards(name: str, group: ProcessGroup, shards: Sequence[Sequence[Tensor]]) -> None:
    """Give the tensors of `shards[n]` the values that they have on rank `n`."""
    with no_grad():
        for dtype in by_dtype(list(itertools.chain(*shards))):
            _share_shards(name, group, [[x for x in shard if x.dtype is dtype] for shard in shards], dtype)


def by_dtype(tensors: Sequence[Tensor]) -> dict[DType, list[Tensor]]:
    """Return the tensors of each dtype, in their order."""
    kinds: dict[DType, list[Tensor]] = {}
    for tensor in tensors:
        kinds.setdefault(tensor.dtype, []).append(tensor)
    return kinds


def joined(tensors: Sequence[Tensor]) -> Tensor:
    """Return a new flat tensor of the elements of `tensors`."""
    flats = [reshape(tensor, (tensor.numel(),)) for tensor in tensors]
    return Concat(0)(*([flat for flat in flats if flat.numel()] or flats))


def _share_shards(name: str, group: ProcessGroup, shards: Sequence[Sequence[Tensor]], dtype: DType) -> None:
    counts = [sum(tensor.numel() for tensor in shard) for shard in shards]
    spec, own = Spec((sum(counts),), dtype), shards[group.rank()]

    def gather(flat: np.ndarray) -> list[np.ndarray]:
        whole = allocate(spec.new_buffer())
        Work(name, group, wire.all_gather(group._comm, flat.ravel(), whole, counts)).wait()
        return [whole]

    (whole,) = perform("share shards", gather, [joined(own) if own else full((0,), 0, dtype)], [spec])
    for shard, part in zip(shards, cut(whole, [Spec((count,), dtype) for count in counts]), strict=True):
        if shard is not own:
            _spread(part, shard)


def _spread(flat: Tensor, tensors: Sequence[Tensor]) -> None:
    for tensor, part in zip(tensors, cut(flat, [tensor._spec for tensor in tensors]), strict=True):
        store(tensor, part)


def _is_writable(tensor: Tensor) -> bool:
    """An expanded or read-only buffer is a constant."""
    try:
        check_writable(tensor)
    except OperationError:
        return False
    return True
