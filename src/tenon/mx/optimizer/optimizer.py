"""What all optimizers share: the count of updates, and each weight's rate and decay."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar

import numpy as np

from tenon.autograd.modes import no_grad
from tenon.core.errors import TenonError
from tenon.core.tensor import Tensor
from tenon.mx import lazy
from tenon.mx.adapting import overwrite
from tenon.mx.base import MXNetError, blame, listed
from tenon.mx.catalog import Catalog
from tenon.mx.ndarray import NDArray, empty


class Optimizer:
    """An update rule. A subclass defines `update`, and `create_state` if it keeps any.

    A weight is known by its index. Its rate and decay are multiplied by those of its entry in `param_dict`, or else by
    what `set_lr_mult` and `set_wd_mult` hold for its index or for its name in `param_idx2name`. With `multi_precision`,
    a float16 weight is updated through a float32 copy.
    """

    opt_registry: ClassVar[dict[str, type]]
    register: ClassVar[Callable[..., Any]]
    create_optimizer: ClassVar[Callable[..., Any]]
    aggregate_num = 0

    def __init__(
        self,
        rescale_grad: float = 1.0,
        param_idx2name: Mapping[Any, str] | None = None,
        wd: float = 0.0,
        clip_gradient: float | None = None,
        learning_rate: float | None = None,
        lr_scheduler: Any = None,
        sym: Any = None,
        begin_num_update: int = 0,
        multi_precision: bool = False,
        param_dict: Mapping[Any, Any] | None = None,
    ) -> None:
        self.rescale_grad, self.wd, self.clip_gradient = rescale_grad, wd, clip_gradient
        self.lr: Any = 0.01 if learning_rate is None and lr_scheduler is None else learning_rate
        self.lr_scheduler, self.multi_precision = lr_scheduler, multi_precision
        if lr_scheduler is not None and learning_rate is not None:
            lr_scheduler.base_lr = learning_rate
        self.begin_num_update = self.num_update = begin_num_update
        self._all_index_update_counts: dict[int, dict[Any, int]] = {}
        self._set_current_context(0)
        self.idx2name, self.param_dict = dict(param_idx2name or {}), param_dict or {}
        self.sym_info = () if sym is None else (sym.attr_dict(), sym.list_arguments())
        self.set_lr_mult({})
        self.set_wd_mult({})

    @property
    def learning_rate(self) -> float:
        """The rate now, before any weight's multiplier."""
        return self.lr if self.lr_scheduler is None else self.lr_scheduler(self.num_update)

    def set_learning_rate(self, lr: float) -> None:
        """Change the rate, which must not be a scheduler's to decide."""
        if self.lr_scheduler is not None:
            raise UserWarning("set_learning_rate: this optimizer takes its rate from its lr_scheduler")
        self.lr = lr

    def set_lr_mult(self, args_lr_mult: Mapping[Any, float]) -> None:
        """Set the multipliers of the rate, by name or index, over those in the attributes of `sym`."""
        self.lr_mult = {**self._attributes("__lr_mult__"), **args_lr_mult}

    def set_wd_mult(self, args_wd_mult: Mapping[Any, float]) -> None:
        """Set the multipliers of the decay likewise. By default only names ending in `_weight` or `_gamma` decay."""
        spared = {name: 0.0 for name in self.idx2name.values() if not name.endswith(("_weight", "_gamma"))}
        self.wd_mult = {**spared, **self._attributes("__wd_mult__"), **args_wd_mult}

    def create_state(self, index: Any, weight: NDArray) -> Any:
        """Return what `update` keeps for this weight: None, an array or a tuple of them."""

    def update(self, index: Any, weight: NDArray, grad: NDArray, state: Any) -> None:
        """Move `weight` and `state` in place, by one step."""
        self._update_count(index)
        try:
            if weight.stype != "default" or grad.stype != "default":
                step = functools.partial(self._step, index)
                lazy.update(step, weight._tensor, grad._tensor, _tensors(state), self._is_lazy(weight))
                return
            with no_grad():
                overwrite(weight._tensor, self._step(index, weight._tensor, grad._tensor, *_tensors(state)))
        except TenonError as error:
            raise blame(error, f"{type(self).__name__}: cannot update {self.idx2name.get(index, index)}") from None

    def create_state_multi_precision(self, index: Any, weight: NDArray) -> Any:
        """Return the state for `update_multi_precision`."""
        if not self._needs_master(weight):
            return self.create_state(index, weight)
        master = weight.astype(np.float32)
        return master, self.create_state(index, master)

    def update_multi_precision(self, index: Any, weight: NDArray, grad: NDArray, state: Any) -> None:
        """Do `update`, through the float32 copy of `weight` if there is one."""
        if self._needs_master(weight):
            master, inner = state
            self.update(index, master, grad.astype(np.float32), inner)
            overwrite(weight._tensor, master._tensor)
        else:
            self.update(index, weight, grad, state)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"param_dict": {}}

    def _step(self, index: Any, weight: Tensor, grad: Tensor, *state: Any, **unused: Any) -> Tensor:
        """Write the new state and return the new weight."""
        raise NotImplementedError(f"{type(self).__name__} must define update")

    def _is_lazy(self, weight: NDArray) -> bool:
        """Return whether a row-sparse gradient leaves the other rows alone."""
        return getattr(self, "lazy_update", False)

    def _settings(self, index: Any) -> dict[str, Any]:
        """Return the settings that the update operators share."""
        scale, limit = self._clipping()
        return {"lr": self._get_lr(index), "wd": self._get_wd(index), "rescale_grad": scale, "clip_gradient": limit}

    def _clipping(self) -> tuple[float, float]:
        return float(self.rescale_grad), float(self.clip_gradient or -1)

    def _needs_master(self, weight: NDArray) -> bool:
        return self.multi_precision and weight.dtype is np.float16

    def _attributes(self, key: str) -> dict[str, float]:
        attributes, names = self.sym_info or ({}, ())
        numbers = {}
        for name in names:
            if (text := attributes.get(name, {}).get(key)) is not None:
                try:
                    numbers[name] = float(text)
                except ValueError:
                    raise MXNetError(f"{name}: its attribute {key} must be a number, but is {text!r}") from None
        return numbers

    def _set_current_context(self, device_id: int) -> None:
        """Count updates apart for each device, since each has a copy of every weight."""
        self._index_update_count = self._all_index_update_counts.setdefault(device_id, {})

    def _update_count(self, index: Any) -> None:
        for each in listed(index):
            count = self._index_update_count[each] = self._index_update_count.get(each, self.begin_num_update) + 1
            self.num_update = max(self.num_update, count)

    def _get_lr(self, index: Any) -> float:
        return float(self.learning_rate * self._multiplier("lr_mult", index))

    def _get_wd(self, index: Any) -> float:
        return float(self.wd * self._multiplier("wd_mult", index))

    def _get_lrs(self, indices: Iterable[Any]) -> list[float]:
        return [self._get_lr(index) for index in indices]

    def _get_wds(self, indices: Iterable[Any]) -> list[float]:
        return [self._get_wd(index) for index in indices]

    def _multiplier(self, kind: str, index: Any) -> float:
        if index in self.param_dict:
            return getattr(self.param_dict[index], kind)
        multipliers = getattr(self, kind)
        return multipliers[index] if index in multipliers else multipliers.get(self.idx2name.get(index), 1.0)


_CATALOG = Catalog(Optimizer, "optimizer")
register = _CATALOG.register


def create(name: str, **kwargs: Any) -> Any:
    """Return the registered optimizer of this name, in any case, made from `kwargs`."""
    return _CATALOG.create(name, **kwargs)


Optimizer.opt_registry = _CATALOG.classes
Optimizer.register, Optimizer.create_optimizer = register, staticmethod(create)


def zero_states(weight: NDArray, count: int) -> tuple[NDArray, ...]:
    """Return `count` arrays of zeros like `weight`."""
    return tuple(empty(weight.shape, weight.context, weight.dtype) for _ in range(count))


def _tensors(state: Any) -> list[Tensor]:
    return [part._tensor for part in listed(state) if part is not None]
