"""Tells which vocabulary a model is in, and so which `Subject` presents it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from tenon.core.errors import ArgumentTypeError
from tenon.graph.compiled import Compiled
from tenon.nn.module import Module
from tenon.tracing.subjects import Subject


def subject_of(model: Any, args: Any, kwargs: Mapping[str, Any] | None = None) -> Subject:
    """Return the subject for a model of any kind. `args` is a tuple of arguments, or one that is no tuple."""
    args = args if isinstance(args, tuple) else (args,)
    while isinstance(model, Compiled):
        model = model.__wrapped__
    if is_mxnets(model):
        from tenon.mx import subjects

        return subjects.subject_of(model, args, kwargs or {})
    if isinstance(model, type) or not callable(model):
        raise ArgumentTypeError(f"model must be a function, a module or an MXNet model, but got {model!r:.80}")
    subject = Subject(model, args, kwargs or {})
    if any(getattr(layer, "has_uninitialized_params", bool)() for layer in subject.layers().values()):
        model(*subject.args, **subject.kwargs)  # A lazy layer makes its weights on its first real call.
    return subject


def is_mxnets(model: Any) -> bool:
    """Return whether `model` is a symbol, a module, a block or a checkpoint of MXNet's, or the path of one."""
    kinds = type(model[0] if isinstance(model, tuple | list) and model else model).__mro__
    is_own = any(kind.__module__.startswith("tenon.mx.") for kind in kinds)
    return isinstance(model, str | os.PathLike) or (is_own and not isinstance(model, Module))
