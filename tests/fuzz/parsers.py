"""Each parser of untrusted bytes: how to call it, valid inputs to start from, and what a clean refusal is.

`python -m scripts.fuzz_formats` mutates the seeds. A parser inside a container also has a row that builds the container
around the input, so that mutations are not spent on checksums and lengths.
"""

import argparse
import atexit
import collections
import datetime
import functools
import gzip
import io
import json
import pathlib
import pickle
import shutil
import struct
import tempfile
import zipfile
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import tenon
from tenon import mx
from tenon.cli.contents import leaves
from tenon.formats import cifar, kinds, mnist, recordio, tables
from tenon.formats.source import FileError


class Parser(NamedTuple):
    parse: Callable[[bytes], object]
    seeds: Callable[[], list[bytes]]
    refusal: type[Exception] = FileError


@functools.cache
def folder():
    atexit.register(shutil.rmtree, path := tempfile.mkdtemp())
    return pathlib.Path(path)


def on_disk(content, name="input"):
    (path := folder() / name).unlink(missing_ok=True)  # The old one may still be mapped.
    path.write_bytes(content)
    return path


def values():
    base = tenon.arange(6.0).reshape(2, 3)
    flat = {"w": base, "tied": base.detach(), "turned": base.t(), "on": base > 1, "n": tenon.tensor(3)}
    plain = [None, 2**70, -0.5, float("inf"), "é", b"\xff", 1j, {1}, (2,), tenon.Size([1]), tenon.half, base.device]
    others = [np.eye(2), np.array(["a"]), range(2), pathlib.Path("a"), datetime.datetime.fromtimestamp(0, datetime.UTC)]
    nested = {"model": collections.OrderedDict(flat), 3: plain, "args": argparse.Namespace(a=collections.Counter("a"))}
    rare = [tenon.nn.Parameter(base), base.to(tenon.uint16), tenon.ones(0, 2)]
    rare.append(tenon.quantize_per_tensor(base, 0.5, 1, tenon.qint8))
    return [base, flat, nested, others, rare]


def saved(value, format):
    tenon.save(value, file := io.BytesIO(), format=format)
    return file.getvalue()


def files(format):
    return lambda: [saved(value, format) for value in values()]


def zipped(members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def unzipped(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def archives(format):
    return lambda: [*(plain := files(format)()), zipped(unzipped(plain[1]), zipfile.ZIP_DEFLATED)]


def pickles(format):
    return [unzipped(content)["archive/data.pkl"] for content in files(format)()]


def load(content):
    """Load, by turns from memory and from a mapping, then read both ends of each tensor."""
    value = tenon.load(on_disk(content), mmap=True) if len(content) % 4 == 0 else tenon.load(io.BytesIO(content))
    for _, (_, leaf) in zip(range(1000), leaves(value), strict=False):
        if kinds.is_dense(leaf) and leaf.device.type == "cpu" and leaf.numel():
            array = leaf.detach().numpy()
            assert array.flags.aligned
            array[(0,) * array.ndim], array[(-1,) * array.ndim]


def load_member(name, others):
    storages = {f"a/{place}/{key}": bytes(range(48)) for key in range(4) for place in ("data", "tensors")}
    return lambda content: load(zipped({f"a/{name}": content, **storages, **others}))


def python_pickles():
    value = [
        np.float32(1),
        np.eye(2, dtype="f2"),
        collections.defaultdict(list),
        collections.deque([1]),
        frozenset([1]),
    ]
    return [pickle.dumps([*value, bytearray(b"a"), *values()[3]], protocol) for protocol in (2, 4, 5)]


def header_of(content):
    return content[8 : 8 + int.from_bytes(content[:8], "little")]


def load_notes(content):
    entries = {
        name: {"dtype": "U8", "shape": [2, 3], "data_offsets": [at, at + 6]} for name, at in (("w", 0), ("x", 6))
    }
    note = "tenon.ties" if content.startswith(b"{") else "tenon.outline"
    header = json.dumps({"__metadata__": {note: content.decode("latin1")}, **entries}).encode()
    load(struct.pack("<Q", len(header)) + header + bytes(12))


def notes():
    kept = [{"w": tenon.ones(1), "x": value} for value in (values()[2][3], values()[2]["args"], values()[3][1:])]
    outlines = [json.loads(header_of(saved(value, "safetensors")))["__metadata__"]["tenon.outline"] for value in kept]
    return [text.encode() for text in (*outlines, '{"x": ["w", 0, [3, 1]]}', '{"x": ["w", 0, [1, 2]]}')]


@functools.cache
def indexes():
    paths = [folder() / f"m{number}.index.json" for number in range(3)]
    for value, path in zip(values(), paths, strict=False):
        tenon.save(value, path, max_shard_size=48)
    return [path.read_bytes() for path in paths]


def load_index(content):
    indexes()
    tenon.load(on_disk(content))


def npy_files():
    seeds = []
    for array in (np.eye(2, 3).T, np.arange(3, dtype=">i2"), np.array(["ab"]), np.array(True)):
        np.save(file := io.BytesIO(), array)
        seeds.append(file.getvalue())
    return seeds


def params_files():
    tail = struct.pack("<3i2f", 1, 0, 0, 1.5, 2.5)
    old = [struct.pack("<2I", 1, 2), struct.pack("<2Iq", 0xF993FAC8, 1, 2), struct.pack("<3Iq", 0xF993FACA, 0, 1, 2)]
    return [*files("mxnet")(), *(struct.pack("<3Q", 0x112, 0, 1) + head + tail + bytes(8) for head in old)]


def old_model():
    tensor = {
        "dims": ["2", "3"],
        "strides": ["3", "1"],
        "offset": "0",
        "dataType": "FLOAT",
        "data": {"key": "tensors/0"},
    }
    inner = {"name": "fc", "parameters": [{"name": "weight", "tensorId": "0"}]}
    return [json.dumps({"mainModule": {"submodules": [inner]}, "tensors": [tensor]}).encode()]


def read_records(content):
    file = recordio.RecordFile(on_disk(content))
    for offset in file.offsets():
        recordio.unpack(file.read(offset)[0])


def records():
    payloads = [recordio.pack((0, 1.0, 2, 3), b"abc"), recordio.pack((0, [1, 2], 2, 3), b"\x0a\x23\xd7\xce" * 2)]
    return [b"".join(map(recordio.encode, payloads))]


def idx_files():
    content = b"\0\0\x08\x03" + struct.pack(">3I", 1, 2, 2) + bytes(4)
    return [content, gzip.compress(content)]


def read_idx(content):
    mnist.read_pair(on_disk(content), on_disk(b"\0\0\x08\x01\0\0\0\x01\x07", "labels"))


def cifar_batches():
    return [pickle.dumps({"data": np.zeros((1, 3072), np.uint8), "labels": [3]}, protocol) for protocol in (2, 5)]


def symbols():
    x = mx.sym.Convolution(mx.sym.var("data", shape=(1, 2, 4, 4), lr_mult=2), kernel=(3, 3), num_filter=2)
    nets = [mx.sym.BatchNorm(x), mx.sym.concat(*mx.sym.split(x, 2)), mx.sym.argmax(x.reshape((0, -1)) * 2, axis=-1)]
    texts = [json.dumps(json.loads(net.tojson()), separators=(",", ":")) for net in nets]
    return [text.encode() for text in (*texts, texts[0].replace('"attrs"', '"param"'))]


def updater():
    return mx.optimizer.get_updater(mx.optimizer.Adam(lr_scheduler=mx.lr_scheduler.FactorScheduler(2)))


def optimizer_states():
    (update := updater())(0, mx.nd.ones(2), mx.nd.ones(2))
    return [update.get_states(), update.get_states(dump_optimizer=True)]


PARSERS = {
    "safetensors": Parser(load, files("safetensors")),
    "notes": Parser(load_notes, notes),
    "shards": Parser(load_index, indexes),
    "torch-zip": Parser(load, archives("torch")),
    "torch-pickle": Parser(load_member("data.pkl", {}), lambda: pickles("torch") + python_pickles()),
    "torch-legacy": Parser(load, files("torch-legacy")),
    "libtorch": Parser(load_member("data.pkl", {"a/constants.pkl": b""}), lambda: pickles("libtorch")),
    "libtorch-json": Parser(load_member("model.json", {"a/version": b"1"}), old_model),
    "npy": Parser(load, npy_files),
    "npz": Parser(load, archives("npz")),
    "params": Parser(load, params_files),
    "recordio": Parser(read_records, records, tenon.TenonError),
    "record-index": Parser(
        lambda content: tables.read_index(on_disk(content)), lambda: [b"0\t0\n1\t8\n"], tenon.TenonError
    ),
    "idx": Parser(read_idx, idx_files, tenon.TenonError),
    "cifar": Parser(lambda content: cifar.read_pickled(content, "it", "labels"), cifar_batches, tenon.TenonError),
    "symbol": Parser(lambda content: mx.sym.load(on_disk(content)), symbols, mx.MXNetError),
    "optimizer-states": Parser(lambda content: updater().set_states(content), optimizer_states, mx.MXNetError),
}


def attempt(name, content):
    """Parse `content`. Anything but a result or a clean refusal is raised."""
    try:
        PARSERS[name].parse(content)
    except PARSERS[name].refusal as error:
        assert not isinstance(error, FileError) or str(error).isprintable(), "a refusal is one line of plain text"
