"""The path that PyTorch keeps `weight_norm` at."""

from tenon.nn.utils.norms import remove_weight_norm, weight_norm

__all__ = ["remove_weight_norm", "weight_norm"]
