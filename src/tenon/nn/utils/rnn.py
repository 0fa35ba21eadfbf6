"""Batches of sequences that differ in length: padded to one length, or packed for a recurrent layer."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tenon.core import dtypes
from tenon.core.errors import ArgumentError, OperationError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_element, owned
from tenon.ops.from_data import tensor
from tenon.ops.packing import pack, unpack
from tenon.ops.registry import named
from tenon.prims.pointwise import cast
from tenon.prims.views import Concat, expand, reshape

__all__ = [
    "PackedSequence", "invert_permutation", "pack_padded_sequence", "pack_sequence",
    "pad_packed_sequence", "pad_sequence", "unpack_sequence", "unpad_sequence",
]  # fmt: skip


class _Fields(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


class PackedSequence(_Fields):
    """Sequences without padding. `data` holds the first step of each, longest first, then the second, and so on.

    `batch_sizes` counts the sequences that reach each step. `sorted_indices` says where each was in the batch, and
    `unsorted_indices` is its inverse; both are None if the batch came sorted.
    """

    def __new__(
        cls,
        data: Any,
        batch_sizes: Tensor | None = None,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> PackedSequence:
        """`data` may also be the pair of the data and the batch sizes."""
        if batch_sizes is None:
            if not isinstance(data, tuple | list) or len(data) != 2:
                raise ArgumentError("PackedSequence: batch_sizes is missing; pack_padded_sequence computes it")
            data, batch_sizes = data
        if unsorted_indices is None:
            unsorted_indices = invert_permutation(sorted_indices)
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    def to(self, *args: Any, **kwargs: Any) -> PackedSequence:
        """Return the same sequences with `data.to(...)`."""
        data = self.data.to(*args, **kwargs)
        return self if data is self.data else self._replace(data=data)

    def cpu(self) -> PackedSequence:
        """Return the sequences themselves."""
        return self

    def double(self) -> PackedSequence:
        """Return the same sequences in float64."""
        return self.to(dtypes.float64)

    def float(self) -> PackedSequence:
        """Return the same sequences in float32."""
        return self.to(dtypes.float32)

    def half(self) -> PackedSequence:
        """Return the same sequences in float16."""
        return self.to(dtypes.float16)

    def long(self) -> PackedSequence:
        """Return the same sequences in int64."""
        return self.to(dtypes.int64)

    def int(self) -> PackedSequence:
        """Return the same sequences in int32."""
        return self.to(dtypes.int32)


def invert_permutation(permutation: Tensor | None) -> Tensor | None:
    """Return the indices that undo `permutation`, or None for None."""
    return None if permutation is None else permutation.argsort()


def pack_padded_sequence(
    input: Tensor, lengths: Tensor | Sequence[int], batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """Pack `(time, batch, ...)`, or `(batch, time, ...)` if `batch_first`. With `enforce_sorted`, longest first."""
    lengths, order = cast(lengths if isinstance(lengths, Tensor) else tensor(lengths), dtypes.int64), None
    if not enforce_sorted:
        lengths, order = lengths.sort(descending=True, stable=True)
        input = input.index_select(0 if batch_first else 1, order)
    data, batch_sizes = _pack(input, lengths, batch_first)
    return PackedSequence(data, batch_sizes, order)


def pad_packed_sequence(
    sequence: PackedSequence, batch_first: bool = False, padding_value: float = 0.0, total_length: int | None = None
) -> tuple[Tensor, Tensor]:
    """Undo `pack_padded_sequence`: return the batch, padded to `total_length` or the longest, and the lengths."""
    longest = sequence.batch_sizes.numel()
    if total_length is not None and total_length < longest:
        raise ArgumentError(f"pad_packed_sequence: total_length is {total_length}, but a sequence has {longest} steps")
    padded, lengths = _unpack(sequence.data, sequence.batch_sizes, batch_first, padding_value, total_length or 0)
    if (order := sequence.unsorted_indices) is None:
        return padded, lengths
    return padded.index_select(0 if batch_first else 1, order), lengths[order]


def pad_sequence(
    sequences: Iterable[Tensor], batch_first: bool = False, padding_value: float = 0.0, padding_side: str = "right"
) -> Tensor:
    """Stack tensors `(length, ...)` as `(longest, batch, ...)`, or the other way round if `batch_first`."""
    sequences = list(sequences)
    if padding_side not in ("left", "right"):
        raise OperationError(f"pad_sequence: padding_side must be 'left' or 'right', but got {padding_side!r}")
    if not sequences:
        raise OperationError("pad_sequence: there are no sequences")
    longest, features, dtype = max(each.size(0) for each in sequences), sequences[0].shape[1:], sequences[0].dtype
    blank, parts = as_element(padding_value, dtype, "padding_value"), []
    for each in sequences:
        pair = [
            expand(cast(each, dtype), (each.size(0), *features)),
            expand(blank, (longest - each.size(0), *features)),
        ]
        parts += pair if padding_side == "right" else pair[::-1]
    padded = reshape(Concat(0)(*parts), (len(sequences), longest, *features))
    return owned(padded if batch_first else padded.transpose(0, 1).contiguous())


def unpad_sequence(
    padded_sequences: Tensor, lengths: Tensor | Sequence[int], batch_first: bool = False
) -> list[Tensor]:
    """Undo `pad_sequence`: return a copy of each sequence, without its padding."""
    rows = padded_sequences.unbind(0 if batch_first else 1)
    counts = lengths.tolist() if isinstance(lengths, Tensor) else lengths
    if len(counts) != len(rows):
        raise ArgumentError(f"unpad_sequence: there are {len(rows)} sequences, but {len(counts)} lengths")
    return [row[: max(count, 0)].clone() for row, count in zip(rows, counts, strict=True)]


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack tensors `(length, ...)`. With `enforce_sorted`, the longest must come first."""
    return pack_padded_sequence(
        pad_sequence(sequences, True), [each.size(0) for each in sequences], True, enforce_sorted
    )


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """Undo `pack_sequence`."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences))


_pack, _unpack = named("pack_padded_sequence", pack), named("pad_packed_sequence", unpack)
