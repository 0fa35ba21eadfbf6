"""What holds in every format: round trips, ties, mapping and refusals. `tests/oracle` asks the real libraries."""

import argparse
import collections
import copy
import gzip
import io
import json
import os
import pickle
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest

import tenon
from tenon import nn
from tenon.core.dtypes import ALL_DTYPES
from tenon.formats import kinds, sink, source

FORMATS = ["safetensors", "torch", "torch-legacy", "libtorch", "npz", "mxnet"]
LACKING = {"safetensors": ["complex128"], "npz": ["bfloat16"], "mxnet": ["complex64", "complex128"]}


def saved(value, format):
    tenon.save(value, file := io.BytesIO(), format=format)
    return file.getvalue()


@pytest.fixture(params=[False, True], ids=["read", "mapped"])
def trip(request, tmp_path):
    def there_and_back(value, format):
        tenon.save(value, tmp_path / "file", format=format)
        return tenon.load(tmp_path / "file", mmap=request.param)

    return there_and_back


@pytest.mark.parametrize("format", FORMATS)
def test_every_dtype_and_layout_survives(trip, format):
    tensors = {}
    for dtype in (each for each in ALL_DTYPES if each._name not in LACKING.get(format, ())):
        x = tenon.from_numpy(np.arange(15).reshape(3, 5).astype(dtype._numpy))
        layouts = [x, x.t(), x[1:, ::2], x[0].expand(2, 5), x[1, 1], x[:0], tenon.from_numpy(x.numpy()[::-1])]
        tensors.update({f"{dtype}/{number}": each for number, each in enumerate(layouts)})
    loaded = trip(tensors, format)
    assert loaded.keys() == tensors.keys()
    for name, tensor in tensors.items():
        np.testing.assert_array_equal(array := loaded[name].numpy(), tensor.numpy(), strict=True)
        assert array.flags.aligned


@pytest.mark.parametrize("format", FORMATS)
def test_a_nested_checkpoint_survives_with_its_ties(trip, format):
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    model[1].weight = model[0].weight
    optimizer = tenon.optim.Adam(model.parameters())
    model(tenon.ones(2)).sum().backward()
    optimizer.step()
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "row": model[0].weight.detach()[1]}
    state["rest"] = argparse.Namespace(out=Path("a"), seen=np.eye(2), names=np.array(["a", "bc"]), span=range(3), no={})
    loaded = trip(state, format)
    assert repr(loaded) == repr(state)
    loaded["model"]["0.weight"].fill_(3)
    assert (loaded["model"]["1.weight"].tolist(), loaded["row"].tolist()) == ([[3, 3], [3, 3]], [3, 3])


@pytest.mark.parametrize("value", [tenon.ones(2), [tenon.ones(2)], {"0": tenon.ones(2)}, {}, [], None], ids=repr)
@pytest.mark.parametrize("format", FORMATS)
def test_a_value_keeps_its_container(format, value):
    assert repr(tenon.load(io.BytesIO(saved(value, format)))) == repr(value)


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.PT", b"PK"), ("a.pth.tar", b"PK"), ("a.npy", b"\x93NUMPY"), ("a.params", b"\x12\x01"), ("a.weights", b"")],
)
def test_the_suffix_chooses_the_format_and_the_content_tells_it(tmp_path, name, start):
    tenon.save(tenon.ones(2), tmp_path / name)
    with open(tmp_path / f"open-{name}", "wb") as file:
        tenon.save(tenon.ones(2), file)
    assert (tmp_path / name).read_bytes().startswith(start)
    assert (tmp_path / f"open-{name}").read_bytes().startswith(start)
    assert tenon.load((tmp_path / name).rename(tmp_path / "other.npz")).tolist() == [1, 1]


def test_aten_saves_libtorchs_archive(tmp_path):
    tenon.aten.save(tenon.ones(2), tmp_path / "x.bin")
    with zipfile.ZipFile(tmp_path / "x.bin") as archive:
        assert b'__parameters__ = ["0"]' in archive.read("archive/code/__torch__.py")
    assert tenon.load(tmp_path / "x.bin").tolist() == [1, 1]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("mmap", [False, True])
def test_numpys_own_files_go_both_ways(tmp_path, save, mmap):
    arrays = {
        "f": np.asfortranarray(np.arange(6.0).reshape(2, 3)),
        "big": np.array([1 + 2j], ">c8"),
        "s": np.array(["é"]),
    }
    save(tmp_path / "a.npz", **arrays)
    loaded = tenon.load(tmp_path / "a.npz", mmap=mmap)
    assert {name: x.tolist() for name, x in loaded.items()} == {name: x.tolist() for name, x in arrays.items()}
    tenon.save({"f": loaded["f"], "tied": loaded["f"]}, tmp_path / "b.npz")
    with np.load(tmp_path / "b.npz") as found:
        assert {name: x.tolist() for name, x in found.items()} == dict.fromkeys(["f", "tied"], arrays["f"].tolist())


def test_notes_too_long_for_a_comment_survive():
    assert tenon.load(io.BytesIO(saved({"log": "x" * 70000}, "npz"))) == {"log": "x" * 70000}


def test_pytorchs_format_keeps_parameters_strides_and_flags():
    x = tenon.arange(6.0).reshape(2, 3)
    state = [nn.Parameter(x), x.t(), tenon.ones(1, requires_grad=True), x[1], tenon.ones(2, device="meta")]
    parameter, turned, leaf, row, absent = tenon.load(io.BytesIO(saved(state, "torch")))
    assert (type(parameter), turned.stride(), leaf.requires_grad) == (nn.Parameter, (1, 3), True)
    assert (row.storage_offset(), row.untyped_storage().data_ptr(), absent.device.type) == (
        3,
        turned.data_ptr(),
        "meta",
    )


def test_a_slice_does_not_bring_its_base():
    assert len(saved(tenon.zeros(1000, 100)[:, 0], "torch")) < 6000


def test_tensors_of_a_gpu_come_to_the_cpu_or_to_meta():
    content = saved({"w": tenon.ones(2)}, "torch-legacy").replace(b"\x03\0\0\0cpu", b"\x06\0\0\0cuda:1")
    assert tenon.load(io.BytesIO(content))["w"].tolist() == [1, 1]
    assert tenon.load(io.BytesIO(content), "meta")["w"].device.type == "meta"


def test_files_are_read_from_where_they_stand_and_through_wrappers(tmp_path):
    file = io.BytesIO(b"skip" + saved(1, "torch-legacy") + saved(tenon.ones(1), "npy") + saved([2], "torch"))
    file.seek(4)
    assert repr([tenon.load(file) for _ in range(3)]) == "[1, tensor([1.]), [2]]"
    with gzip.open(tmp_path / "a.gz", "wb") as file:
        tenon.save(tenon.ones(2), file, format="torch")
    with gzip.open(tmp_path / "a.gz") as file:
        assert tenon.load(file, mmap=True).tolist() == [1, 1]


def test_large_strided_tensors_are_written_in_pieces(monkeypatch):
    monkeypatch.setattr(sink, "_PIECE", 24)
    x = tenon.arange(120.0).reshape(4, 2, 15).permute(1, 2, 0)
    assert tenon.equal(tenon.load(io.BytesIO(saved(x, "npy"))), x)


@pytest.mark.parametrize("format", ["torch", "safetensors", "npz"])
def test_refusing_a_whole_module_says_what_to_save(format):
    model = tenon.nn.Linear(2, 2)
    for value in (model, tenon.compile(model)):
        with pytest.raises(TypeError, match=r"obj is Linear.*save obj\.state_dict\(\) instead.*load_state_dict"):
            saved(value, format)
    with pytest.raises(TypeError, match=r"save obj\['optimizer'\]\.state_dict\(\) instead"):
        saved({"optimizer": tenon.optim.SGD(model.parameters())}, format)


class TestMapping:
    @pytest.fixture(params=FORMATS)
    def path(self, request, tmp_path, monkeypatch):
        monkeypatch.setattr("tenon.formats.reading.MAPPED_FROM", 1 << 20)
        self.format = request.param
        wide = tenon.from_numpy(np.ones(1 << 19))
        tenon.save({"odd": tenon.ones(3, dtype=tenon.uint8), "w": wide}, tmp_path / "file", format=request.param)
        return tmp_path / "file"

    def test_a_large_file_is_not_read(self, path):
        tenon.load(path)
        tracemalloc.start()
        try:
            assert tenon.load(path)["w"].shape == (1 << 19,)
            assert tracemalloc.get_traced_memory()[1] < 1 << 20
        finally:
            tracemalloc.stop()

    def test_writes_stay_out_of_the_file_which_may_be_saved_over(self, path):
        before, first, second = path.read_bytes(), tenon.load(path), tenon.load(path)
        first["w"][0] = 5
        assert path.read_bytes() == before
        tenon.save({"w": first["w"][:2]}, path, format=self.format)
        assert (tenon.load(path)["w"].tolist(), second["w"].numpy().sum()) == ([5, 1], 1 << 19)

    def test_saving_into_the_truncated_file_is_an_error_and_no_crash(self, path):
        state = tenon.load(path)
        with open(path, "wb") as file, pytest.raises(RuntimeError, match="overwritten in place"):
            tenon.save(state, file)

    def test_a_compiled_function_takes_tensors_that_were_never_read(self, path):
        total = tenon.compile(lambda x: x.sum())
        assert [total(tenon.load(path)["w"]).item() for _ in range(12)] == [1 << 19] * 12

    def test_a_copy_is_a_plain_tensor_of_its_own_size(self, path):
        assert len(pickle.dumps(tenon.load(path)["odd"])) < 1000
        assert type(copy.deepcopy(tenon.load(path)["w"])) is tenon.Tensor


class TestShards:
    @pytest.fixture
    def index(self, tmp_path):
        tensors = {name: tenon.full((4,), float(number)) for number, name in enumerate("abc")}
        tenon.save(tensors | {"tied": tensors["a"]}, tmp_path / "model.safetensors.index.json", max_shard_size=32)
        return tmp_path / "model.safetensors.index.json"

    def test_they_load_by_index_or_folder(self, index):
        assert json.loads(index.read_text())["weight_map"]["c"] == "model-00002-of-00002.safetensors"
        for state in map(tenon.load, (index, index.parent)):
            assert ([x[0] for x in state.values()], state["a"].data_ptr()) == ([0, 1, 2, 0], state["tied"].data_ptr())

    def test_a_failed_save_leaves_the_old_set_and_a_good_one_replaces_it(self, index):
        before = {path: path.read_bytes() for path in index.parent.iterdir()}
        with pytest.raises(RuntimeError, match="complex128"):
            tenon.save({"a": tenon.ones(8), "z": tenon.ones(2, dtype=tenon.cdouble)}, index, max_shard_size=32)
        assert {path: path.read_bytes() for path in index.parent.iterdir()} == before
        tenon.save({"a": tenon.ones(8), "b": tenon.ones(8)}, index, max_shard_size="32B")
        assert (list(tenon.load(index)), len(os.listdir(index.parent))) == (["a", "b"], 3)

    @pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
    def test_an_index_may_come_from_windows(self, index, encoding):
        index.write_text("\r\n" + index.read_text(), encoding)
        assert len(tenon.load(index)) == 4

    @pytest.mark.parametrize(
        ("places", "message"),
        [
            ({"a": "../model.safetensors"}, "not a file in its folder"),
            ({"a": "/model.safetensors"}, "not a file in its folder"),
            ({"a": "gone.safetensors"}, "'gone.safetensors', which is missing"),
            ({"z": "model-00001-of-00002.safetensors"}, "puts 'z' in .* which lacks it"),
            ({"a": "model.safetensors.index.json"}, "is JSON"),
            (["a"], "weight_map does not map"),
        ],
    )
    def test_a_bad_index_is_refused(self, index, places, message):
        index.write_text(json.dumps({"weight_map": places}))
        with pytest.raises(RuntimeError, match=message):
            tenon.load(index)


@pytest.mark.parametrize("format", [*FORMATS, "npy"])
def test_a_file_cut_anywhere_is_called_truncated(format):
    content = saved(tenon.ones(2) if format == "npy" else {"w": tenon.ones(2)}, format)
    for size in range(1, len(content)):
        with pytest.raises(RuntimeError, match=r"^load: the file is truncated"):
            tenon.load(io.BytesIO(content[:size]))


def test_decompression_is_limited(monkeypatch):
    np.savez_compressed(file := io.BytesIO(), x=np.zeros(1 << 16))
    assert source.most_inflated(10) == (256 << 20) + 1000
    monkeypatch.setattr("tenon.formats.archives.most_inflated", lambda size: 100 * size)
    with pytest.raises(RuntimeError, match="would decompress to more than the limit"):
        tenon.load(io.BytesIO(file.getvalue()))


def test_a_flipped_bit_in_an_npz_fails_its_checksum():
    content = saved({"w": tenon.full((4,), 7, dtype=tenon.uint8)}, "npz").replace(b"\7\7\7\7", b"\7\7\7\6")
    with pytest.raises(RuntimeError, match="fails its checksum"):
        tenon.load(io.BytesIO(content))


@pytest.mark.parametrize("format", FORMATS)
def test_nesting_is_limited_alike_in_saving_and_loading(format):
    value = 1
    for _ in range(kinds.MAX_DEPTH):
        value = collections.OrderedDict(a=value)
    assert tenon.load(io.BytesIO(saved(value, format))) == value
    with pytest.raises(TypeError, match="nested more than 100 deep"):
        saved([value], format)


@pytest.mark.parametrize(
    ("value", "name", "options", "message"),
    [
        ({"a": tenon.ones(1)}, "a.npy", {}, "holds one dense tensor"),
        ({"a": tenon.ones(1, dtype=tenon.bfloat16)}, "a.npz", {}, "'a' is bfloat16"),
        ({"a": tenon.ones(1, dtype=tenon.cfloat)}, "a.params", {}, "no dtype complex64"),
        ({"\ud800": tenon.ones(1)}, "a.safetensors", {}, "UTF-8 cannot encode"),
        ([nn.ReLU()], "a.pt", {}, r"obj\[0\] is ReLU"),
        (1, "a.pt", {"format": "hdf5"}, "format must be one of"),
        (1, "a.pt", {"pickle_module": json}, "pickle_module must be"),
        (1, "a.pt", {"pickle_protocol": 1}, "pickle_protocol must be"),
        (1, "a.pt", {"max_shard_size": 5}, "needs an index's name"),
        (1, "a.index.json", {"max_shard_size": "big"}, "max_shard_size must be"),
    ],
)
def test_a_refused_save_leaves_no_file(tmp_path, value, name, options, message):
    with pytest.raises(tenon.TenonError, match=f"^save: .*{message}"):
        tenon.save(value, tmp_path / name, **options)
    assert os.listdir(tmp_path) == []


def test_a_tensor_without_values_is_not_saved_as_weights():
    with pytest.raises(RuntimeError, match=r"^save: .*has no values"):
        saved({"a": tenon.ones(1, device="meta")}, "safetensors")
