"""Exports a model of any vocabulary to ONNX. It needs the `onnx` extra."""

from tenon.onnx.errors import OnnxExporterError
from tenon.onnx.exporting import TrainingMode, export, is_in_onnx_export

__all__ = ["OnnxExporterError", "TrainingMode", "export", "is_in_onnx_export"]
