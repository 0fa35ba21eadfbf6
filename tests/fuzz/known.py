"""The ways in which one library refuses what the other accepts, each of which `docs/differences.md` states."""

import re

# What the error says, and what the program must contain.
_ONLY_PYTORCH = [
    ("not implemented for '|topk does not support bool", ""),
    ("derivative for .* is not implemented|is not differentiable with respect to|Autograd not support dtype", ""),
    ("must be Tensor, not (int|float)|invalid combination of arguments", ""),
    ("Bad in-place call", "dtype="),
    ("returned an invalid gradient", "scatter"),
    ("must match the size of tensor", r"scatter_reduce"),  # Its gradient, if the source is larger than the index.
    ("modified by an inplace operation", r"_\(|vander"),  # PyTorch's `vander` overwrites what it has saved.
    ("`-` operator|Found dtype|could not infer output dtype", r"_loss\(|kl_div|logaddexp|atan2|gradient\(|pow"),
    ("can't be cast to the desired output type (Int|Long|Short|Char|Byte|Bool)", "huber_loss|addcdiv"),
    ("does not require grad", "vander|trapez"),  # Of one column, or of no samples.
    ("is a view and its base or another view of its base has been modified inplace", "split|chunk|unbind"),
    (r"is too small. Calculated output", "replicate"),  # Cropped to nothing.
    ("Supports only ChannelsLast3d", "pool3d"),  # It takes some inputs without a batch for channels-last images.
    ("ZeroTensors are immutable", "sgn"),
    ("view size is not compatible", "kron|argwhere|nonzero"),  # Only Tenon makes these row-major.
]
_ONLY_TENON = [
    ("needs 2 sparse dimensions, but this tensor has [3-9]", r"to_sparse_cs[rc]\(\)$"),
    (r"input must be \(batch, channels", r"adaptive_avg_pool.*$"),
    ("view of a leaf tensor", "unsafe_"),
    ("share one memory location", r"(masked_fill|tril|triu)_\(.*$"),
    ("not defined for tenon.int64", r"embedding_bag.*$"),  # PyTorch swaps the weight and the indices.
    (r"'circular' cannot pad by \((-\d, \d|\d, -\d)\)", ""),  # It wraps more than the crop leaves.
    ("cannot be written in place to tenon.bool", r"cum(sum|prod)_\(.*$"),  # PyTorch refuses too, unless it is 0-dim.
]
_SKIPPED_IF_EMPTY = re.compile(
    "not defined for|must have one dtype|but x1 is|may be empty only|(which is|none of them) empty|must hold classes"
)


# Differences that were examined one by one: the reason, and for each seed an operator that its smallest program calls.
_EXAMINED = {
    "where an intermediate is not finite, equal formulas give NaN, an infinity or a number": {
        32105: "digamma", 49184: "kl_div", 57393: "kl_div", 70740: "multilabel_soft_margin_loss",
        86911: "multilabel_soft_margin_loss",
    },
    "an intermediate overflows or underflows in one library": {
        57309: "pairwise_distance", 88718: "igamma", 91215: "sinh",
    },
    "rounding decides whether numbers are equal or zero, which shaking leaves alone": {
        55552: "max_pool1d", 56187: "instance_norm", 57589: "unique", 57927: "layer_norm",
        5827: "fmod", 70664: "batch_norm", 83905: "argmax", 88573: "gelu",
    },
    "the sign of a NaN is open, and PyTorch's bfloat16 cannot be shaken to the other": {87552: "signbit"},
    "a convolution skips the padding, where PyTorch multiplies it by a weight that is NaN": {74509: "conv2d"},
    "PyTorch's slices are in no order if they hold NaN": {5382: "unique"},
    "a polynomial's root is a zero of the other sign": {52007: "legendre"},
}  # fmt: skip


def was_examined(seed, smallest):
    """Return whether the difference of `seed`, which shrinks to the program `smallest`, has a known reason."""
    return any(seed in seeds and seeds[seed] in str(smallest) for seeds in _EXAMINED.values())


def explains_pytorchs_refusal(program, error):
    """Return whether `error`, which only PyTorch raises for `program`, is a documented difference."""
    return _is_among(_ONLY_PYTORCH, program, error)


def explains_tenons_refusal(source, error, operands):
    """Return whether `error`, which only Tenon raises for the last line of `source`, is a documented difference."""
    is_skipped = any(x.numel() == 0 for x in operands) and _SKIPPED_IF_EMPTY.search(str(error))
    return is_skipped or _is_among(_ONLY_TENON, source, error)


def copies_elsewhere(program, oracle):
    """Return whether only one library copies in some line, because it gave that line's operand other strides."""
    ours, theirs = scopes = program.scope(), program.scope(oracle)
    for line in program.lines:
        for scope in scopes:
            exec(line, scope)
        if found := re.match(
            r"(x\d+) = (?:tenon\.)?(?:(x\d+)\.)?(?:contiguous|reshape|flatten|ravel)\w*\((x\d+)?", line
        ):
            result, operand = found[1], found[2] or found[3]
            are_shared = {scope[result].data_ptr() == scope[operand].data_ptr() for scope in scopes}
            if len(are_shared) == 2 and ours[operand].stride() != theirs[operand].stride():
                return True
    return False


def _is_among(known, source, error):
    return any(re.search(message, str(error)) and re.search(text, str(source)) for message, text in known)
