"""The errors that Tenon raises. Each is also the built-in type that PyTorch raises for the same fault.

A check states the cause alone. The operator that the user called adds its name on the way out.
"""


class TenonError(Exception):
    """Base of Tenon's errors."""

    operator: str | None = None

    def __str__(self) -> str:
        cause = super().__str__()
        return f"{self.operator}: {cause}" if self.operator else cause


class ShapeError(TenonError, RuntimeError):
    """Shapes or strides do not fit the operation."""


class DTypeError(TenonError, RuntimeError):
    """A dtype does not fit the operation."""


class UnsupportedError(DTypeError, NotImplementedError):
    """The operation is not defined for this dtype or setting."""


class OperationError(TenonError, RuntimeError):
    """A value or setting is refused, where PyTorch raises `RuntimeError`."""


class ArgumentError(TenonError, ValueError):
    """A value or setting is refused, where PyTorch raises `ValueError`."""


class ArgumentTypeError(TenonError, TypeError):
    """An argument is of the wrong Python type."""


class ExpectationError(TenonError, AssertionError):
    """A shape or setting is refused, where PyTorch raises `AssertionError`."""


class RangeError(TenonError, IndexError):
    """An axis or an index is out of range."""


class GradientError(TenonError, RuntimeError):
    """A gradient cannot be computed, or a write would make one wrong."""


class CompileError(TenonError, RuntimeError):
    """A function cannot be recorded as one graph."""
