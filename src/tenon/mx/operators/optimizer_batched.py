"""The `multi_` forms of gradient descent, which update several weights in one call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenon.core.tensor import Tensor
from tenon.mx.adapting import expect_same_shape, expect_shape
from tenon.mx.base import MXNetError
from tenon.mx.operators import optimizer as updates
from tenon.mx.registry import mxnet_operator


def _register(name: str, update: Any, *states: str) -> None:
    """Register `multi_<name>`, and `preloaded_multi_<name>`, whose rates and decays come as two more inputs."""
    slots = ("weight", "grad", *states)

    def numbered(count: int, names: Sequence[str] = slots) -> list[str]:
        return [f"{slot}_{number}" for number in range(count) for slot in names]

    def each(arrays: Sequence[Tensor], lrs: Any, wds: Any, momentum: float, **settings: Any) -> list[Tensor]:
        groups = [arrays[start : start + len(slots)] for start in range(0, len(arrays), len(slots))]
        if not len(lrs) == len(wds) == len(groups):
            raise MXNetError(f"{len(groups)} weights need as many lrs and wds, but got {len(lrs)} and {len(wds)}")
        if "mom" in states:
            settings["momentum"] = momentum
        elif momentum:
            raise MXNetError(f"there is no velocity for a momentum of {momentum} to act on")
        for group in groups:  # Before any state is written.
            expect_same_shape(**dict(zip(slots, group, strict=True)))
        return [update(*group, lr=lrs[n], wd=wds[n], **settings) for n, group in enumerate(groups)]

    def from_settings(
        *arrays: Tensor,
        lrs: tuple[float, ...],
        wds: tuple[float, ...],
        momentum: float = 0,
        rescale_grad: float = 1,
        clip_gradient: float = -1,
        num_weights: int = 1,
    ) -> list[Tensor]:
        return each(arrays, lrs, wds, momentum, rescale_grad=rescale_grad, clip_gradient=clip_gradient)

    def from_arrays(
        *arrays: Tensor, momentum: float = 0, rescale_grad: float = 1, clip_gradient: float = -1, num_weights: int = 1
    ) -> list[Tensor]:
        lrs, wds = expect_shape("lrs", arrays[-2], (num_weights,)), expect_shape("wds", arrays[-1], (num_weights,))
        return each(arrays[:-2], lrs, wds, momentum, rescale_grad=rescale_grad, clip_gradient=clip_gradient)

    from_settings.__doc__ = f"Do `{name}` on each of `num_weights` runs of {', '.join(slots)}."
    from_arrays.__doc__ = f"Do `multi_{name}`, with `lrs` and `wds` as the last two inputs."
    wide = states if "weight32" in states else ()
    facts = {
        "outputs": lambda num_weights: [f"output{number}" for number in range(num_weights)],
        "auxiliary": lambda num_weights: numbered(num_weights, states),
        "own_dtype": lambda num_weights: [*numbered(num_weights, wide), "lrs", "wds"],
    }
    mxnet_operator(f"multi_{name}", inputs=lambda num_weights: numbered(num_weights), **facts)(from_settings)
    mxnet_operator(
        f"preloaded_multi_{name}", inputs=lambda num_weights: [*numbered(num_weights), "lrs", "wds"], **facts
    )(from_arrays)


_register("sgd_update", updates.sgd_update)
_register("sgd_mom_update", updates.sgd_mom_update, "mom")
_register("mp_sgd_update", updates.mp_sgd_update, "weight32")
_register("mp_sgd_mom_update", updates.mp_sgd_mom_update, "mom", "weight32")
