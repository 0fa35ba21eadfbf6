"""Where storage lives. Only the CPU exists."""

from __future__ import annotations

from tenon.core.errors import OperationError


class Device:
    """A device, named as in `tenon.device("cpu")`."""

    type = "cpu"
    index = None

    def __init__(self, type: str | Device = "cpu", index: int | None = None) -> None:
        if str(type) not in ("cpu", "cpu:0") or index:
            raise OperationError(f"device {type!r} does not exist: Tenon runs on 'cpu'")

    def __enter__(self) -> Device:
        return self  # It is the default device already.

    def __exit__(self, *exception: object) -> None:
        pass

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device)

    def __hash__(self) -> int:
        return hash(self.type)

    def __str__(self) -> str:
        return self.type

    def __repr__(self) -> str:
        return f"device(type={self.type!r})"


CPU = Device()
