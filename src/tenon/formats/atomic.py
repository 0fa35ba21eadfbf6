"""Writes a file so that a reader, or a crash, finds the whole of the old content or the whole of the new."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from typing import IO


def replace_file(path: str | os.PathLike[str], content: bytes) -> None:
    """Make `content` the content of `path`."""
    with replacing(path) as file:
        file.write(content)


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Give a draft that takes the place of `path` if the block ends well. Its `name` is where it can be read back.

    Permissions and symbolic links end up as a plain write would leave them.
    """
    if os.path.exists(path) and not os.path.isfile(path):  # A pipe or a device must not be renamed over.
        with open(path, "wb") as file:
            yield file
        return

    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".tenon-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:  # `tempfile` would make it private, whatever the umask.
            _inherit_permissions(draft, target)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None  # The caller knows nothing of the draft.
    finally:
        with contextlib.suppress(OSError):
            os.remove(draft)


def _inherit_permissions(draft: str, target: str) -> None:
    if os.path.exists(target):
        if not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        os.chmod(draft, stat.S_IMODE(os.stat(target).st_mode))
