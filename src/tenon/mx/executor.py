"""`mx.executor`: what binding a symbol gives."""

from tenon.mx.symbol.binding import Executor

__all__ = ["Executor"]
