"""Random draws. The runtime makes its own, so they follow the same distributions but are other numbers."""

from __future__ import annotations

from typing import Any

from tenon.core import dtypes
from tenon.core.node import Node
from tenon.onnx.builder import Builder, primitive_of, rule
from tenon.onnx.steps import Value
from tenon.prims.creation import full
from tenon.prims.random import RandomBits
from tenon.prims.sampling import Normal, Uniform


def _draw(g: Builder, operator: str, shape: Any, dtype: dtypes.DType = dtypes.float32) -> Value:
    like = g.expand(lambda: full(shape, 0, dtypes.float64 if dtype is dtypes.float64 else dtypes.float32))
    return g.op(operator, like)


@rule(Uniform, Normal)
def distribution(g: Builder, node: Node, *words: Node) -> Any:
    """RandomUniformLike or RandomNormalLike. Rounding to 16 bits could make a 1, so those are built from bits."""
    if node.spec.dtype.itemsize < 4:
        return None
    return _draw(g, f"Random{type(node.primitive).__name__}Like", *node.spec)


@rule("Drop")
def dropout(g: Builder, node: Node, x: Node, bits: Node) -> Any:
    """Keep what draws at least `p`."""
    drop = primitive_of(node)
    is_kept = g.op("Not", g.op("Less", _draw(g, "RandomUniformLike", bits.spec.shape), drop.p))
    wide = g.cast(x, dtypes.widened(x.spec.dtype))
    return g.cast(g.op("Mul", wide, g.op("Mul", g.cast(is_kept, wide.dtype), 1 / (1 - drop.p))), x.spec.dtype)


@rule(RandomBits)
def words(g: Builder, node: Node, state: Node) -> Any:
    """Scale a uniform float64."""
    scaled = g.op("Mul", _draw(g, "RandomUniformLike", node.spec.shape, dtypes.float64), 2.0**32)
    return g.cast(g.cast(scaled, dtypes.int64), dtypes.uint32)
