"""Turns a trained model into one that computes in int8."""

from tenon.quantization.models import quantize

__all__ = ["quantize"]
