"""What networks are built from."""

from tenon.mx.gluon.block.hybrid import HybridBlock
from tenon.mx.gluon.block.imported import SymbolBlock
from tenon.mx.gluon.block.plain import Block

__all__ = ["Block", "HybridBlock", "SymbolBlock"]
