"""`tenon run`, `tenon draw`, and `tenon convert` to ONNX."""

import os
from pathlib import Path

import numpy as np
import pytest

import tenon
from tenon import mx
from tenon.cli import main

WEIGHTS = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0]], "float32")


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs beside `net`, which takes images of 4 or 5 pixels a side and sums their channels by `WEIGHTS`."""
    monkeypatch.chdir(tmp_path)
    net = mx.sym.Convolution(mx.sym.var("data"), kernel=(1, 1), num_filter=4, no_bias=True, name="mix")
    net = mx.sym.Pooling(net, kernel=(2, 2), stride=(2, 2), pool_type="avg")
    net = mx.sym.LinearRegressionOutput(mx.sym.FullyConnected(net, num_hidden=4, no_bias=True, name="fc"), name="out")
    for epoch in (1, 2):
        weights = {"mix_weight": WEIGHTS.reshape(4, 3, 1, 1), "fc_weight": np.eye(4).repeat(4, 1) * epoch / 8}
        mx.model.save_checkpoint("net", epoch, net, {name: mx.nd.array(x) for name, x in weights.items()}, {})

    def run(*arguments):
        return main(list(arguments)), *capsys.readouterr()

    return run


def test_run_prints_the_best_classes_of_an_image(command):
    pytest.importorskip("PIL")
    tenon.vision.write_image(tenon.tensor([10, 20, 50], dtype=tenon.uint8).reshape(3, 1, 1).repeat(1, 9, 9), "in.png")
    Path("labels.txt").write_text("red\ngreen\nblue\nyellow\n")
    status, out, errors = command("run", "net", "in.png", "--top", "2", "--labels", "labels.txt")
    assert (status, errors[:14]) == (0, "resized to 4x4")
    assert [line.split() for line in out.splitlines()[2:]] == [["0", "2", "50", "blue"], ["0", "3", "30", "yellow"]]
    out = command("run", "net", "in.png", "--size", "5", "--bgr", "--mean", "10", "--std", "2", "--epoch", "1")[1]
    assert out.splitlines()[2].split() == ["0", "3", "12.5"]


@pytest.mark.parametrize("model", ["net", "net-symbol.json", "net-0002.params", "."])
def test_run_saves_the_outputs_for_an_array(command, model):
    np.save("x.npy", x := np.random.RandomState(0).rand(3, 4, 4))
    assert command("run", model, "x.npy", "-o", "y.npy")[0] == 0
    np.testing.assert_allclose(np.load("y.npy"), [WEIGHTS @ x.mean((1, 2))], rtol=1e-5)


def test_convert_leaves_open_every_size_that_fits(command):
    from tests.onnx.runtime import run

    status, out, _ = command("convert", "net", "net.onnx")
    assert (status, "data (batch, 3, height, width), verified" in out) == (0, True)
    x = np.random.RandomState(0).rand(3, 3, 5, 4).astype("float32")
    np.testing.assert_allclose(run("net.onnx", x)[0], x[:, :, :4].mean((2, 3)) @ WEIGHTS.T, rtol=1e-5)
    assert "data (batch, 3, 5, 5)" in command("convert", "net", "net.onnx", "--shape", "data=1,3,5,5")[1]
    assert "data (2, 3, 5, 5)" in command("convert", "net", "net.onnx", "--shape", "2,3,5,5", "--static")[1]


def test_draw(command):
    pytest.importorskip("graphviz")
    assert command("draw", "net", "-o", "net.dot", "--shape", "1,3,4,4")[:2] == (0, "net.dot: 4 layers\n")
    assert 'data -> mix [label="3x4x4"]' in Path("net.dot").read_text()


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("run absent x.npy", 1, "there is no file absent"),
        ("run net x.npy", 1, "x.npy is (1, 2, 4, 4), which the model does not take"),
        ("run net x.npy x.npy", 2, "there are 2 files, but the inputs are data"),
        ("run net x.npy --bgr", 2, "are for images"),
        ("run net x.npy --epoch 7", 1, "net-0007.params"),
        ("draw x.npy -o new.dot", 1, "x.npy: it is not JSON, but a NumPy .npy file"),
        ("convert pointer new.onnx", 1, "pointer-symbol.json: it is not JSON, but a Git LFS pointer"),
        ("draw net --shape 1,three", 2, "must be positive sizes"),
        ("convert odd new.onnx --shape 1,2", 1, "cannot express gammaln in the layer 'odd'"),
        ("convert net new.onnx --key a", 2, "--key does not apply"),
        ("convert net-0001.params new.npz --static", 2, "--static does not apply"),
    ],
)
def test_a_failure_is_one_line_and_leaves_no_file(command, arguments, status, cause):
    pytest.importorskip("onnx")
    np.save("x.npy", np.ones((1, 2, 4, 4)))
    mx.model.save_checkpoint("odd", 0, mx.sym.gammaln(mx.sym.var("data"), name="odd"), {}, {})
    Path("pointer-symbol.json").write_text("version https://git-lfs.github.com/spec/v1\n")
    before = os.listdir()
    found, _, errors = command(*arguments.split())
    assert (found, errors.count("\n"), os.listdir()) == (status, 1, before)
    assert cause in errors
