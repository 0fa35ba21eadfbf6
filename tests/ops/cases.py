"""The rows of the operator tables.

Each module in `tables/` lists the `CASES` of one family. A row names an operator, says what it guards, and gives the
arguments, with `normal`, `uniform`, `integers`, `mask` or `values` in place of each tensor:

    Case("cumsum", "int8 widens", values(100, 100, dtype="int8"), dim=0)
    Refusal("mm", "inner sizes differ", normal(2, 3), normal(2, 3))

A row runs alike on Tenon and on PyTorch. `scripts/record_expected.py FAMILY` writes what PyTorch does into
`expected/`, and every test in `test_tables.py` then reads every row. Keep tensors small, since results are stored.
"""

from __future__ import annotations

import dataclasses
import importlib
import pkgutil
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

NAN, INF = float("nan"), float("inf")
DTYPE_CLASSES = ("bool", "uint8", "int32", "float16", "bfloat16", "float64", "complex64")
_RANDOM = np.random.RandomState()  # Making one takes longer than most rows do.


@dataclass(frozen=True)
class Data:
    """Stands for a tensor argument. Floating-point and complex ones are differentiated, unless `constant()`."""

    draw: Callable[[np.random.RandomState], Any]
    dtype: str
    shape: tuple[int, ...]
    is_constant: bool = False

    def __repr__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"

    def constant(self) -> Data:
        return dataclasses.replace(self, is_constant=True)

    @property
    def is_differentiable(self) -> bool:
        return not self.is_constant and ("float" in self.dtype or "complex" in self.dtype)


@dataclass(frozen=True)
class Named:
    """Stands for an attribute of the library, such as a dtype: `Named("float64")`."""

    name: str


def normal(*shape: int, dtype: str = "float32") -> Data:
    if "complex" in dtype:
        return Data(lambda random: random.normal(size=shape) + 1j * random.normal(size=shape), dtype, shape)
    return Data(lambda random: random.normal(size=shape), dtype, shape)


def uniform(*shape: int, low: float = 0.5, high: float = 2.0, dtype: str = "float32") -> Data:
    return Data(lambda random: random.uniform(low, high, shape), dtype, shape)


def integers(*shape: int, low: int = 0, high: int = 10, dtype: str = "int64") -> Data:
    return Data(lambda random: random.randint(low, high, shape, np.int64), dtype, shape)


def mask(*shape: int) -> Data:
    return integers(*shape, high=2, dtype="bool")


def values(*elements: Any, dtype: str | None = None) -> Data:
    """A tensor whose first dimension runs over `elements`, which may be lists."""
    return scalar(list(elements), dtype)


def scalar(element: Any, dtype: str | None = None) -> Data:
    """A 0-dim tensor."""
    usual = {"b": "bool", "i": "int64", "f": "float32", "c": "complex64"}[np.array(element).dtype.kind]
    return Data(lambda random: element, dtype or usual, np.shape(element))


def sample(*shape: int, dtype: str) -> Data:
    """Ordinary values of any dtype: small, and positive but for booleans and complex numbers."""
    if dtype == "bool":
        return mask(*shape)
    if "int" in dtype:
        return integers(*shape, low=1, high=5, dtype=dtype)
    return normal(*shape, dtype=dtype) if "complex" in dtype else uniform(*shape, dtype=dtype)


class Case:
    """A call that PyTorch accepts. The operator's name is as `find` reads it."""

    is_refused: bool | None = False

    def __init__(self, name: str, note: str, /, *args: Any, **kwargs: Any) -> None:
        self.name, self.note, self.args, self.kwargs = name, note, args, kwargs
        self.family = ""
        self.custom: Callable[..., Any] | None = None
        self.stand_in: Callable[..., Any] | None = None
        self.reads_values = self.is_random = self.needs_contiguous = False
        self.slack = 1.0
        self.orders = 2

    def __str__(self) -> str:
        return f"{self.name}: {self.note}"

    def through(self, call: Callable[..., Any]) -> Case:
        """Run `call(library, *args, **kwargs)` in place of the operator's function."""
        self.custom = call
        return self

    def like(self, call: Callable[..., Any]) -> Case:
        """PyTorch 2.13 cannot run this on a CPU, so record `call(torch, *args, **kwargs)`: see also `old_torch`."""
        self.stand_in = call
        return self

    def reading_values(self) -> Case:
        """The result's shape, or a Python result, depends on values: so the call cannot be recorded."""
        self.reads_values = True
        return self

    def random(self) -> Case:
        """The values are drawn at random, so only shapes and dtypes are compared."""
        self.is_random, self.orders = True, 0
        return self

    def contiguous_only(self) -> Case:
        """The outcome depends on the inputs' strides."""
        self.needs_contiguous = True
        return self

    def loosely(self, slack: float, reason: str) -> Case:
        """Allow `slack` times the usual error, for a `reason` that the table states."""
        self.slack = slack
        return self

    def up_to_order(self, orders: int, reason: str) -> Case:
        """Compare no gradients (0) or only the first (1), for a `reason` that the table states."""
        self.orders = orders
        return self

    @property
    def data(self) -> list[Data]:
        """The tensor arguments, in order."""
        found: list[Data] = []
        _substitute((self.args, self.kwargs), Data, found.append)
        return found

    def arrays(self) -> list[np.ndarray]:
        """The values of the tensor arguments. NumPy keeps the streams of `RandomState` fixed for good."""
        _RANDOM.seed(zlib.crc32(str(self).encode()))
        return [np.asarray(data.draw(_RANDOM)) for data in self.data]

    def inputs(self, library: Any) -> list[Any]:
        """Return fresh tensors for `call`."""
        pairs = zip(self.arrays(), self.data, strict=True)
        return [library.tensor(array).to(getattr(library, data.dtype)) for array, data in pairs]

    def arguments(self, library: Any, *tensors: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Return the positional and keyword arguments, with `tensors` in their places."""
        remaining = iter(tensors)
        filled = _substitute((self.args, self.kwargs), Data, lambda data: next(remaining))
        return _substitute(filled, Named, lambda named: getattr(library, named.name))

    def call(self, library: Any, *tensors: Any) -> Any:
        """Run the row on `tensors`."""
        args, kwargs = self.arguments(library, *tensors)
        if self.stand_in is not None and library.__name__ == "torch":
            return self.stand_in(library, *args, **kwargs)
        if self.custom is not None:
            return self.custom(library, *args, **kwargs)
        return find(library, self.name)(*args, **kwargs)


class Refusal(Case):
    """A call that PyTorch refuses."""

    is_refused = True


class Probe(Case):
    """A generated call, which PyTorch may accept or refuse."""

    is_refused = None


def find(library: Any, name: str) -> Callable[..., Any]:
    """Return an operator: from `nn.functional`, the top or `Tensor`, unless qualified ("linalg.norm", "aten.elu")."""
    module, _, spelling = name.rpartition(".")
    if module == "aten" and library.__name__ == "torch":
        return getattr(library.ops.aten, spelling)
    if module:
        return getattr(getattr(library, module), spelling)
    for home in (library.nn.functional, library, library.Tensor):
        if callable(function := getattr(home, name, None)):
            return function
    raise LookupError(f"{library.__name__} has no public {name}")


def each_dtype(name: str, /, *shapes: tuple[int, ...], without: tuple[str, ...] = (), **kwargs: Any) -> Iterator[Case]:
    """Rows that call `name` on tensors of `shapes` in each class of dtype, but for those it goes `without`."""
    for dtype in DTYPE_CLASSES:
        if dtype not in without:
            yield Probe(name, dtype, *(sample(*shape, dtype=dtype) for shape in shapes), **kwargs)


def families() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules([str(Path(__file__).parent / "tables")]))


def table(family: str) -> list[Case]:
    cases = importlib.import_module(f"tests.ops.tables.{family}").CASES
    assert len(set(map(str, cases))) == len(cases), f"two rows of {family} have the same name and note"
    for case in cases:
        case.family = family
    return cases


def _substitute(tree: Any, kind: type, replacement: Callable[[Any], Any]) -> Any:
    if isinstance(tree, kind):
        return replacement(tree)
    if isinstance(tree, dict):
        return {key: _substitute(branch, kind, replacement) for key, branch in tree.items()}
    if isinstance(tree, tuple | list):
        return type(tree)(_substitute(branch, kind, replacement) for branch in tree)
    return tree
