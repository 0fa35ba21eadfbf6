"""The whole promotion table: a row for each dtype, against every dtype of tensor, of 0-dim tensor and of number."""

from tests.ops.cases import Case

DTYPES = "bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"
# PyTorch has a complex dtype of two float16, and Tenon goes straight to complex64.
NEAREST = {"complex32": "complex64"}


def promoted(library, dtype, shape, other_shape):
    def name(other):
        try:
            result = library.result_type(library.ones(shape, dtype=getattr(library, dtype)), other)
        except RuntimeError:
            return "-"
        found = str(result).rpartition(".")[2]
        return NEAREST.get(found, found)

    if other_shape is None:
        return " ".join(map(name, (True, 1, 1.0, 1j)))
    return " ".join(name(library.ones(other_shape, dtype=getattr(library, other))) for other in DTYPES.split())


PAIRS = {
    "with tensors": ((1,), (1,)),
    "with 0-dim tensors": ((1,), ()),
    "with numbers": ((1,), None),
    "0-dim with 0-dim tensors": ((), ()),
    "0-dim with numbers": ((), None),
}

CASES = [
    Case("result_type", f"{dtype} {note}", dtype, *shapes).through(promoted)
    for dtype in DTYPES.split()
    for note, shapes in PAIRS.items()
]
