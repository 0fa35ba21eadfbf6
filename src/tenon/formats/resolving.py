"""Looks up a name that a file holds on the allow-list."""

from __future__ import annotations

import pickle
import re
from typing import Any

from tenon.formats import allowed_python, allowed_torch  # noqa: F401  (They fill the list.)
from tenon.formats.allowed import ALLOWED
from tenon.formats.source import FileError, Source, one_line

_RENAMED = {"__builtin__.": "builtins.", "numpy.core.": "numpy._core.", "torch.cuda.": "torch."}
_RENAMED["pathlib._local."] = "pathlib."


class ForbiddenError(FileError, pickle.UnpicklingError):
    """A file needs something that is not on the allow-list."""


def find(source: Source, name: str) -> Any:
    """Return what stands for the dotted `name`, or refuse `source` for needing it."""
    known = next((new + name[len(old) :] for old, new in _RENAMED.items() if name.startswith(old)), name)
    if known in ALLOWED:
        return ALLOWED[known]
    if re.fullmatch(r"torch\.((b?float|complex|u?int|bits|qu?int)\d\w*|(Q|Float\d|ComplexHalf)\w*Storage)", known):
        raise source.error(f"has the dtype {one_line(name)}, which Tenon lacks")
    raise ForbiddenError(
        f"{source.name} needs {one_line(known)}, which is not on the allow-list, since loading it could run code; "
        "save only tensors and plain values, such as a state_dict()"
    )
