"""The ways in which one library refuses what the other accepts, each of which `docs/differences.md` states."""

import re

# What the error says, and what the program must contain.
_KNOWN = [
    # Only PyTorch refuses.
    ("not implemented for '", ""),
    ("derivative for .* is not implemented|is not differentiable with respect to|Autograd not support dtype", ""),
    ("must be Tensor, not (int|float)|invalid combination of arguments", ""),
    ("Bad in-place call", "dtype="),
    ("returned an invalid gradient", "scatter"),
    ("modified by an inplace operation", r"_\("),
    ("`-` operator|Found dtype|could not infer output dtype", r"_loss\(|kl_div|logaddexp|atan2|gradient\("),
    ("ZeroTensors are immutable", "sgn"),
    # Only Tenon refuses.
    (r"input must be \(batch, channels", r"adaptive_avg_pool"),
]


def is_known_difference(source, error):
    """Return whether `error`, which only one library raises for `source`, is a documented difference."""
    return any(re.search(message, str(error)) and re.search(text, str(source)) for message, text in _KNOWN)
