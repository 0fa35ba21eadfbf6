"""`tenon inspect`, `convert`, `info` and `cache`, and how the command fails."""

import json
import os
from argparse import Namespace
from pathlib import Path

import pytest

import tenon
from tenon import mx
from tenon.cli import main
from tenon.formats import safetensors

SUFFIXES = [".safetensors", ".safetensors.index.json", ".pt", ".ot", ".npz", ".params"]
REAL = Path(os.environ.get("TENON_SHARED", "shared"), "realfiles")


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([str(each) for each in arguments])
        return status, *capsys.readouterr()

    return run


def checkpoint():
    weight = tenon.tensor([[1.0, float("nan"), -0.0]])
    model = {"weight": weight, "tied": weight.detach(), "steps": tenon.tensor(7)}
    return {"model": model, "args": Namespace(lr=0.5, tags={"a", "b"}), "losses": [1.0, float("nan")]}


def test_inspect_lists_tensors_and_values(command):
    tenon.save(checkpoint(), "run.pt")
    status, out, _ = command("inspect", "run.pt")
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert (status, lines[0], lines[-1]) == (0, "run.pt: PyTorch (zip)", "3 tensors, 7 elements, 32 B")
    assert {"model.weight (1, 3) float32 12 B", "args.lr 0.5", "losses [1.0, nan]"} <= set(lines)
    last = json.loads(command("inspect", "run.pt", "--json")[1])["tensors"][-1]
    assert last == {"name": "model.steps", "shape": [], "dtype": "int64", "bytes": 8}


def test_names_cannot_drive_the_terminal(command):
    tenon.save({"\x1b[2Jx\n": tenon.ones(1)}, "a.safetensors")
    assert r"\x1b[2Jx\n" in command("inspect", "a.safetensors")[1]


def test_inspect_describes_a_symbol_even_with_an_unknown_operator(command):
    text = mx.sym.relu(mx.sym.FullyConnected(mx.sym.var("image"), num_hidden=2, name="fc"), name="out").tojson()
    Path("net.json").write_text(text.replace('"relu"', '"Novel"'))
    report = json.loads(command("inspect", "net.json", "--json")[1])
    assert [each["name"] for each in report["inputs"] + report["outputs"]] == ["image", "out"]
    assert (report["operators"], report["unsupported"]) == ({"FullyConnected": 1, "Novel": 1}, ["Novel"])
    assert "not in Tenon" in command("inspect", "net.json")[1]


def test_inspect_takes_every_real_file(command):
    others = ("README.md", ".tsv", ".idx", ".lst")
    paths = [path for path in REAL.rglob("*") if path.is_file() and not path.name.endswith(others)]
    if not paths:
        pytest.skip("the real files are absent")
    assert [error for path in paths if (error := command("inspect", path)[2])] == []


@pytest.mark.parametrize("target", SUFFIXES)
@pytest.mark.parametrize("source", SUFFIXES)
def test_convert_goes_between_any_two_formats(command, source, target):
    tenon.save(checkpoint(), f"in{source}")
    status, out, error = command("convert", f"in{source}", f"out{target}")
    assert (status, error) == (0, "")
    assert out.endswith("3 tensors, 32 B, verified\n")
    assert repr(tenon.load(f"out{target}")["model"]) == repr(checkpoint()["model"])


def test_convert_verifies_a_tensor_that_is_stored_in_parts(command):
    tenon.save({"q": tenon.quantize_per_tensor(tenon.ones(4), 0.5, 1, tenon.qint8)}, "in.pt")
    assert command("convert", "in.pt", "out.npz")[1].endswith("1 tensor, 4 B, verified\n")


def test_convert_picks_an_entry_and_a_dtype(command):
    tenon.save(checkpoint(), "run.pt")
    assert command("convert", "run.pt", "out", "--format", "npz", "--key", "model", "--dtype", "float16")[0] == 0
    model = tenon.load("out")
    assert [each.dtype for each in model.values()] == [tenon.float16, tenon.float16, tenon.int64]
    assert model["weight"].data_ptr() == model["tied"].data_ptr()


def test_a_result_that_fails_verification_is_not_kept(command, monkeypatch):
    tenon.save({"w": tenon.ones(2)}, "in.pt")
    Path("out.safetensors").write_text("old")
    monkeypatch.setattr(safetensors, "values_of", lambda tensor: tensor.numpy() * 2)
    status, _, error = command("convert", "in.pt", "out.safetensors")
    assert (status, error) == (1, "tenon convert: w did not read back the same, so nothing was written\n")
    assert (sorted(os.listdir()), Path("out.safetensors").read_text()) == (["in.pt", "out.safetensors"], "old")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("inspect nothing", 1, "nothing: No such file"),
        ("inspect .", 1, "Is a directory"),
        ("inspect empty", 1, "empty is empty"),
        ("inspect pointer", 1, "pointer is a Git LFS pointer"),
        ("inspect cut", 1, "cut is truncated"),
        ("inspect cut.json", 1, "truncated"),
        ("convert cut out.npz", 1, "cut is truncated"),
        ("convert run.pt out.txt", 2, "out.txt has none of the suffixes"),
        ("convert run.pt out.npy", 1, "holds one dense tensor"),
        ("convert run.pt nowhere/out.npz", 1, "nowhere/out.npz: No such file"),
        ("convert run.pt out.npz --key net", 1, "no entry 'net', only: model, args, losses"),
    ],
)
def test_a_failure_is_one_line_and_leaves_no_file(command, arguments, status, message):
    tenon.save(checkpoint(), "run.pt")
    files = {"empty": b"", "pointer": b"version https://git-lfs.github.com/spec/v1\n", "cut.json": b'{"nodes": [{"op'}
    for name, content in (files | {"cut": Path("run.pt").read_bytes()[:200]}).items():
        Path(name).write_bytes(content)
    before = os.listdir()
    found, out, error = command(*arguments.split())
    assert (found, out, error.count("\n"), os.listdir()) == (status, "", 1, before)
    assert message in error


def test_info_and_clearing_the_cache(command, monkeypatch, tmp_path):
    monkeypatch.setenv("TENON_CACHE_DIR", str(tmp_path))
    for name in ("a" * 40 + ".o", "main.o"):
        Path(name).write_text("code")
    status, out, _ = command("info")
    assert status == 0
    assert all(fact in out for fact in (tenon.__version__, "Target", "Threads", f"{tmp_path}, with 1 file of 4 B"))
    assert command("cache", "clear")[:2] == (0, f"removed 1 file of 4 B from {tmp_path}\n")
    assert os.listdir() == ["main.o"]
