"""Each real library reads what Tenon wrote, and Tenon reads what it wrote, for every dtype that both have."""

import argparse
import collections
import datetime
import os
import pathlib
import subprocess
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import tenon
from tenon.core.dtypes import ALL_DTYPES

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

DTYPES = [dtype._name for dtype in ALL_DTYPES]
REAL = Path(os.environ.get("TENON_SHARED", "shared"), "realfiles")
OLD = Path(os.environ.get("TENON_OLD_TORCH", "old"))


def samples(library, dtype):
    base = library.arange(24).reshape(2, 3, 4).to(getattr(library, dtype))
    views = {"base": base, "turned": base.permute(2, 0, 1), "part": base[1, :, ::2], "spread": base[0, 0].expand(2, 4)}
    return views | {"scalar": base[1, 1, 1].clone(), "empty": base[:0].clone(), 'a "b"\\|é.\n': base[0].clone()}


def plain(value):
    if isinstance(value, torch.Tensor | tenon.Tensor):
        return str(value.dtype).partition(".")[2], tuple(value.shape), value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def save_module(tensors, path):
    builder = torch._C.ConcreteModuleTypeBuilder(torch.nn.Module)
    builder.set_module_dict()
    for name in tensors:
        builder.add_attribute(name, torch._C.TensorType.get(), True, False)
    module = torch._C._create_module_with_type(builder.build().jit_type)
    for name, tensor in tensors.items():
        module.setattr(name, tensor)
    module.save(str(path))


PEERS = {
    "torch": (torch.save, torch.load, ()),
    "torch-legacy": (lambda x, path: torch.save(x, path, _use_new_zipfile_serialization=False), torch.load, ()),
    "libtorch": (save_module, lambda path: dict(torch.jit.load(path).named_parameters(remove_duplicate=False)), ()),
    "safetensors": (
        lambda x, path: safetensors.torch.save_file({k: v.contiguous().clone() for k, v in x.items()}, path),
        safetensors.torch.load_file,
        ("complex128",),
    ),
    "npz": (
        lambda x, path: np.savez(path, **{k: v.numpy() for k, v in x.items()}),
        lambda path: {k: torch.from_numpy(v) for k, v in np.load(path).items()},
        ("bfloat16",),
    ),
}
PAIRS = [(format, dtype) for format in PEERS for dtype in DTYPES if dtype not in PEERS[format][2]]
UNSIGNED_LEGACY = {("torch-legacy", f"uint{bits}") for bits in (16, 32, 64)}  # PyTorch cannot load its own.


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize(("format", "dtype"), PAIRS)
def test_tenon_reads_the_peer(tmp_path, format, dtype, mmap):
    PEERS[format][0](samples(torch, dtype), tmp_path / "file.npz")
    assert plain(tenon.load(tmp_path / "file.npz", mmap=mmap)) == plain(samples(torch, dtype))


@pytest.mark.parametrize(("format", "dtype"), [pair for pair in PAIRS if pair not in UNSIGNED_LEGACY])
def test_the_peer_reads_tenon(tmp_path, format, dtype):
    tenon.save(samples(tenon, dtype), tmp_path / "file", format=format)
    assert plain(PEERS[format][1](tmp_path / "file")) == plain(samples(torch, dtype))


@pytest.mark.parametrize("is_zip", [True, False])
def test_a_training_run_goes_to_pytorch_and_back(tmp_path, is_zip):
    def run(library):
        layers = library.nn.Sequential(library.nn.Linear(2, 2), library.nn.BatchNorm1d(2), library.nn.Linear(2, 2))
        layers[2].weight = layers[0].weight
        optimizer = library.optim.Adam(layers.parameters())
        layers(library.randn(3, 2)).square().sum().backward()
        optimizer.step()
        return layers, optimizer

    for writer, reader in ((tenon, torch), (torch, tenon)):
        model, optimizer = run(writer)
        state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "bias": model[0].bias}
        state["rest"] = [2**70, -1, 1j, b"\xff", {3}, collections.Counter("aab"), writer.Size([1]), None]
        writer.save(state, tmp_path / "run.pt", _use_new_zipfile_serialization=is_zip)
        loaded = reader.load(tmp_path / "run.pt")
        assert plain(loaded) == plain(state)
        assert loaded["model"]["0.weight"].data_ptr() == loaded["model"]["2.weight"].data_ptr()
        assert isinstance(loaded["bias"], reader.nn.Parameter)
        for part, key in zip(run(reader), ("model", "optimizer"), strict=True):
            part.load_state_dict(loaded[key])


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_what_ordinary_checkpoints_hold_goes_both_ways(tmp_path, protocol):
    when = datetime.datetime(2020, 1, 2, 3, tzinfo=datetime.UTC)
    state = [argparse.Namespace(out=pathlib.Path("a/b"), when=when), np.eye(2, 3).T, np.array(["ab", "c"]), range(3)]
    state += [np.array(True), np.arange(3, dtype="i2"), frozenset([1]), bytearray(b"x"), slice(1, None), when.date()]
    tenon.save(state, tmp_path / "a.pt", pickle_protocol=protocol)
    assert str(torch.load(tmp_path / "a.pt", weights_only=False)) == str(state)
    state += [np.float32(2), np.str_("a"), collections.defaultdict(int, a=1), collections.deque([1], 4), np.dtype("f2")]
    torch.save(state, tmp_path / "b.pt", pickle_protocol=protocol)
    assert str(tenon.load(tmp_path / "b.pt")) == str(state)


def test_lazy_conjugates_and_scripted_modules_load(tmp_path):
    z = torch.tensor([1 + 2j]).conj()
    torch.save([z, z.clone().conj().imag], tmp_path / "z.pt")
    assert [each.tolist() for each in tenon.load(tmp_path / "z.pt")] == [[1 - 2j], [2]]
    model = torch.nn.Sequential(torch.nn.Conv2d(1, 2, 3), torch.nn.BatchNorm2d(2))
    torch.jit.save(torch.jit.script(model), tmp_path / "m.pt")
    assert plain(tenon.load(tmp_path / "m.pt")) == plain(model.state_dict())


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("path", sorted(REAL.glob("torch/*")), ids=lambda path: path.name)
def test_real_files_load_as_in_pytorch(path, mmap):
    wanted = torch.jit.load(path, "cpu").state_dict() if path.suffix == ".ot" else torch.load(path, "cpu")
    assert plain(tenon.load(path, mmap=mmap)) == plain(wanted)


def run_old(version, program, folder):
    if not (python := OLD / version / "bin" / "python").exists():
        pytest.skip(f"{python} is absent")
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    subprocess.run([python, "-c", program], cwd=folder, env=environment, check=True)


def test_mxnet_reads_and_writes(tmp_path):
    dtypes = ["float32", "float64", "float16", "uint8", "int32", "int8", "int64", "bool"]
    tensors = {f"{dtype} {name}": x for dtype in dtypes for name, x in samples(tenon, dtype).items()}
    tenon.save(tensors, tmp_path / "a.params")
    run_old("mx191", "import mxnet as mx; mx.nd.save('b.params', mx.nd.load('a.params'))", tmp_path)
    assert plain(tenon.load(tmp_path / "b.params")) == plain({k: tenon.atleast_1d(x) for k, x in tensors.items()})


@pytest.mark.parametrize(
    ("version", "format"), [("1.0.0", "torch-legacy"), ("1.1.0", "torch-legacy"), ("1.8.1", "torch")]
)
def test_old_pytorch_reads_and_writes(tmp_path, version, format):
    tenon.save(tensors := samples(tenon, "float32"), tmp_path / "a.pt", format=format)
    program = """if True:
        import torch
        tensors = torch.load('a.pt')
        torch.save(tensors, 'b.pt')
        layer = torch.nn.Linear(4, 3, bias=False)
        layer.weight.data = tensors['base'][1]
        torch.jit.trace(torch.nn.Sequential(layer), torch.ones(1, 4)).save('c.pt')
    """
    run_old(version, program, tmp_path)
    assert plain(tenon.load(tmp_path / "b.pt")) == plain(tensors)
    assert plain(tenon.load(tmp_path / "c.pt")) == {"0.weight": plain(tensors["base"][1])}
