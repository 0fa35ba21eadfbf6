"""The loader under PyTorch's `DataLoader`, Gluon's, and MXNet's iterators over files.

A pass draws one seed. Each batch is made with the global generators restarted from that seed and the batch's number, so
it is the same wherever and whenever it is made. A position is therefore little more than a seed and a count.
"""

from __future__ import annotations

import copy
import itertools
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from dataclasses import KW_ONLY, dataclass
from typing import Any

from tenon.core.errors import ArgumentError, OperationError
from tenon.data.fetching import End, Lookup, Stream, Task
from tenon.data.order import keys_of, load_sampler_state, sampler_state
from tenon.data.prefetching import prefetch
from tenon.data.randomness import Aside, derive, draw_seed, snapshot
from tenon.data.states import load_state, state_of
from tenon.data.workers import Deliveries, Pool, worker_seed
from tenon.ops.generator import Generator


@dataclass
class Plan:
    """How to make a pass. `sampler` gives a `Lookup` its keys, and a `Stream` has none."""

    fetch: Lookup | Stream
    sampler: Any = None
    _: KW_ONLY
    workers: int = 0
    ahead: int = 2
    """The batches that each worker prepares in advance."""
    timeout: float | None = None
    generator: Generator | None = None
    initialize: Callable[[int], Any] | None = None
    context: Any = None
    is_persistent: bool = False
    is_threaded: bool = False
    """Whether the workers are threads. They share the global generators, so those are not seeded."""
    is_seeded: bool = True
    """Whether a `Lookup` restarts the global generators for each batch."""
    sampler_draws_late: bool = True
    """False if the sampler is known to draw only at its start, which saves switching the generators."""


class Loader:
    """Makes passes over data, and knows how far the latest has come. A subclass writes `_plan`."""

    _position: dict[str, Any] | None = None
    _is_resuming = False
    _idle: tuple[int, Pool] | None = None  # Persistent workers between passes, and the process that they belong to.

    def _plan(self) -> Plan:
        raise NotImplementedError

    def __iter__(self) -> Pass:
        return Pass(self, self._plan())

    def state_dict(self) -> dict[str, Any]:
        """Return the position after the last batch that the caller took. Prefetched batches do not count."""
        plan = self._plan()
        generator = plan.generator and state_of(plan.generator)
        state = {"extent": _extent(plan), "sampler": sampler_state(plan.sampler), "generator": generator}
        return state | {"position": copy.copy(self._position)}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Have the next pass give the batches that were still to come when `state_dict` was taken."""
        plan, position = self._plan(), state_dict["position"]
        if position is not None and state_dict["extent"] != _extent(plan):
            raise ArgumentError(
                f"load_state_dict: the position is in a pass over {state_dict['extent']}, "
                f"but this loader has {_extent(plan)}"
            )
        if (plan.generator is None) != (state_dict["generator"] is None):
            raise ArgumentError("load_state_dict: only one of this loader and the saved one has a generator")
        load_sampler_state(plan.sampler, state_dict["sampler"])
        if plan.generator is not None:
            load_state(plan.generator, state_dict["generator"])
        self._position, self._is_resuming = copy.copy(position), position is not None

    def end_pass(self) -> None:
        """Give up the rest of a pass that was left early, so that a state saved now resumes with a new one."""
        self._position, self._is_resuming = None, False

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_idle": None}


class Pass:
    """One pass of a loader. A batch that fails raises in its turn, and the pass can go on after it."""

    _pool: Pool | None = None
    _answers: Iterator[tuple[Task, Any]] = iter(())

    def __init__(self, loader: Loader, plan: Plan) -> None:
        self._loader, self._plan, self._process = loader, plan, os.getpid()
        resumed = loader._position if loader._is_resuming else None
        self._position = dict(resumed) if resumed else _start(plan)
        if isinstance(plan.fetch, Stream):
            self._start_stream()
        else:
            keys = _replayed(plan, resumed) if resumed else keys_of(plan.sampler, plan.sampler_draws_late)
            self._start_lookups(keys)
        loader._position, loader._is_resuming = self._position, False

    def __iter__(self) -> Pass:
        return self

    def __next__(self) -> Any:
        try:
            task, batch = next(self._answers)
        except StopIteration:
            if self._loader._position is self._position:
                self._loader.end_pass()
            self.close()
            raise
        done = self._position["done"] + 1 if isinstance(self._plan.fetch, Stream) else task.number + 1
        self._position.update(done=done, last=_fingerprint(task.key))
        return batch

    def __len__(self) -> int:
        return len(self._loader)  # type: ignore[arg-type]

    def close(self) -> None:
        """End the workers, or hand persistent ones back to the loader."""
        answers, pool, self._answers, self._pool = self._answers, self._pool, iter(()), None
        if hasattr(answers, "close"):
            answers.close()
        if pool is not None and self._plan.is_persistent and pool.is_running:
            self._loader._idle = self._process, pool
        elif pool is not None:
            pool.stop()

    __del__ = close

    def _start_lookups(self, keys: Iterable[Any]) -> None:
        plan, seed, done = self._plan, self._position["seed"], self._position["done"]
        is_seeded = plan.is_seeded and not plan.is_threaded
        self._run((Task(n, key, derive(seed, n) if is_seeded else None) for n, key in enumerate(keys, done)), done)

    def _start_stream(self) -> None:
        seed, streams = self._position["seed"], max(self._plan.workers, 1)
        self._run((Task(n, None, worker_seed(seed, n) if n < streams else None) for n in itertools.count()), 0)
        done = self._position["done"]
        if (found := sum(1 for _ in itertools.islice(self._answers, done))) < done:
            raise OperationError(f"the saved position is after {done} batches, but the stream now has only {found}")

    def _run(self, tasks: Iterator[Task], first: int) -> None:
        plan, fetch = self._plan, self._plan.fetch
        if not plan.workers:
            answers = map(lambda task: (task, fetch.in_caller(task)), tasks)  # noqa: C417 (it outlives an error)
            self._answers = itertools.takewhile(lambda answer: answer[1] is not End, answers)
        elif plan.is_threaded:
            ahead = plan.ahead * plan.workers
            self._answers = prefetch(lambda task: (task, fetch(task)), tasks, plan.workers, ahead, plan.timeout)
        else:
            (process, pool), self._loader._idle = self._loader._idle or (None, None), None
            if pool is None or process != self._process or len(pool.workers) != plan.workers:
                pool = Pool(fetch, plan.workers, self._position["seed"], plan.initialize, plan.context)
            self._pool = pool
            self._answers = Deliveries(pool, tasks, first, plan.ahead, plan.timeout)


def _start(plan: Plan) -> dict[str, Any]:
    """Return the position at the start of a pass, with all that its sampler is about to draw from."""
    seed = draw_seed(plan.generator) if not plan.is_threaded else 0
    return {"seed": seed, "done": 0, "last": None, "random": snapshot(), "sampler": sampler_state(plan.sampler)}


def _replayed(plan: Plan, position: dict[str, Any]) -> Iterator[Any]:
    """Run the sampler again from the start of a saved pass, and return the keys that were still to come."""
    present, done = sampler_state(plan.sampler), position["done"]
    load_sampler_state(plan.sampler, position["sampler"])
    with Aside(position["random"]):
        keys = keys_of(plan.sampler, plan.sampler_draws_late)
    if done and [_fingerprint(key) for key in itertools.islice(keys, done - 1, done)] != [position["last"]]:
        raise OperationError(
            f"the sampler does not repeat the saved pass: its batch {done} has other indices. Use the same batch size, "
            "and give a sampler that keeps state of its own state_dict() and load_state_dict()"
        )
    if not plan.sampler_draws_late:  # The training step may have drawn from its generator since.
        load_sampler_state(plan.sampler, present)
    return keys


def _fingerprint(key: Any) -> list[int] | None:
    try:
        return list(map(operator.index, key if isinstance(key, list) else [key]))
    except TypeError:
        return None


def _extent(plan: Plan) -> str:
    """Describe what a position means nothing without."""
    if isinstance(plan.fetch, Stream):
        return f"{max(plan.workers, 1)} streams with the batch size {plan.fetch.batch_size}"
    return f"{len(plan.fetch.dataset)} samples" if isinstance(plan.fetch.dataset, Sized) else "samples by key"
