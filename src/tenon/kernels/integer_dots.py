"""The instruction by which each target adds products of small integers to 32-bit sums.

None saturates. AVX2's `pmaddubsw` does, so without VNNI the operands are widened to 16 bits first.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from tenon.codegen.language import Pointer
from tenon.codegen.target import Target
from tenon.codegen.values import I8, I32, Type, Value

U8, I16 = np.dtype(np.uint8), np.dtype(np.int16)

_PAIRS = {16: "llvm.x86.sse2.pmadd.wd", 32: "llvm.x86.avx2.pmadd.wd", 64: "llvm.x86.avx512.pmaddw.d.512"}


@dataclass(frozen=True)
class Dot:
    """Each 32-bit lane gains the products of `depth` activations of `dtype` with as many int8 weights."""

    dtype: np.dtype[Any]
    depth: int
    intrinsic: str | None

    @staticmethod
    def of(target: Target) -> Dot:
        """Return the fastest that `target` has."""
        if target.has("avx512vnni") or target.has("avxvnni"):
            return Dot(U8, 4, f"llvm.x86.avx512.vpdpbusd.{8 * target.vector_bytes}")
        if target.has("dotprod"):
            return Dot(I8, 4, "llvm.aarch64.neon.sdot.v4i32.v16i8")
        return Dot(I16, 2, _PAIRS[target.vector_bytes]) if target.architecture == "x86_64" else Dot(I16, 1, None)

    def activations(self, start: Pointer, lanes: int) -> Value:
        """Return the `depth` activations at `start`, in every lane."""
        word = Pointer(start.kernel, start.name, np.dtype(f"i{self.depth * self.dtype.itemsize}"))
        return _recast(word.load().broadcast(lanes), self.dtype)

    def weights(self, start: Pointer, lanes: int) -> Value:
        """Return `depth` weights for each of `lanes`, which follow each other from `start`."""
        return Pointer(start.kernel, start.name, I8).load(lanes * self.depth).to(self._weight_dtype)

    def alone(self, x: Value, is_weight: bool) -> Value:
        """Return one number for each lane, with zeros as the rest of its `depth`."""
        dtype = self._weight_dtype if is_weight else self.dtype
        bits = x.to(dtype).to(np.dtype(f"u{dtype.itemsize}"))
        return _recast(bits.to(np.dtype(f"u{self.depth * dtype.itemsize}")), dtype)

    def add(self, total: Value, activations: Value, weights: Value) -> Value:
        """Return `total` with the products added."""
        k = total.kernel
        if self.intrinsic is None:
            return total + activations.to(I32) * weights.to(I32)
        if self.dtype == I16:
            return total + k.call(self.intrinsic, total.type, activations, weights)
        return k.call(self.intrinsic, total.type, total, activations, weights)

    @property
    def _weight_dtype(self) -> np.dtype[Any]:
        return I16 if self.dtype == I16 else I8


def _recast(x: Value, dtype: np.dtype[Any]) -> Value:
    new = Type(dtype, x.lanes * x.dtype.itemsize // dtype.itemsize)
    return x.kernel.value(new, f"bitcast {x} to {new}")
