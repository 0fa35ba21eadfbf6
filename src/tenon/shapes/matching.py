"""Holds one call to its function's annotations. A name binds at first sight, and is compared after."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from types import CodeType
from typing import Any, NamedTuple, NoReturn

from tenon.core.dims import Dim, Shape, Symbolic, names_in, substitute, symbol
from tenon.core.patterns import Several
from tenon.core.tensor import Tensor
from tenon.shapes.annotations import Each, Maybe, TensorSpec, as_tensor, specs_in
from tenon.shapes.reports import CheckError, Place, spelled


class _Claim(NamedTuple):
    """One entry of an annotation, and the size or sizes that stand in its place."""

    entry: Any
    found: Any
    axis: int
    subject: str
    summary: Callable[[], str]

    @property
    def origin(self) -> str:
        return f"by dimension {self.axis} of {self.subject}"


class Contract:
    """The `declared` shapes of the function with this `code`, during one call."""

    def __init__(self, code: CodeType, declared: Mapping[str, Any]) -> None:
        self._code, self._declared = code, declared
        self._sizes: dict[str, Dim] = {}
        self._runs: dict[str, Shape] = {}
        self._origins: dict[str, str] = {}
        self._where: Callable[[], Place]

    def enter(self, arguments: Mapping[str, Any], where: Callable[[], Place]) -> None:
        """Check the arguments. One that is an int binds the name of its parameter."""
        self._where = where
        names = names_declared(self._declared)
        for name, value in arguments.items():
            if name in names and (type(value) is int or isinstance(value, Symbolic)):
                self._sizes[name], self._origins[name] = value, "as an argument"
        self._settle(
            [claim for name in arguments for claim in self._claims(self._declared.get(name), arguments[name], name)]
        )

    def leave(self, result: Any, where: Callable[[], Place]) -> None:
        """Check the result."""
        self._where = where
        self._settle(list(self._claims(self._declared.get("return"), result, "the result")))

    def _claims(self, expected: Any, value: Any, subject: str) -> Iterator[_Claim]:
        if isinstance(expected, TensorSpec):
            if (tensor := as_tensor(value)) is None:
                self._refuse(f'{subject} is {type(value).__name__}, but is declared a tensor "{expected}"')
            yield from self._tensor_claims(expected, tensor, subject)
        elif isinstance(expected, Maybe):
            yield from () if value is None else self._claims(expected.inner, value, subject)
        elif expected is not None:
            if isinstance(expected, Each) and isinstance(value, dict):
                value = list(value.values())
            if not isinstance(value, tuple | list):
                self._refuse(f"{subject} is {type(value).__name__}, but is declared a sequence")
            items = [expected.inner] * len(value) if isinstance(expected, Each) else expected
            if len(items) != len(value):
                self._refuse(f"{subject} has {len(value)} items, but is declared with {len(items)}")
            for position, (item, part) in enumerate(zip(items, value, strict=True)):
                yield from self._claims(item, part, f"item {position} of {subject}")

    def _tensor_claims(self, expected: TensorSpec, tensor: Tensor, subject: str) -> Iterator[_Claim]:
        shape, entries = tensor._spec.shape, expected.entries

        def summary() -> str:
            return f'{subject} is "{spelled(shape)}", but is declared "{expected}"'

        spare = len(shape) - len(entries)
        if spare < -1 if any(isinstance(entry, Several) for entry in entries) else spare != 0:
            self._refuse(f"{summary()}: it has {len(shape)} dimension{'s' * (len(shape) != 1)}")
        if expected.dtype not in (None, tensor.dtype):
            self._refuse(f"{subject} is {tensor.dtype}, but is declared {expected.dtype}")
        axis = 0
        for entry in entries:
            width = spare + 1 if isinstance(entry, Several) else 1
            if entry is not None and entry != Several(""):
                found = shape[axis : axis + width] if isinstance(entry, Several) else shape[axis]
                yield _Claim(entry, found, axis, subject, summary)
            axis += width

    def _settle(self, claims: list[_Claim]) -> None:
        """Bind bare names first, so that "2*d" may come before "d". What has several unbound names is left open."""
        claims.sort(key=lambda claim: not (isinstance(claim.entry, Several) or str(claim.entry).isidentifier()))
        while len(claims) > len(claims := [claim for claim in claims if not self._is_settled(claim)]):
            pass

    def _is_settled(self, claim: _Claim) -> bool:
        entry, found = claim.entry, claim.found
        if isinstance(entry, Several):
            self._origins.setdefault(f"*{entry.name}", claim.origin)
            wanted = self._runs.setdefault(f"*{entry.name}", found)
        else:
            unbound = [name for name in names_in(entry) if name not in self._sizes]
            if unbound and not self._solve(claim, *unbound):
                return False
            wanted = substitute(entry, self._sizes)
        if found != wanted:
            if isinstance(entry, Several):
                self._refuse(f'{claim.summary()}: *{entry.name} is "{spelled(found)}" here, not "{spelled(wanted)}"')
            self._refuse(f"{claim.summary()}: dimension {claim.axis} is {found}, not {wanted}")
        return True

    def _solve(self, claim: _Claim, name: str, *others: str) -> bool:
        """Bind `name` if it is the only unknown, and the entry is linear in it."""
        unknown = symbol("?")
        size = substitute(claim.entry, self._sizes | {name: unknown})
        slope = substitute(size, {"?": unknown + 1}) - size
        if others or "?" in names_in(slope) or slope == 0:
            return False
        self._sizes[name], self._origins[name] = (claim.found - (size - slope * unknown)) // slope, claim.origin
        return True

    def _refuse(self, cause: str) -> NoReturn:
        definition = Place(self._code.co_filename, self._code.co_firstlineno)
        origins = {}
        for name, size in (self._sizes | self._runs).items():
            value = f'"{spelled(size)}"' if isinstance(size, tuple) else str(size)
            origins[name.lstrip("*")] = origin(
                name if value == name else f"{name} = {value}", self._origins[name], definition
            )
        raise CheckError(self._where(), f"{self._code.co_name}: {cause}").explain(origins)


def origin(name: str, how: str, place: Place) -> str:
    """Return the note that says where `name` was bound."""
    return f"{name} was bound {how} at {place}"


def names_declared(declared: Mapping[str, Any]) -> set[str]:
    """Return the names of single sizes in a function's annotations."""
    entries = (entry for each in specs_in(tuple(declared.values())) for entry in each.entries)
    return {name for entry in entries if isinstance(entry, Symbolic) for name in names_in(entry)}
