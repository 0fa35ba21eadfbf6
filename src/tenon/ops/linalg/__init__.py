"""Linear algebra. Every operator takes a matrix or a batch of them, real or complex."""
