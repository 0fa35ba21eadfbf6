"""Lazy updates: a row-sparse gradient moves only its own rows of the weight and of the optimizer's states."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tenon.autograd.modes import no_grad
from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_shape
from tenon.mx.base import MXNetError
from tenon.mx.registry import Operator, Settings
from tenon.mx.storage import all_rows, as_stype, is_sparse, stype_of
from tenon.sparse.rows import update_rows

OPERATORS = ("sgd_update", "sgd_mom_update", "adam_update", "ftrl_update", "_sparse_adagrad_update")
"""Those that have a lazy form. Their inputs are the weight, the gradient and the states."""


def run_in_place(operator: Operator, inputs: Sequence[Tensor], settings: Settings) -> bool:
    """Run an update operator whose `out` is its weight, if it has a lazy form and a sparse input. Say if it ran."""
    if operator.name not in OPERATORS or not any(map(is_sparse, inputs)):
        return False
    weight, grad, *states = inputs
    is_lazy = settings.get("lazy_update", is_sparse(weight) or operator.name != "ftrl_update")
    update(lambda *rows: operator.run(rows, settings)[0], weight, grad, states, is_lazy)
    return True


def update(step: Callable[..., Tensor], weight: Tensor, grad: Tensor, states: Sequence[Tensor], is_lazy: bool) -> None:
    """Apply `step(weight, grad, *states)`, which takes dense tensors and returns the new weight, in place."""
    for tensor in (weight, *states):
        expect_shape("grad", grad, tensor._spec.shape)
        if stype_of(tensor) == "csr":
            raise MXNetError("a weight and its states must be dense or row_sparse, but one is csr")
    with no_grad():
        dense, *rest = (all_rows(tensor).data for tensor in (weight, *states))
        if is_lazy and stype_of(grad) == "row_sparse":
            update_rows(grad, (dense, *rest), lambda values, rows, *own: (step(rows, values, *own), *own))
        else:
            dense.copy_(step(dense, as_stype(grad, "default"), *rest))
