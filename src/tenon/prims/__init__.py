"""The primitives, by family, and the arithmetic that their gradients are written in."""

from tenon.prims import arithmetic  # noqa: F401  (Attaches Python's operators to Tensor.)
