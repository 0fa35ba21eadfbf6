"""`mx.contrib.onnx`: the older path to `mx.onnx`."""

from tenon.mx.onnx import export_model

__all__ = ["export_model"]
