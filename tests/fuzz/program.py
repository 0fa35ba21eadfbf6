"""A tensor program as Python source, which runs on Tenon or on PyTorch, and what two runs of it must agree on."""

import contextlib
import functools
from dataclasses import dataclass
from unittest import mock

import numpy as np

import tenon
from tenon.prims import base
from tests.fuzz.shaking import shaking

_SHAKEN_RUNS, _MARGIN = 8, 20


def on_references(most_elements=np.inf):
    """Return a context in which eager operations run on NumPy, or raise `MemoryError` if they are too large."""

    def run(call, *arrays):
        if sum(spec.numel() for spec in call._outputs) > most_elements:
            raise MemoryError
        return call._primitive.reference(*arrays)

    return mock.patch.object(base._KernelCall, "__call__", run)


class Difference(AssertionError):
    """Two runs of a program disagree."""


@dataclass(frozen=True)
class Program:
    """The tensors of `shapes` are the arguments `x0, x1...`, but the last `held` are globals, as weights are.

    The source calls its library `tenon`, whichever that is.
    """

    shapes: tuple[tuple[int, ...], ...]
    lines: tuple[str, ...]
    results: str
    held: int = 0
    tracked: tuple[int, ...] = ()
    transposed: tuple[int, ...] = ()
    tolerance: float = 1e-8
    dtypes: tuple[str, ...] = ()
    """Of the inputs, if they are not all float64."""

    def __str__(self):
        arguments = ", ".join(f"x{n}" for n in range(len(self.shapes) - self.held))
        return "\n    ".join([f"def program({arguments}):", *self.lines, f"return [{self.results}]"])

    def scope(self, library=tenon):
        """Return the program's globals, with fresh inputs."""
        scope = {"tenon": library, "F": library.nn.functional}
        for n, x in enumerate(_normal_draws(self.shapes)):
            dtype = getattr(library, self.dtypes[n] if self.dtypes else "float64")
            x = library.tensor(x if dtype.is_floating_point else x > 0 if dtype == library.bool else np.int64(x * 4))
            backwards = tuple(reversed(range(x.ndim)))
            x = x.to(dtype).permute(backwards).contiguous().permute(backwards) if n in self.transposed else x.to(dtype)
            x = x if library is tenon else x.detach()  # PyTorch loses a leaf that is a view, after a write to it.
            scope[f"x{n}"] = x.requires_grad_(n in self.tracked)
        return scope

    def observe(self, library=tenon, wrap=lambda function: function):
        """Return the results, gradients and inputs after each of three calls. The globals change before the last."""
        scope = self.scope(library)
        exec(str(self), scope)
        function, inputs = wrap(scope["program"]), [scope[f"x{n}"] for n in range(len(self.shapes))]
        passed, seen, kept = len(inputs) - self.held, [], []
        for call in range(3):
            with library.no_grad():
                for x in inputs if call == 2 else inputs[:passed]:
                    x.mul_(0.75) if x.is_floating_point() else x.copy_(x.flip(list(range(x.ndim))))
            results = function(*inputs[:passed])
            grads = []
            if losses := [(y.double() + 1).sin().sum() for y in results if y.requires_grad]:
                sources = [inputs[n] for n in self.tracked]
                found = library.autograd.grad(sum(losses), sources, allow_unused=True)
                grads = [library.zeros_like(x) if g is None else g for x, g in zip(sources, found, strict=True)]
            kept += results  # A later call must leave these alone.
            seen += [(str(x.dtype).partition(".")[2], _exact_copy(x, library)) for x in (*kept, *grads, *inputs)]
        return seen

    @functools.cached_property
    def eager(self):
        """What eager Tenon observes."""
        return self.observe()

    def expected(self, oracle=None):
        """Return what PyTorch observes, or with no `oracle` what Tenon's NumPy references do."""
        with contextlib.nullcontext() if oracle else on_references():
            return self.observe(oracle or tenon)

    def check(self, expected=None):
        """Assert that the compiled program does what the eager one does."""
        self.compare(self.observe(wrap=tenon.compile(fullgraph=True)), expected or self.expected())

    def compare(self, found, expected, slack=None):
        """Raise unless two observations agree, each tensor within the tolerance and its own `slack`."""
        if len(found) != len(expected):
            raise Difference(f"{len(found)} tensors, not {len(expected)}, from\n{self}")
        for n, ((dtype, got), (wanted_dtype, wanted)) in enumerate(zip(found, expected, strict=True)):
            if slack and slack[n] == np.inf:
                continue
            if (dtype, got.shape) != (wanted_dtype, wanted.shape):
                raise Difference(f"tensor {n} is {dtype} {got.shape}, not {wanted_dtype} {wanted.shape}, in\n{self}")
            if (got == wanted).all():
                continue
            scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1) if wanted.dtype.kind == "f" else 0
            if (error := _distance(got, wanted)) > self.tolerance * scale + (slack[n] if slack else 0):
                raise Difference(f"tensor {n} is off by {error:.3g} in {scale:.3g}, in\n{self}")

    def slacks(self, expected, oracle=None):
        """Yield how far each observed tensor may be off because the program magnifies rounding, as `floor` does.

        That is a multiple of how far it moves when every intermediate float is shaken by a few units in the last place.
        It grows with each shaken run.
        """
        spread = [0.0] * len(expected)
        for run in range(_SHAKEN_RUNS):
            with shaking(oracle, run), contextlib.suppress(RuntimeError, IndexError):  # Values may decide a shape.
                shaken = self.expected(oracle)
                moves = (_distance(a, b) for (_, a), (_, b) in zip(shaken, expected, strict=True))
                spread = list(map(max, spread, moves))
            yield [_MARGIN * each for each in spread]


@functools.lru_cache(maxsize=1)
def _normal_draws(shapes):
    generator = np.random.default_rng(0)
    return [generator.standard_normal(shape) for shape in shapes]


def _exact_copy(x, library):
    x = x.detach().float() if x.dtype == library.bfloat16 else x.detach()
    return x.numpy(force=True).astype(float if x.is_floating_point() else np.int64)


def _distance(got, wanted):
    """Return the largest difference. It is infinite unless NaN and the infinities are in the same places."""
    if got.shape != wanted.shape:
        return np.inf
    differs = (got != wanted) & ((got == got) | (wanted == wanted))
    if got.dtype.kind != "f":
        return max(float(np.abs(got[differs] - wanted[differs].astype(float)).max(initial=0)), float(differs.any()))
    with np.errstate(over="ignore"):
        return np.nan_to_num(np.abs(got[differs] - wanted[differs]), nan=np.inf, posinf=np.inf).max(initial=0)
