"""The formulas of operators that add a multiple of one tensor to another, for `in_one_pass` to run."""

# ruff: noqa: D103  (Each is its formula.)

from __future__ import annotations

from tenon.core.tensor import Tensor
from tenon.prims.arithmetic import where
from tenon.prims.pointwise import absolute


def plus_scaled(x: Tensor, y: Tensor, scale: Tensor) -> Tensor:
    return x + y * scale


def minus_scaled(x: Tensor, y: Tensor, scale: Tensor) -> Tensor:
    return x - y * scale


def plus_product(x: Tensor, y: Tensor, z: Tensor, scale: Tensor) -> Tensor:
    return x + scale * y * z


def plus_quotient(x: Tensor, y: Tensor, z: Tensor, scale: Tensor) -> Tensor:
    return x + scale * y / z


def from_start(start: Tensor, end: Tensor, share: Tensor) -> Tensor:
    return start + share * (end - start)


def from_end(start: Tensor, end: Tensor, share: Tensor) -> Tensor:
    return end - (1 - share) * (end - start)


def from_nearer(start: Tensor, end: Tensor, share: Tensor) -> Tensor:
    return where(absolute(share) < 0.5, from_start(start, end, share), from_end(start, end, share))
