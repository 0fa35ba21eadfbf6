"""Races Tenon against PyTorch and ONNX Runtime. See `python -m benchmarks --help`."""
