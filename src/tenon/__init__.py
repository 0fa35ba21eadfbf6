"""Tensors and deep learning in PyTorch's spelling, on machine code generated for your CPU."""
