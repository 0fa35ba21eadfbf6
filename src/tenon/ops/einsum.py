"""Einstein summation, lowered to matrix products: operands are contracted in pairs, from left to right."""

from __future__ import annotations

import math
import re
import string
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from tenon.core.dims import Dim
from tenon.core.dtypes import Kind, int64
from tenon.core.errors import ArgumentError, ArgumentTypeError, OperationError, ShapeError
from tenon.core.tensor import Tensor
from tenon.ops.products import matmul
from tenon.ops.registry import operator
from tenon.prims.pointwise import cast
from tenon.prims.reduction import Sum
from tenon.prims.views import Slice, permute, reshape

_LETTERS = string.ascii_uppercase + string.ascii_lowercase
_SUBSCRIPTS = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")


class _Term(NamedTuple):
    """A tensor and a label for each of its axes. Those under an ellipsis are "-1", "-2"... from the right."""

    tensor: Tensor
    labels: list[str]

    def size(self, label: str) -> Dim:
        return self.tensor._spec.shape[self.labels.index(label)]

    def grouped(self, *groups: Sequence[str]) -> Tensor:
        """Return the tensor with one axis for each group of labels."""
        ordered = permute(self.tensor, [self.labels.index(label) for group in groups for label in group])
        return reshape(ordered, tuple(math.prod(map(self.size, group)) for group in groups))


@operator(method=False, out=False)
def einsum(equation: str | Tensor, *operands: Any) -> Tensor:
    """Multiply `operands` and sum over the labels that `equation` leaves out of its result, as in "bij,bjk->bik".

    In place of an equation, a list of numbers below 52 may follow each tensor, and then one for the result:
    `einsum(a, [..., 0, 1], b, [..., 1, 2], [..., 0, 2])`.
    """
    if isinstance(equation, Tensor) and operands:
        equation, operands = _from_sublists(equation, *operands)
    if len(operands) == 1 and isinstance(operands[0], tuple | list):
        operands = tuple(operands[0])
    if not operands:
        raise ArgumentError("the equation needs at least one operand")
    if not isinstance(equation, str) or not all(isinstance(operand, Tensor) for operand in operands):
        raise ArgumentTypeError("expected an equation as a string, and then tensors")
    terms, output = _parse(equation, operands)
    sizes, (tensor, labels) = _sizes(terms), terms[0]
    if len(terms) == 1 and len(output) < len(sizes) and tensor.dtype._kind < Kind.FLOAT:
        terms = [_Term(cast(tensor, int64), labels)]  # A plain sum, which widens integers as `sum` does.
    # An axis of size 1 broadcasts, which is the same as not having it.
    result, *rest = (_without_broadcasts(_diagonal(term), sizes) for term in terms)
    while rest:
        term = rest.pop(0)
        result = _contract(result, term, {*output, *(label for later in rest for label in later.labels)})
    return _summed(result, output).grouped(*([label] for label in output))


def _from_sublists(*arguments: Any) -> tuple[str, tuple[Any, ...]]:
    paired = len(arguments) // 2 * 2
    inputs = ",".join(map(_spelled, arguments[1:paired:2]))
    return "->".join([inputs, *map(_spelled, arguments[paired:])]), arguments[:paired:2]


def _spelled(sublist: Sequence[Any]) -> str:
    if not isinstance(sublist, Sequence) or not all(each is ... or isinstance(each, int) for each in sublist):
        raise ArgumentTypeError(f"subscripts must be a list of ints and at most one ..., but got {sublist!r}")
    if any(each is not ... and not 0 <= each < len(_LETTERS) for each in sublist):
        raise ArgumentError(f"subscripts must lie between 0 and {len(_LETTERS) - 1}, but are {sublist}")
    return "".join("..." if each is ... else _LETTERS[each] for each in sublist)


def _parse(equation: str, operands: Sequence[Tensor]) -> tuple[list[_Term], list[str]]:
    inputs, arrow, result = equation.replace(" ", "").partition("->")
    texts = inputs.split(",")
    if len(texts) != len(operands):
        raise OperationError(f"equation {equation!r} has {len(texts)} operands, but {len(operands)} were given")
    terms = []
    for text, operand in zip(texts, operands, strict=True):
        labels = _labels(text, operand.ndim - len(text.replace("...", "")))
        if len(labels) != operand.ndim:
            raise ShapeError(f"subscripts {text!r} do not fit an operand {operand._spec.shape}")
        terms.append(_Term(operand, labels))

    used = [label for term in terms for label in term.labels]
    if not arrow:
        result = "..." + "".join(sorted(label for label in used if label.isalpha() and used.count(label) == 1))
    output = _labels(result, len({label for label in used if not label.isalpha()}))
    if len(set(output)) != len(output) or not set(output) <= set(used):
        raise OperationError(f"each label of the result {result!r} must appear there once, and in some operand")
    return terms, output


def _labels(text: str, unnamed: int) -> list[str]:
    match = _SUBSCRIPTS.fullmatch(text)
    if match is None:
        raise OperationError(f"subscripts {text!r} must be letters, with at most one '...'")
    before, ellipsis, after = match.groups()
    return [*before, *map(str, range(-unnamed, 0) if ellipsis else ()), *after]


def _sizes(terms: Sequence[_Term]) -> dict[str, Dim]:
    sizes: dict[str, Dim] = {}
    for term in terms:
        for label, size in zip(term.labels, term.tensor._spec.shape, strict=True):
            earlier = sizes.get(label, 1)
            if size != term.size(label) or (earlier not in (1, size) and size != 1):
                name = label if label.isalpha() else "..."
                shapes = " and ".join(str(each.tensor._spec.shape) for each in terms)
                raise ShapeError(f"the dimensions labelled {name!r} have different sizes in operands {shapes}")
            sizes[label] = size if earlier == 1 else earlier
    return sizes


def _diagonal(term: _Term) -> _Term:
    """Return `term` with each label once: where one repeats, only the elements with equal positions stay."""
    label = next((label for label in term.labels if term.labels.count(label) > 1), None)
    if label is None:
        return term
    first, second = [axis for axis, each in enumerate(term.labels) if each == label][:2]
    others = [axis for axis in range(len(term.labels)) if axis not in (first, second)]
    moved, size = permute(term.tensor, [first, second, *others]), term.size(label)
    line = Slice(0, 0, size, size + 1).cut(reshape(moved, (size * size, *moved._spec.shape[2:])))
    return _diagonal(_Term(line, [label, *(term.labels[axis] for axis in others)]))


def _without_broadcasts(term: _Term, sizes: dict[str, Dim]) -> _Term:
    return _keeping(term, [label for label in term.labels if term.size(label) == sizes[label]])


def _keeping(term: _Term, labels: list[str]) -> _Term:
    """Return `term` with only `labels`. Its other axes have size 1."""
    return term if labels == term.labels else _Term(reshape(term.tensor, tuple(map(term.size, labels))), labels)


def _summed(term: _Term, needed: Collection[str]) -> _Term:
    axes = tuple(axis for axis, label in enumerate(term.labels) if label not in needed)
    total = _Term(Sum(axes)(term.tensor), term.labels) if axes else term
    return _keeping(total, [label for label in term.labels if label in needed])


def _contract(left: _Term, right: _Term, needed: set[str]) -> _Term:
    left, right = _summed(left, {*needed, *right.labels}), _summed(right, {*needed, *left.labels})
    batch = [label for label in left.labels if label in right.labels and label in needed]
    inner = [label for label in left.labels if label in right.labels and label not in needed]
    rows = [label for label in left.labels if label not in right.labels]
    columns = [label for label in right.labels if label not in left.labels]
    a, b = left.grouped(batch, rows, inner), right.grouped(batch, inner, columns)
    product = matmul(a, b) if inner else a * b
    shape = (*map(left.size, batch + rows), *map(right.size, columns))
    return _Term(reshape(product, shape), batch + rows + columns)
