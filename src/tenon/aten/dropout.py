"""The dropouts."""

from __future__ import annotations

from collections.abc import Callable

from tenon.aten.vocabulary import aten
from tenon.core.tensor import Tensor
from tenon.ops import dropout
from tenon.prims.dropout import scale_kept


def _declare(name: str, function: Callable[..., Tensor]) -> None:
    @aten(name=name, in_place=True, exposed=True)
    def drop(input: Tensor, p: float, train: bool) -> Tensor:
        """Drop elements, or channels, with probability `p`. Unless `train`, return `input` itself."""
        return function(input, p, train)


_declare("dropout", dropout.dropout)
_declare("feature_dropout", dropout.dropout2d)
_declare("alpha_dropout", dropout.alpha_dropout)
_declare("feature_alpha_dropout", dropout.feature_alpha_dropout)


@aten(exposed=True)
def native_dropout(input: Tensor, p: float, train: bool | None) -> tuple[Tensor, Tensor]:
    """Return `dropout`, and where it kept an element. A `train` of None holds."""
    return dropout.dropout_with_mask(input, p, train is None or train)


@aten()
def native_dropout_backward(grad_output: Tensor, mask: Tensor, scale: float) -> Tensor:
    """Return the gradient of `native_dropout`."""
    return scale_kept(grad_output, mask.bool(), scale)
