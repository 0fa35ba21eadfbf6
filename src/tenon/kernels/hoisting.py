"""Takes the part of an epilogue that a loop does not change out of that loop, since LLVM is not asked to."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tenon.codegen.language import Kernel
from tenon.codegen.values import Index, Value, is_constant
from tenon.kernels.formula import FED, INPUT, Evaluation, Fused


def feeder(
    k: Kernel, epilogue: Fused, column: Index, lanes: int, count: Index | None
) -> Callable[[Value, Sequence[Index]], None]:
    """Emit the terms that vary along the last axis alone, at `column`. Return `feed` for a value and its other axes."""
    rank = len(epilogue.outputs[0].shape)
    shared = Evaluation(k, epilogue, [*[0] * (rank - 1), column], -1, lanes, count)
    for position, term in enumerate(epilogue.formula.terms):
        strides = epilogue.inputs[term.detail].strides[:-1] if term.operation == INPUT else ()
        is_still = all(is_constant(stride, 0) for stride in strides) and term.operation != FED
        if is_still and all(argument in shared.values for argument in term.arguments):
            shared.value(position)

    def feed(value: Value, indices: Sequence[Index]) -> None:
        evaluation = Evaluation(k, epilogue, [*indices, column], -1, lanes, count)
        evaluation.values, evaluation.fed = dict(shared.values), value
        evaluation.store(range(len(epilogue.outputs)))

    return feed
