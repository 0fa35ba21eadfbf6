"""The arrays that a network learns, alone and in collections."""

from tenon.mx.gluon.parameter.collection import ParameterDict
from tenon.mx.gluon.parameter.single import Constant, DeferredInitializationError, Parameter

__all__ = ["Constant", "DeferredInitializationError", "Parameter", "ParameterDict"]
