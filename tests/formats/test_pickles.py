"""No pickle runs code, reads outside its storages or exhausts the machine. The files are built here, by hand."""

import argparse
import collections
import fractions
import io
import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

import tenon

REAL = Path(os.environ.get("TENON_SHARED", "shared"), "realfiles")


def load(program, **options):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("run/data.pkl", program)
        archive.writestr("run/data/0", np.arange(6, dtype="<f4").tobytes())
    return tenon.load(io.BytesIO(file.getvalue()), **options)


def plain(value):
    """Return the instructions that make a value of numbers, strings and tuples."""
    pickler = pickle.Pickler(file := io.BytesIO(), 2)
    pickler.fast = True
    pickler.dump(value)
    return file.getvalue()[2:-1]


def tensor(offset, shape, strides, count=6, key="0"):
    storage = b"(" + plain("storage") + b"ctorch\nFloatStorage\n" + b"".join(map(plain, (key, "cuda:0", count))) + b"tQ"
    return (
        b"ctorch._utils\n_rebuild_tensor_v2\n(" + storage + b"".join(map(plain, (offset, shape, strides))) + b"\x89}tR."
    )


def test_a_view_of_a_storage():
    assert load(tensor(1, (2, 2), (1, 3))).tolist() == [[1, 4], [2, 5]]


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_what_ordinary_checkpoints_hold_is_admitted(protocol):
    value = [
        np.float32(2),
        np.arange(6).reshape(2, 3).T,
        np.array(["a"]),
        np.dtype("f2"),
        argparse.Namespace(p=Path("a")),
    ]
    value += [collections.OrderedDict(a={1}), collections.defaultdict(list, a=[b""]), collections.Counter("aa"), 2**70]
    assert repr(load(pickle.dumps(value, protocol))) == repr(value)


def test_strings_of_python_2_take_an_encoding():
    found = [load(b"U\x02\xc3\xa9.", encoding=encoding) for encoding in ("utf-8", "latin1", "bytes")]
    assert found == ["é", "Ã©", b"\xc3\xa9"]


class Marker:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("protocol", [2, 4])
def test_anything_else_is_named_and_never_run(tmp_path, protocol):
    with pytest.raises(pickle.UnpicklingError, match=r"needs fractions\.Fraction, which is not on the allow-list"):
        load(pickle.dumps([fractions.Fraction(1, 2)], protocol), weights_only=False)
    for read in (load, lambda program: tenon.load(io.BytesIO(program))):
        with pytest.raises(RuntimeError, match=r"needs \w+\.mkdir"):
            read(pickle.dumps(Marker(tmp_path / "ran"), protocol))
    assert os.listdir(tmp_path) == []


DOUBLED = b"q\x00h\x00\x86" * 60
BAD = {
    "a negative width": (b"\x8b\xff\xff\xff\xff", "is truncated"),
    "past the end": (tensor(1, (6,), (1,)), "reaches outside its 6 stored elements"),
    "a wide stride": (tensor(0, (2,), (2**62,)), "reaches outside"),
    "a negative stride": (tensor(5, (2,), (-1,)), "impossible strides"),
    "a negative offset": (tensor(-1, (2,), (1,)), "impossible offset"),
    "a negative size": (tensor(0, (-2,), (1,)), "a shape is not"),
    "a vast expansion": (tensor(0, (2**40, 2**40), (0, 0)), "too large"),
    "a short storage": (tensor(0, (2,), (1,), count=7), "has 24 bytes but needs 28"),
    "no storage": (tensor(0, (2,), (1,), key="1"), "lacks the member"),
    "an unknown dtype": (b"ctorch\nfloat8_e5m2\n.", "has the dtype torch.float8_e5m2"),
    "state for a class": (b"cargparse\nNamespace\n}b.", "sets the state of"),
    "a class as a value": (b"cargparse\nNamespace\n.", "holds argparse.Namespace as a value"),
    "an array of objects": (pickle.dumps(np.array([None]), 2), "only numbers and strings"),
    "deep nesting": (b"N" + b"\x85" * 5000 + b".", "nested more than 100 deep"),
    "a cycle": (b"]q\x00h\x00a.", "contains itself"),
    "a deep key": (b"}N" + b"\x85" * 5000 + b"Ns.", "a key has more than"),
    "an exponential key": (b"}N" + DOUBLED + b"Ns.", "a key has more than"),
    "an exponential value": (b"N" + DOUBLED + b".", "holds more than 50000000 values"),
    "a vast bytearray": (b"cbuiltins\nbytearray\n" + plain((2**40,)) + b"R.", "cannot take"),
    "a long name": (b"c" + b"a" * 2000, "a name is too long"),
    "a vast string": (b"\x8d" + (2**60).to_bytes(8, "little"), "is truncated"),
    "endless copies": (
        b"c_codecs\nencode\nq\x00" + plain(("x" * 9999,)) + b"q\x01" + b"h\x00h\x01R" * 999 + b".",
        "over",
    ),
}


@pytest.mark.parametrize("name", BAD)
def test_a_hostile_pickle_is_refused_in_one_line(name):
    program, message = BAD[name]
    with pytest.raises(RuntimeError, match=f"^load: the file .*{message}.*$"):
        load(program)


@pytest.mark.parametrize("path", sorted(REAL.glob("torch/*")), ids=lambda path: path.name)
def test_real_files_are_the_same_read_or_mapped(path):
    first, second = io.BytesIO(), io.BytesIO()
    tenon.save(tenon.load(path), first)
    tenon.save(tenon.load(path, mmap=True), second)
    assert first.getvalue() == second.getvalue()
