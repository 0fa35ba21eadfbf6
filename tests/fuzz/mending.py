"""Mends PyTorch where it is wrong or leaves a result open, so that the rest of a program can still be compared with it.

Each mend replaces a few functions, and `docs/differences.md` states each. It takes the function and its arguments.
"""

import functools
import re

import tenon

_MENDS = []


def mended(torch, used):
    """Return a context in which PyTorch is mended. The name of each mend that it applies is added to `used`."""

    class Mended(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            name, kwargs = getattr(function, "__name__", "").removeprefix("special_"), kwargs or {}
            if not (mends := [mend for names, mend in _MENDS if names.fullmatch(name.rstrip("_"))]):
                return function(*args, **kwargs)
            used.update(mend.__name__ for mend in mends)
            is_in_place = name.endswith("_")
            function = getattr(torch.Tensor, name[:-1]) if is_in_place else function
            for mend in mends:
                function = functools.wraps(function)(functools.partial(mend, torch, function))
            if is_in_place:
                return args[0].copy_(function(args[0].clone(), *args[1:], **kwargs))
            return function(*args, **kwargs)

    return Mended()


def _mends(names):
    return lambda mend: _MENDS.append((re.compile(names), mend))


@_mends("cosh|sinh|i0|i1|modified_bessel_i[01]")
def early_overflow(torch, function, x):
    """They take `exp(x)` first, which overflows a little before they do."""
    result = function(x)
    return function(x.double()).to(result.dtype)


@_mends("soft_margin_loss")
def overflowing_loss(torch, function, x, target, reduction, **unused):
    """It takes `log1p(exp(-target * x))` as written."""
    dtype = function(x, target, reduction=reduction).dtype
    losses = -torch.nn.functional.logsigmoid(target.double() * x.double())
    return (losses if reduction == "none" else getattr(losses, reduction)()).to(dtype)


@_mends("hinge_embedding_loss")
def truncated_margin(torch, function, x, target, **settings):
    """It computes in the dtype of an integer input."""
    return function(x if x.is_floating_point() else x.float(), target, **settings)


@_mends("addcmul|addcdiv|ldexp|a(rc)?tan2")
def gradient_in_integers(torch, function, *operands, **settings):
    """Their gradients scale or square an integer operand, or raise 2 to it, in its own dtype."""
    dtype = function(*operands, **settings).dtype
    return function(*(x if x.is_floating_point() else x.to(dtype) for x in operands), **settings).to(dtype)


@_mends("cosine_similarity")
def lengths_in_halves(torch, function, *operands, **settings):
    """It takes the length of each operand in that one's dtype, where it may overflow."""
    return function(*(x.double() for x in operands), **settings).to(function(*operands, **settings).dtype)


@_mends("scatter_reduce")
def gradient_of_unused_source(torch, function, x, dim, index, source, *args, **settings):
    """Its gradient takes the source to have the shape of the index."""
    return function(x, dim, index, source[tuple(map(slice, index.shape[: source.ndim]))], *args, **settings)


@_mends("multilabel_soft_margin_loss")
def wrapping_target(torch, function, x, target, **settings):
    """It subtracts the target from 1 in the target's own dtype."""
    return function(x, target if target.is_floating_point() else target.long(), **settings)


@_mends("hardsigmoid")
def sixth_in_float32(torch, function, x, **unused):
    """Its slope is a float32 sixth, even in float64."""
    return torch.nn.functional.relu6(x + 3) / 6


@_mends("vander")
def powers_without_history(torch, function, x):
    """A single column has no history."""
    return (x[:, None] ** torch.arange(len(x))).clone() if len(x) < 2 else function(x)


@_mends("(cumulative_)?trapezoid|trapz")
def wrapping_samples(torch, function, *tensors, **settings):
    """It adds neighbours in their own dtype, however narrow. An integral of no samples has no history."""
    result = function(*(x if x.is_floating_point() else x.long() for x in tensors), **settings)
    return result if tensors[0].numel() else result + tensors[0].sum() * 1.0


@_mends("unsafe_(split|chunk)")
def untracked_pieces(torch, function, x, count, dim=0):
    """A write to a piece is missing from the gradient of the whole, as its documentation warns."""
    sizes = [piece.shape[dim] for piece in function(x, count, dim)]
    return tuple(x.narrow(dim, sum(sizes[:n]), size) for n, size in enumerate(sizes))


@_mends("kthvalue|topk|(nan)?median|(arg)?sort")
def open_ties(torch, function, x, *args, **settings):
    """Which of two equal elements they name is open. Tenon's choice is taken, if it has PyTorch's values."""
    result, name = function(x, *args, **settings), function.__name__
    if name != "argsort" and torch.is_tensor(result):
        return result
    chosen = getattr(tenon, name)(tenon.tensor(x.detach().double().numpy()), *args, **settings)
    indices = torch.tensor((chosen if name == "argsort" else chosen[1]).numpy())
    dim, theirs = settings.get("dim", -1), result if name == "argsort" else result[1]

    def named(indices):
        return x.gather(dim, indices) if indices.ndim == x.ndim else x.gather(dim, indices.unsqueeze(dim)).squeeze(dim)

    if not named(indices).double().allclose(named(theirs).double(), 0, 0, equal_nan=True):
        return result
    return indices if name == "argsort" else (named(indices), indices)


@_mends("bessel_[jy][01]|polygamma")
def few_digits(torch, function, *args):
    """In float64, these and trigamma have only six or eight digits."""
    result = function(*args)
    return result + _small_error(result, _tenons(torch, function, args, result))


@_mends("digamma|psi")
def few_digits_of_gradient(torch, function, x):
    """The gradient is trigamma."""
    if not x.requires_grad:
        return function(x)
    slope = x.detach().polygamma(1)
    return function(x) + _small_error(slope, _tenons(torch, torch.polygamma, (1, x), slope)) * (x - x.detach())


@_mends(r"(di|poly|l|mvl|multi)gamma(ln)?|psi|igammac?|gammaincc?|zeta|\w+_polynomial_\w+|\w*bessel\w+")
def edges_of_special_functions(torch, function, *args):
    """At a pole, and where an argument or the result is not finite, Tenon has SciPy's values."""
    result = function(*args)
    ours = _tenons(torch, function, args, result)
    is_finite = result.isfinite()
    for x in filter(torch.is_tensor, args):
        is_finite &= x.isfinite()
    if "polygamma" in function.__name__:
        is_finite &= (x > 0) | (x != x.double().floor())
    return result.where(is_finite, ours)


def _small_error(rough, precise):
    error = precise - rough.detach()
    return error.where(error.abs() < 2e-6 * precise.abs().clamp_min(1), 0)


def _tenons(torch, function, args, like):
    name = function.__name__
    home = tenon.special if name.startswith("special_") else tenon.Tensor if torch.is_tensor(args[0]) else tenon
    dtype = getattr(tenon, str(like.dtype).removeprefix("torch."))
    args = [tenon.tensor(x.detach().double().numpy()).to(dtype) if torch.is_tensor(x) else x for x in args]
    return torch.tensor(getattr(home, name.removeprefix("special_"))(*args).double().numpy()).to(like.dtype)
