"""`load` and `save`, against files that are put together and taken apart here from the format's definition."""

import errno
import gzip
import io
import json
import os
import pickle
import stat
import threading
import zipfile

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tenon
from tenon import nn

CODES = {
    **{"BOOL": np.bool_, "I8": np.int8, "I16": np.int16, "I32": np.int32, "I64": np.int64},
    **{"U8": np.uint8, "U16": np.uint16, "U32": np.uint32, "U64": np.uint64, "C64": np.complex64},
    **{"F16": np.float16, "BF16": ml_dtypes.bfloat16, "F32": np.float32, "F64": np.float64},
}
SHAPES = [(2, 3), (), (0, 3)]


def file_of(code, shape, data, offsets=None):
    header = json.dumps({"x": {"dtype": code, "shape": shape, "data_offsets": offsets or [0, len(data)]}}).encode()
    return len(header).to_bytes(8, "little") + header + data


def entries_of(content):
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    header.pop("__metadata__")
    data = content[start:]
    return {name: (it["dtype"], tuple(it["shape"]), data[slice(*it["data_offsets"])]) for name, it in header.items()}


def sample(code, shape):
    return np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(CODES[code])


def saved(tensors):
    file = io.BytesIO()
    tenon.save(tensors, file)
    return file.getvalue()


GOOD = file_of("F32", [2, 3], sample("F32", (2, 3)).tobytes())


@pytest.fixture
def path(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(GOOD)
    return tmp_path / "model.safetensors"


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("code", CODES)
class TestEveryDtype:
    def test_loads_into_writable_memory(self, code, shape):
        array = sample(code, shape)
        loaded = tenon.load(io.BytesIO(file_of(code, shape, array.tobytes())))["x"].numpy()
        np.testing.assert_array_equal(loaded, array, strict=True)
        assert loaded.flags.writeable
        assert loaded.flags.aligned

    def test_saves(self, code, shape):
        array = sample(code, shape)
        assert entries_of(saved({"x": tenon.from_numpy(array)})) == {"x": (code, shape, array.tobytes())}


def test_strided_and_tied_tensors_are_stored_in_full_and_tied_again():
    array = sample("F32", (2, 3))
    x = tenon.from_numpy(array)
    views = {"same": x, "tied": x, "turned": x.t(), "gaps": x[:, ::2], "spread": x[0].expand(2, 3)}
    views["backwards"] = tenon.from_numpy(array[::-1])
    loaded = tenon.load(io.BytesIO(saved(views)))
    assert {name: tensor.tolist() for name, tensor in loaded.items()} == {name: views[name].tolist() for name in views}
    assert entries_of(saved(views))["turned"] == ("F32", (3, 2), array.T.tobytes())
    loaded["same"].zero_()
    assert [name for name in views if not loaded[name].any()] == ["same", "tied", "turned", "gaps"]


def test_a_tie_that_another_program_has_broken_is_not_made():
    x = tenon.tensor([[1.0, 2.0], [3.0, 4.0]])
    for other in (x, x.t()):
        loaded = tenon.load(io.BytesIO(saved({"a": x, "b": other})[:-4] + np.float32(9).tobytes()))
        assert (loaded["a"][1, 1], loaded["b"][1, 1]) == (4, 9)


def test_a_module_survives_the_trip(path):
    first, second = (nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4)) for _ in range(2))
    x = tenon.randn(5, 3)
    first(x)
    tenon.save(first.state_dict(), str(path))
    second.load_state_dict(tenon.load(str(path)))
    assert tenon.equal(first.eval()(x), second.eval()(x))


def test_parameters_load_as_plain_tensors():
    assert not tenon.load(io.BytesIO(saved({"w": nn.Parameter(tenon.ones(2))})))["w"].requires_grad


def test_loaded_tensors_and_their_file_are_independent(path):
    first, second = tenon.load(path)["x"], tenon.load(path)["x"]
    first.add_(1)
    assert path.read_bytes() == GOOD
    path.write_bytes(b"")
    assert second.tolist() == [[0, 1, 2], [3, 4, 5]]


def test_any_nonzero_byte_is_a_plain_true():
    assert tenon.load(io.BytesIO(file_of("BOOL", [2], b"\x00\x07")))["x"].numpy().tobytes() == b"\x00\x01"


@pytest.mark.parametrize("location", ["cpu", tenon.device("cpu"), {"cuda:0": "cpu"}])
def test_map_location_may_name_the_cpu(path, location):
    assert tenon.load(path, location, weights_only=True)["x"].shape == (2, 3)


@pytest.mark.parametrize(
    ("location", "error"),
    [("cuda", RuntimeError), ({"cpu": "mps"}, RuntimeError), (lambda storage, place: "cuda", TypeError)],
)
def test_any_other_map_location_is_refused(path, location, error):
    with pytest.raises(error, match=r"^load: "):
        tenon.load(path, map_location=location)


def zipped(member):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(member, b"")
    return file.getvalue()


BAD_FILES = [
    ("is empty", b""),
    ("is truncated or not a file of tensors", GOOD[:5]),
    ("is truncated: it has 20 bytes", GOOD[:20]),
    (f"is truncated: it has {len(GOOD) - 1} bytes but needs {len(GOOD)}", GOOD[:-1]),
    ("is a damaged safetensors file", GOOD + b"\0"),
    ("is a damaged safetensors file", GOOD.replace(b"[2, 3]", b"[2, 4]")),
    ("is a damaged safetensors file", GOOD.replace(b'"shape"', b"\xff" * 7)),
    ("is a damaged safetensors file", file_of("U8", [2], b"ab", offsets=[2, 0])),
    ("is a Git LFS pointer", b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"),
    ("is truncated", pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2)),
    ("is a plain pickle", pickle.dumps({"w": [1.0]})),
    ("is a zip archive of other files", zipped("notes.txt")),
    ("is compressed with gzip", gzip.compress(GOOD)),
    ("is HTML", b"<!DOCTYPE html><title>Not found</title>"),
    ("is JSON with no weight_map", b'{"model":{"layers": 3}}'),
    ("is an MXNet symbol", b'{"nodes": [], "heads": []}'),
    ("is not a file of tensors", b"name,value\nalpha,1\n"),
    ("has the dtype F8_E4M3", file_of("F8_E4M3", [2], b"ab")),
    ("has the shape", file_of("U8", [0, 2**63], b"")),
]


@pytest.mark.parametrize(("message", "content"), BAD_FILES, ids=[message for message, _ in BAD_FILES])
def test_a_bad_file_is_named_as_such_in_one_line(path, message, content):
    path.write_bytes(content)
    with pytest.raises(RuntimeError, match=rf"^load: .*model.safetensors {message}.*$"):
        tenon.load(path)


@given(st.integers(0, len(GOOD) - 1), st.integers(0, 255))
def test_a_changed_byte_loads_or_is_refused(position, value):
    try:
        (tensor,) = tenon.load(io.BytesIO(GOOD[:position] + bytes([value]) + GOOD[position + 1 :])).values()
    except RuntimeError as error:
        assert str(error).startswith("load: ")
    else:
        assert tensor.shape == (2, 3)


@pytest.mark.parametrize("f", [3, None, io.StringIO()])
def test_only_paths_and_binary_files_will_do(f):
    with pytest.raises(TypeError, match="load: f must be a path or a binary file"):
        tenon.load(f)
    with pytest.raises(TypeError, match="save: f must be a path or a binary file"):
        tenon.save({}, f)


@pytest.mark.parametrize(
    ("content", "error", "message"),
    [
        ({"run": [tenon.nn.ReLU()]}, TypeError, r"obj\[.run.\]\[0\] is ReLU"),
        ({"__metadata__": tenon.ones(2)}, ValueError, "reserved"),
        ({"z": tenon.ones(2, dtype=tenon.complex128)}, RuntimeError, "'z' is tenon.complex128"),
    ],
)
def test_what_the_format_cannot_hold_is_refused_and_the_old_file_stays(path, content, error, message):
    with pytest.raises(error, match=f"^save: .*{message}"):
        tenon.save(content, path)
    assert path.read_bytes() == GOOD


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(path, monkeypatch, failure):
    def fail(descriptor):
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        tenon.save({"y": tenon.ones(2)}, path)
    assert path.read_bytes() == GOOD
    assert list(path.parent.iterdir()) == [path]


def test_a_missing_folder_is_reported_by_the_name_given(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere.model\.safetensors"):
        tenon.save({}, tmp_path / "nowhere" / "model.safetensors")


def test_permissions_are_those_of_a_plain_write(path):
    new = path.with_name("new.safetensors")
    tenon.save({}, new)
    assert new.stat().st_mode == path.stat().st_mode
    path.chmod(0o640)
    tenon.save({}, path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


def test_a_link_is_written_through(path):
    link = path.with_name("latest.safetensors")
    link.symlink_to(path)
    tenon.save({"y": tenon.ones(2)}, link)
    assert link.is_symlink()
    assert list(tenon.load(path)) == ["y"]


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=tenon.save, args=({"y": tenon.ones(2)}, pipe), daemon=True)
    writer.start()
    assert list(tenon.load(pipe)) == ["y"]
    writer.join()
    assert pipe.is_fifo()
