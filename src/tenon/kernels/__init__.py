"""Loops, matrix products, convolution, pooling and vector mathematics. Knows only buffers and strides."""
