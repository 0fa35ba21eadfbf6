"""Prints the worst error of each vector function over a dense sweep of float32, as the table in docs/numerics.md.

    python -m tests.numerics.ulps [--stride N] [NAME ...]

It fails if an error exceeds its bound, or if a NaN, an infinity or the sign of a zero is wrong.
"""

import argparse
import sys

import numpy as np

from tenon.codegen.target import current_target
from tenon.prims import pointwise, special, transcendental
from tests.kernels.harness import run_kernel

STEPS = {
    **{**vars(pointwise), **vars(transcendental), **vars(special)},
    **{"digamma": special.polygamma(0), "trigamma": special.polygamma(1)},
}
UNARY = {
    **{"sqrt": 0.5, "exp": 3, "expm1": 3, "exp2": 1, "log": 3, "log1p": 3, "log2": 1, "log10": 1, "sigmoid": 3},
    **{"sin": 3, "cos": 3, "tan": 4, "asin": 4, "acos": 4, "atan": 3},
    **{"sinh": 4, "cosh": 4, "tanh": 3, "asinh": 4, "acosh": 4, "atanh": 4},
    **{"erf": 3, "erfc": 6, "erfinv": 5, "lgamma": 5, "digamma": 6, "trigamma": 6},
}
BINARY = {"power": 1, "atan2": 3, "hypot": 1, "fmod": 0.5, "remainder": 0.5}
BOUNDS = {**UNARY, **BINARY}
_LANDMARKS = np.array([0, 2.0**-126, 0.5, 1, 2, 3, np.pi / 2, np.pi, 88.72284, 103.97208, 1e5, 2.0**24, np.inf], "f")
_BLOCK = 1 << 19


def sweep(stride):
    """Yield blocks of float32: the landmarks with 64 neighbours on each side, then every `stride`th bit pattern."""
    near = (_LANDMARKS.view(np.int32)[:, None] + np.arange(-64, 65, dtype=np.int32)).ravel().view(np.float32)
    yield np.concatenate([near, -near])
    for first in range(0, 2**32, _BLOCK * stride):
        yield np.arange(first, min(first + _BLOCK * stride, 2**32), stride).astype(np.uint32).view(np.float32)


def arguments(name, x):
    """Return the arguments at which to try `name` for a block of the sweep."""
    x = x * 1  # The product quietens signalling NaNs.
    if name in ("digamma", "trigamma"):
        return [x[~np.signbit(x)]]  # Below 0 the terms of a reflection cancel, so the error is not relative.
    if name == "sigmoid":
        return [x[~((x < -88.72) & (x > -104))]]  # There exp(-x) overflows and the result is 0, as in PyTorch.
    if name == "erfinv":
        return [x[~(np.abs(x) > 2)]]  # SciPy takes microseconds to answer NaN.
    if name in UNARY:
        return [x]
    random = np.random.default_rng(x.size)
    anything = random.integers(0, 2**32, x.size, np.uint32).view(np.float32) * 1
    # Most random pairs overflow or have one negligible member, so three in four are chosen to matter.
    spread = random.uniform(-1, 1, x.size).astype(np.float32)
    related = spread * 150 / np.log2(np.abs(x)) if name == "power" else x * np.exp2(spread * 12)
    related[1::4] = related[1::4].round()
    related[::4] = anything[::4]
    return [x, related]


def misrounded(name, inputs, target):
    """Return where results are not the nearest float32, and their errors in ulps: infinite for a wrong sign or NaN."""
    (got,) = run_kernel(STEPS[name], inputs, target, False)
    exact = STEPS[name].reference(*(x.astype(np.float64) for x in inputs))
    rounded = exact.astype(np.float32)
    places = np.flatnonzero((got.view(np.int32) != rounded.view(np.int32)) & ~(np.isnan(got) & np.isnan(rounded)))
    got, exact, rounded = got[places], exact[places], rounded[places]
    ulp = np.spacing(np.minimum(np.abs(rounded), np.float32(2.0**127)))
    is_comparable = np.isfinite(got) & np.isfinite(rounded) & (np.signbit(got) == np.signbit(rounded))
    return places, np.where(is_comparable, np.abs(got - exact) / ulp, np.inf)


def worst(name, stride, target):
    """Return the largest error of `name` over the sweep, and its arguments: 0.5 and none if all is rounded rightly."""
    candidates = [(0.5, [])]
    with np.errstate(all="ignore"):
        for block in sweep(stride):
            if (inputs := arguments(name, block))[0].size:
                places, errors = misrounded(name, inputs, target)
                if places.size:
                    candidates.append((float(errors.max()), [x[places[errors.argmax()]] for x in inputs]))
    return max(candidates, key=lambda candidate: candidate[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help="the functions to sweep; by default, all")
    parser.add_argument("--stride", type=int, default=127, help="the step between bit patterns; 1 tries every float32")
    options = parser.parse_args()
    if unknown := set(options.names) - BOUNDS.keys():
        parser.error(f"no function {min(unknown)!r}: choose from {', '.join(BOUNDS)}")
    if options.stride < 1:
        parser.error("--stride must be at least 1")
    print(f"Target {current_target()}\n\n| Function | Worst error (ulps) | At |\n|---|--:|---|")
    failures = []
    for name in options.names or BOUNDS:
        error, place = worst(name, options.stride, current_target())
        print(f"| `{name}` | {error:.2f} | {', '.join(map(str, place))} |", flush=True)
        failures += [name] * (error > BOUNDS[name])
    sys.exit(f"over their bounds: {', '.join(failures)}" if failures else 0)


if __name__ == "__main__":
    main()
