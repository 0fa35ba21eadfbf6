"""The wrapper that scripts put around a model to spread it over GPUs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tenon.nn.module import Module


class DataParallel(Module):
    """Calls `module`, whose keys gain the prefix `module.`. As in PyTorch with no GPU, the batch is not split."""

    def __init__(
        self, module: Module, device_ids: Sequence[Any] | None = None, output_device: Any = None, dim: int = 0
    ) -> None:
        super().__init__()
        self.module, self.dim = module, dim
        self.device_ids: list[int] = []

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Return `module(*args, **kwargs)`."""
        return self.module(*args, **kwargs)
