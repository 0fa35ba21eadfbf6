"""Where storage lives: on the CPU, or on "meta", where a tensor has a shape and a dtype but no memory."""

from __future__ import annotations

import threading

from tenon.core.detours import reasons
from tenon.core.errors import OperationError


class Device:
    """A device, "cpu" or "meta". In a `with` block it is where factories and layers make their tensors."""

    index = None

    def __init__(self, type: str | Device = "cpu", index: int | None = None) -> None:
        if str(type) not in ("cpu", "cpu:0", "meta") or index:
            raise OperationError(f"device {type!r} does not exist: Tenon runs on 'cpu'")
        self.type = str(type).removesuffix(":0")

    def __enter__(self) -> Device:
        _defaults.replace(*_defaults.devices, self)
        return self

    def __exit__(self, *exception: object) -> None:
        _defaults.replace(*_defaults.devices[:-1])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and other.type == self.type

    def __hash__(self) -> int:
        return hash(self.type)

    def __str__(self) -> str:
        return self.type

    def __repr__(self) -> str:
        return f"device(type={self.type!r})"


CPU, META = Device(), Device("meta")

meta_users: set[object] = set()
"""A token for each block of "meta" data and each thread that defaults to it. If none, no operator need look for it."""


class _Defaults(threading.local):
    devices: tuple[Device, ...] = (CPU,)

    def replace(self, *devices: Device) -> None:
        self.devices = devices
        for tokens in (meta_users, reasons):
            (tokens.add if devices[-1] == META else tokens.discard)(threading.current_thread())


_defaults = _Defaults()


def get_default_device() -> Device:
    """Return the device on which this thread makes new tensors."""
    return _defaults.devices[-1]


def set_default_device(device: Device | str | None) -> None:
    """Have this thread make new tensors on `device`. None is the CPU."""
    _defaults.replace(*_defaults.devices[:-1], Device(device or CPU))


def cpu_only(device: Device | str) -> Device:
    """Return the CPU, and refuse any other device."""
    if Device(device) != CPU:
        raise OperationError(f"the device must be 'cpu' here, but is {str(device)!r}")
    return CPU
