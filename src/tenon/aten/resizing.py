"""Resizing, and shuffling pixels and channels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenon.aten.vocabulary import aten, same
from tenon.core.dims import Shape
from tenon.core.errors import ArgumentTypeError, OperationError
from tenon.core.tensor import Tensor
from tenon.ops.arguments import as_ints
from tenon.ops.pool_windows import scaled_size
from tenon.ops.resizing import Resize

same("pixel_shuffle", "pixel_unshuffle", "channel_shuffle")

_SCALES = {1: ["scales"], 2: ["scales_h", "scales_w"], 3: ["scales_d", "scales_h", "scales_w"]}


def _declare(name: str, mode: str, rank: int, antialias: bool = False) -> None:
    flags = [] if mode.startswith("nearest") else ["align_corners"]

    def resize(shape: Shape, output_size: Any, options: Sequence[Any], named: dict[str, Any]) -> Resize:
        # One overload takes a scale for each axis, and the other a list of them in place of `output_size`.
        is_listed = output_size is None or "scale_factors" in named or any(isinstance(x, tuple | list) for x in options)
        names = flags + (["scale_factors"] if is_listed else _SCALES[rank])
        given = dict(zip(names, options, strict=False)) | named
        if len(given) != len(options) + len(named) or not set(flags) <= given.keys() <= set(names):
            raise ArgumentTypeError(f"the last arguments must be {', '.join(names)}")
        scales = given.get("scale_factors") or [given.get(each) for each in _SCALES[rank]]
        if (output_size is None) == (given.get("scale_factors") is None) or len(scales) != rank:
            raise OperationError(f"pass exactly one of output_size and scale_factors, with {rank} entries")
        counts = tuple(map(scaled_size, shape[2:], scales)) if output_size is None else output_size
        return Resize(
            shape, as_ints([counts], "output_size"), scales, mode, given.get("align_corners", False), antialias
        )

    @aten(name=name, out=True, exact=True)
    def forward(input: Tensor, output_size: Sequence[int] | None, *options: Any, **named: Any) -> Tensor:
        """Resize as `interpolate` does. The `options` are `align_corners`, if the mode blends, and the scales."""
        return resize(input._spec.shape, output_size, options, named).of(input)

    @aten(name=f"{name}_backward", out=["grad_input"], exact=True)
    def backward(
        grad_output: Tensor, output_size: Sequence[int], input_size: Sequence[int], *options: Any, **named: Any
    ) -> Tensor:
        """Return the gradient of resizing an input of `input_size` with these `options`."""
        return resize(as_ints([input_size], "input_size"), output_size, options, named).gradient(grad_output)


for _rank, _mode in enumerate(("linear", "bilinear", "trilinear"), 1):
    _declare(f"upsample_{_mode}{_rank}d", _mode, _rank)
    _declare(f"upsample_nearest{_rank}d", "nearest", _rank)
    _declare(f"_upsample_nearest_exact{_rank}d", "nearest-exact", _rank)
_declare("upsample_bicubic2d", "bicubic", 2)
for _mode in ("bilinear", "bicubic"):
    _declare(f"_upsample_{_mode}2d_aa", _mode, 2, antialias=True)
