"""The loader and its parts, in no vocabulary's spelling: PyTorch's and MXNet's loaders are built on these."""
