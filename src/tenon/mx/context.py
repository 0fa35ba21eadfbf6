"""Devices. A context is a label that arrays carry: everything runs on the CPU."""

from __future__ import annotations

import functools
import warnings
from typing import ClassVar

from tenon.mx.base import MXNetError
from tenon.mx.scopes import Scope


class Context(Scope):
    """A device, such as `cpu(0)`. Inside `with context:` new arrays are labelled with it."""

    devtype2str: ClassVar = {1: "cpu", 2: "gpu", 3: "cpu_pinned", 5: "cpu_shared"}
    devstr2type: ClassVar = {name: number for number, name in devtype2str.items()}

    device_type: str
    device_id: int

    def __init__(self, device_type: str | Context, device_id: int = 0) -> None:
        if isinstance(device_type, Context):
            device_id, device_type = device_type.device_id, device_type.device_type
        if device_type not in self.devstr2type:
            raise MXNetError(f"Context: device_type must be one of {list(self.devstr2type)}, but is {device_type!r}")
        if device_type == "gpu":
            _warn_of_gpu()
        self.device_type, self.device_id = device_type, device_id

    @classmethod
    def outermost(cls) -> Context:
        """Return `cpu(0)`."""
        return Context("cpu")

    @property
    def device_typeid(self) -> int:
        """MXNet's number for the kind of device."""
        return self.devstr2type[self.device_type]

    def empty_cache(self) -> None:
        """Do nothing: there is no device memory to release."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Context) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.device_type, self.device_id))

    def __repr__(self) -> str:
        return f"{self.device_type}({self.device_id})"


def cpu(device_id: int = 0) -> Context:
    """Return a CPU context."""
    return Context("cpu", device_id)


def cpu_pinned(device_id: int = 0) -> Context:
    """Return a context for pinned memory, which is ordinary memory here."""
    return Context("cpu_pinned", device_id)


def gpu(device_id: int = 0) -> Context:
    """Return a context that is labelled as a GPU and runs on the CPU. The first call warns of that."""
    return Context("gpu", device_id)


def num_gpus() -> int:
    """Return 0."""
    return 0


def current_context() -> Context:
    """Return the context of the innermost `with`, or `cpu(0)`."""
    return Context.innermost()


@functools.cache
def _warn_of_gpu() -> None:
    warnings.warn("Tenon has no GPU support: what is placed on mx.gpu() runs on the CPU", stacklevel=4)
