"""What each thread is doing: whether gradients are on, and who interprets its primitive calls."""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from tenon.core.detours import Detour, Reason
from tenon.core.device import meta_users
from tenon.core.errors import CompileError

if TYPE_CHECKING:
    from tenon.core.dispatch import Primitive
    from tenon.core.tensor import Tensor
    from tenon.kernels.buffer import Buffer


class Placeholder:
    """Stands where a tensor's array would, while an interpreter runs a program without data."""

    def __init__(self, layout: Buffer | None = None) -> None:
        self.layout = layout
        """The strides that the array would have, if they are known."""
        self.holders: list[weakref.ref[Tensor]] = []
        """The tensors to hand the array to, should it be computed after all."""

    def is_contiguous(self) -> bool:
        """Return whether the array would be dense and row-major, as it is taken to be if its strides are unknown."""
        return self.layout is None or self.layout.is_dense()

    def refusal(self) -> Exception | None:
        """Return the error for what needs an array, if there is more to say than that there is none."""
        return None


class MetaData(Placeholder):
    """The data of a tensor on the "meta" device, which never has any."""

    _users = meta_users  # The module's names may be gone when the last one dies.

    def __init__(self) -> None:
        super().__init__()
        self._users.add(id(self))
        self._reason = Reason()

    def __del__(self) -> None:
        self._users.discard(id(self))

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("a tensor on 'meta' has no values")  # Or NumPy would take this object for an element.


class Encoded(Placeholder):
    """The data of a tensor that is not one strided array. Aliases share it, and no primitive can read it."""

    strides: object
    """What the compiler's guards compare in place of an array's strides."""

    def __init__(self) -> None:
        super().__init__()
        self._reason = Reason()

    @staticmethod
    def detour(name: str, body: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Take over an operator that gets such a tensor."""
        raise NotImplementedError

    def refusal(self) -> Exception:
        """Return the error for what needs an array."""
        raise NotImplementedError

    def describe(self, x: Tensor) -> str:
        """Return the `repr` of `x`, whose data this is."""
        raise NotImplementedError

    def overwrite(self, value: Tensor) -> None:
        """Take the elements of `value`, which has the same shape and dtype."""
        raise self.refusal()

    def is_contiguous(self) -> bool:
        """Return False."""
        return False

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise self.refusal()


class Interpreter:
    """Takes over a thread's primitive calls. The defaults suit one that has no data to give."""

    veto: Tensor | None = None
    """A 0-dim flag. While there is one, a write leaves its target as it is whenever the flag is true."""

    def apply(self, primitive: Primitive, inputs: Sequence[Tensor]) -> Any:
        """Return the result of `primitive`: a tensor, or a tuple of them."""
        raise NotImplementedError

    def constant(self, array: np.ndarray, is_shared: bool) -> Tensor | None:
        """Return a stand-in for a tensor made from `array` inside the program, or None to make a real one."""
        return None

    def data_of(self, tensor: Tensor) -> Any:
        """Return what an alias of `tensor` should hold as its data."""
        return tensor._data

    def write(self, target: Tensor, value: Tensor) -> None:
        """Overwrite `target` with `value`, which has its shape and dtype."""

    def interrupt(self, reason: str) -> None:
        """The program did something that needs real data. Supply it and step aside, or raise."""
        raise CompileError(f"{reason}, and these tensors have no data")

    def values_of(self, tensor: Tensor) -> np.ndarray | None:
        """Return the values of `tensor` if they are the same on every run, or None to be interrupted for them."""
        return None

    def unknown_size(self, source: Tensor, question: str) -> Any:
        """Return a symbolic size for what `question` asks of the values of `source`, or None to have them read."""
        return None

    def is_own(self, tensor: Tensor) -> bool:
        """Return whether the program made `tensor` itself, so that nothing outside sees it change."""
        return True

    def grad_of(self, tensor: Tensor) -> Tensor | None:
        """Return `tensor.grad`."""
        return tensor._grad

    def set_grad(self, tensor: Tensor, grad: Tensor | None) -> None:
        """Assign `tensor.grad`."""
        tensor._grad = grad

    def hooks_of(self, tensor: Tensor) -> Any:
        """Return the hooks of a leaf."""
        return tensor._hooks

    def enter_tape(self, sequence: int) -> None:
        """Hear that a backward pass will run back as far as the tape's node with this sequence number."""

    def setting(self, settings: MutableMapping[str, Any], key: str) -> Any:
        """Return `settings[key]`, with any floats in it free to change from run to run."""
        return settings[key]

    def adopt(self, container: object) -> None:
        """Hear that `container` was given real tensors that later runs will find there."""

    def depend_on(self, value: object, holds: Callable[[], bool]) -> None:
        """Hear that the program is right only for this very object, and only while `holds()`."""

    def repeat(self, action: Callable[[], None]) -> None:
        """Hear that `action` must follow every later run."""


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.grad_enabled = True
        self.is_inferring = False
        self.interpreter: Interpreter | None = None
        self.detour: Detour | None = None
        self.autocast: Any = None
        """The `amp.state.Settings`, or None for the usual ones."""


thread = _ThreadState()


@contextlib.contextmanager
def interpreting(interpreter: Interpreter | None, grad_enabled: bool | None = None) -> Iterator[None]:
    """Send this thread's primitive calls to `interpreter` inside the block; None runs them."""
    before = thread.interpreter, thread.grad_enabled
    thread.interpreter = interpreter
    if grad_enabled is not None:
        thread.grad_enabled = grad_enabled
    try:
        yield
    finally:
        thread.interpreter, thread.grad_enabled = before


def is_autocasting() -> bool:
    """Return whether this thread's operators cast their inputs."""
    return thread.detour is not None


def set_autocast(settings: Any) -> None:
    """Give this thread other autocast `settings`, and the detour that goes with them."""
    thread.autocast, thread.detour = settings, settings and settings.detour()


@contextlib.contextmanager
def autocasting(settings: Any) -> Iterator[None]:
    """Do `set_autocast` for the block."""
    before = thread.autocast, thread.detour
    set_autocast(settings)
    try:
        yield
    finally:
        thread.autocast, thread.detour = before


def needs_data(reason: str) -> None:
    """Declare that what follows cannot be recorded. `reason` completes "cannot compile, because ..."."""
    if thread.interpreter is not None:
        thread.interpreter.interrupt(reason)


def rewiring(tensor: Tensor, change: str) -> None:
    """Declare a `change` to the tensor object itself, which can be recorded only if the program made that tensor."""
    if thread.interpreter is not None and not thread.interpreter.is_own(tensor):
        thread.interpreter.interrupt(f"{change} a tensor from outside the function")


def depends_on(value: object, holds: Callable[[], bool] = lambda: True) -> None:
    """Declare that a recording is right only for this very object, not for a like one, and only while `holds()`."""
    if thread.interpreter is not None:
        thread.interpreter.depend_on(value, holds)


def on_each_call(action: Callable[[], None]) -> None:
    """Call `action` now and, if a function is being recorded, again at the end of each compiled call."""
    action()
    if thread.interpreter is not None:
        thread.interpreter.repeat(action)


def setting(settings: MutableMapping[str, Any], key: str) -> Any:
    """Return `settings[key]`. A compiled function reads its floats afresh on each call and does not recompile."""
    return settings[key] if thread.interpreter is None else thread.interpreter.setting(settings, key)


@contextlib.contextmanager
def creating_state(container: object) -> Iterator[None]:
    """Put real tensors into `container` inside the block, even while a function is being recorded."""
    with interpreting(None):
        yield
    if thread.interpreter is not None:
        thread.interpreter.adopt(container)
