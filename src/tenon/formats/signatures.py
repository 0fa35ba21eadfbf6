"""Tells from a file's first bytes what it is, so that a refusal can name it."""

from __future__ import annotations

HEAD_SIZE = 512
"""How many bytes are enough to tell."""

_CONVERT = "Tenon reads safetensors, so load it in PyTorch and write it with safetensors.torch.save_file"
_LEGACY_TORCH_MAGIC = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")
_ZIP = b"PK\x03\x04"

_PREFIXES = {
    b"version https://git-lfs": "is a Git LFS pointer, not the weights themselves; fetch them with `git lfs pull`",
    b"\x93NUMPY": "is a NumPy .npy file, not safetensors; read it with numpy.load and tenon.from_numpy",
    _ZIP: "is a zip archive, not a safetensors file",
    b"\x1f\x8b": "is compressed with gzip; decompress it first",
    b"<": "is HTML or XML, perhaps from a failed download, and not a safetensors file",
}

_KINDS = {
    b"version https://git-lfs": "a Git LFS pointer; fetch the content with `git lfs pull`",
    _ZIP: "a zip archive",
    b"\x93NUMPY": "a NumPy .npy file",
    b"\x1f\x8b": "compressed with gzip",
    b"\x89PNG": "a PNG image",
    b"\xff\xd8\xff": "a JPEG image",
    b"{": "JSON, perhaps the symbol",
    b"<": "HTML or XML, perhaps from a failed download",
}


def identify(head: bytes) -> str:
    """Return the words that finish "it is", for a file that begins with `head`."""
    kinds = (what for start, what in _KINDS.items() if head.startswith(start))
    return next(kinds, "in another format") if head else "empty"


def describe_foreign(head: bytes) -> str:
    """Return the rest of a sentence that starts with the name of a file that begins with `head`."""
    if not head:
        return "is empty"
    if (head.startswith(_ZIP) and b"/data.pkl" in head) or _LEGACY_TORCH_MAGIC in head[:32]:
        return f"was written by torch.save; {_CONVERT}"
    if len(head) <= 8:
        return f"is truncated or not a safetensors file: it has only {len(head)} bytes"
    return next((what for prefix, what in _PREFIXES.items() if head.startswith(prefix)), "is not a safetensors file")
