"""The path that PyTorch keeps `spectral_norm` at."""

from tenon.nn.utils.norms import remove_spectral_norm, spectral_norm

__all__ = ["remove_spectral_norm", "spectral_norm"]
