"""Keeps object code on disk between runs.

An entry starts with a digest of its key and its code, since one flipped bit in an object can load and give wrong
numbers. Any failure here is a miss: a damaged or read-only cache costs time and nothing else.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import tempfile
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
    """Return the code stored under `key`, if it is there and whole."""
    try:
        entry = (directory() / f"{key}.o").read_bytes()
    except (OSError, RuntimeError):  # RuntimeError: the user has no home directory.
        return None
    code = entry[_DIGEST_BYTES:]
    return code if entry[:_DIGEST_BYTES] == _digest(key, code) else None


def write(key: str, code: bytes) -> None:
    """Store `code` under `key` if possible. Readers see all of it or none."""
    with contextlib.suppress(OSError, RuntimeError):
        folder = directory()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(dir=folder, suffix=".part")
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(_digest(key, code) + code)
            os.replace(draft, folder / f"{key}.o")
        except BaseException:
            os.unlink(draft)
            raise


def _digest(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()
