"""Keeps object code on disk between runs.

An entry starts with a digest of its key and its code, since one flipped bit in an object can load and give wrong
numbers. Any failure here is a miss: a damaged or read-only cache costs time and nothing else.

A digest does not stop forgery, and entries are run. So a folder or an entry that another user could write is not used.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import re
import stat
import tempfile
import warnings
from pathlib import Path

_DIGEST_BYTES = hashlib.sha256().digest_size


def directory() -> Path:
    """Return `TENON_CACHE_DIR`, or else `tenon` in the user's cache directory."""
    if chosen := os.environ.get("TENON_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tenon"


def entries() -> dict[Path, int]:
    """Return the size of each of the cache's own files, abandoned drafts included. The folder may hold others."""
    sizes = {}
    for path in directory().glob("*"):
        if re.fullmatch(r"[0-9a-f]{40}\.o|tmp\w{8}\.part", path.name):
            with contextlib.suppress(FileNotFoundError):  # Another process may have renamed it.
                sizes[path] = path.stat().st_size
    return sizes


def read(key: str) -> bytes | None:
    """Return the code stored under `key`, if it is there, whole and this user's."""
    try:
        if not _is_private(directory().stat()):
            return None
        with open(directory() / f"{key}.o", "rb", opener=_open_at_once) as file:
            status = os.fstat(file.fileno())
            entry = file.read() if stat.S_ISREG(status.st_mode) and _is_private(status) else b""
    except (OSError, RuntimeError):  # RuntimeError: the user has no home directory.
        return None
    code = entry[_DIGEST_BYTES:]
    return code if entry[:_DIGEST_BYTES] == _digest(key, code) else None


def write(key: str, code: bytes) -> None:
    """Store `code` under `key` if possible. Readers see all of it or none."""
    with contextlib.suppress(OSError, RuntimeError):
        folder = directory()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not _is_private(folder.stat()):
            _warn_of(folder)
            return
        descriptor, draft = tempfile.mkstemp(dir=folder, suffix=".part")
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(_digest(key, code) + code)
            os.replace(draft, folder / f"{key}.o")
        except BaseException:
            Path(draft).unlink(missing_ok=True)
            raise


def _is_private(status: os.stat_result) -> bool:
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _open_at_once(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK)  # A pipe would wait for a writer.


@functools.cache
def _warn_of(folder: Path) -> None:
    message = (
        f"Tenon keeps no machine code in {folder}, because another user owns it or may write to it; "
        "run chmod go-w on it, or set TENON_CACHE_DIR to a folder of your own"
    )
    warnings.warn(message, RuntimeWarning, stacklevel=1)


def _digest(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()
