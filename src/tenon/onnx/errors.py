"""Why a model, or one step of it, cannot be exported."""

from tenon.core.errors import TenonError


class OnnxExporterError(TenonError, RuntimeError):
    """A model cannot be exported: ONNX cannot express one of its operators, or an axis cannot be dynamic."""


class Inexpressible(OnnxExporterError):
    """A rule does not fit this opset, dtype or setting. The next rule is tried."""
