"""`SparseLinear`. Its input lists `(row, feature, value)` triples, in which rows and features count from 1."""

from __future__ import annotations

from collections.abc import Callable

from tenon.core.dims import Dim
from tenon.core.errors import ShapeError
from tenon.core.tensor import Tensor
from tenon.ops.sparse_linear import Entries
from tenon.prims.creation import Iota
from tenon.thnn.arguments import expect, expect_rank
from tenon.thnn.vocabulary import kernel


def _check_layer(weights: dict[str, Tensor], **biases: Tensor) -> None:
    expect_rank((2,), **weights)
    shape = next(iter(weights.values())).shape
    expect(shape, **weights)
    expect(shape[:1], **biases)


def _triples(name: str, input: Tensor, batch: Dim | None, weight: Tensor) -> Entries:
    if input.ndim != 2 or input.shape[1] != 3:
        raise ShapeError(f"{name} must be (entries, 3), for row, feature and value, but is {input._spec.shape}")
    rows, features, values = input.unbind(1)
    return Entries.checked(name, rows.long() - 1, features.long() - 1, values, batch, weight.shape[1])


def _pairs(input: Tensor, weight: Tensor) -> Entries:
    if input.ndim != 3 or input.shape[2] != 2:
        raise ShapeError(f"input must be (batch, entries, 2), for feature and value, but is {input._spec.shape}")
    batch, features, values = input.shape[0], *(each.flatten() for each in input.unbind(2))
    rows = Iota(batch, 1)().expand(input.shape[:2]).flatten()
    return Entries.checked("input", rows, features.long() - 1, values, batch, weight.shape[1])


def _forward(input: Tensor, output: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    _check_layer({"weight": weight}, bias=bias)
    if output.shape[1:] == bias.shape and output.numel() != 0:
        batch = output.shape[0]  # Triples do not tell how many empty rows follow the last.
    elif input.ndim == 2 and input.numel() != 0:
        batch = max(int(input[:, 0].max()), 1)
    else:
        batch = 0
    return _triples("input", input, batch, weight).linear(weight, bias)


def _legacy_forward(input: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    _check_layer({"weight": weight}, bias=bias)
    return _pairs(input, weight).linear(weight, bias)


def _accumulator(is_legacy: bool) -> Callable[..., None]:
    def accumulate(
        input: Tensor, gradOutput: Tensor, gradWeight: Tensor, gradBias: Tensor, weight: Tensor, bias: Tensor,
        weightDecay: float, scale: float,
    ) -> None:  # fmt: skip
        _check_layer({"weight": weight, "gradWeight": gradWeight}, bias=bias, gradBias=gradBias)
        expect_rank((2,), gradOutput=gradOutput)
        entries = _pairs(input, weight) if is_legacy else _triples("input", input, gradOutput.shape[0], weight)
        expect((entries.batch, weight.shape[0]), gradOutput=gradOutput)
        entries.accumulate(gradOutput * scale, gradWeight, gradBias)
        if weightDecay != 0:
            gradWeight.add_(weight, alpha=weightDecay)

    return accumulate


def _zero(gradWeight: Tensor, gradBias: Tensor, lastInput: Tensor) -> None:
    _check_layer({"gradWeight": gradWeight}, gradBias=gradBias)
    _triples("lastInput", lastInput, None, gradWeight).zero_columns(gradWeight)
    gradBias.zero_()


def _descend(
    weight: Tensor, bias: Tensor, gradWeight: Tensor, gradBias: Tensor, lastInput: Tensor, learningRate: float
) -> None:
    _check_layer({"weight": weight, "gradWeight": gradWeight}, bias=bias, gradBias=gradBias)
    _triples("lastInput", lastInput, None, weight).add_to_columns(weight, gradWeight, -learningRate)
    bias.sub_(gradBias, alpha=learningRate)


_ACCUMULATE = "input gradOutput =gradWeight =gradBias weight bias weightDecay scale"
kernel(
    "SparseLinear", "a linear layer of `(row, feature, value)` triples",
    updateOutput=("input >output weight bias", _forward),
    legacyUpdateOutput=("input >output weight bias", _legacy_forward),
    accGradParameters=(_ACCUMULATE, _accumulator(is_legacy=False)),
    legacyAccGradParameters=(_ACCUMULATE, _accumulator(is_legacy=True)),
    zeroGradParameters=("=gradWeight =gradBias lastInput", _zero),
    updateParameters=("=weight =bias gradWeight gradBias lastInput learningRate", _descend),
)  # fmt: skip
