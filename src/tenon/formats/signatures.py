"""Tells from a file's first bytes what it is, so that a refusal can name it."""

from __future__ import annotations

HEAD_SIZE = 512
"""How many bytes are enough to tell."""

_UNKNOWN = "in another format"
_KINDS = {
    b"version https://git-lfs": "a Git LFS pointer; fetch the content with `git lfs pull`",
    b"PK\x03\x04": "a zip archive",
    b"\x93NUMPY": "a NumPy .npy file",
    b"\x1f\x8b": "compressed with gzip; decompress it first",
    b"BZh": "compressed with bzip2; decompress it first",
    b"\xfd7zXZ": "compressed with xz; decompress it first",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard; decompress it first",
    b"\x89HDF": "an HDF5 file",
    b"GGUF": "a GGUF model",
    b"\x0a\x23\xd7\xce": "a RecordIO file, which mx.recordio reads",
    b"\x89PNG": "a PNG image",
    b"\xff\xd8\xff": "a JPEG image",
    b"{": "JSON, perhaps the symbol",
    b"<": "HTML or XML, perhaps from a failed download",
}


def identify(head: bytes) -> str:
    """Return the words that finish "it is", for a file that begins with `head`."""
    if head[257:262] == b"ustar":
        return "a tar archive; unpack it first"
    kinds = (what for start, what in _KINDS.items() if head.startswith(start))
    return next(kinds, _UNKNOWN) if head else "empty"


def describe_foreign(head: bytes) -> str:
    """Return the rest of a sentence that starts with the name of a file that holds no tensors."""
    if head and len(head) < 16:
        return f"is truncated or not a file of tensors: it has only {len(head)} bytes"
    if (kind := identify(head)) != _UNKNOWN:
        return f"is {kind}" + "; tenon.load reads files of tensors" * (bool(head) and ";" not in kind)
    return "is not a file of tensors: it is in none of the formats of safetensors, PyTorch, libtorch, NumPy and MXNet"
