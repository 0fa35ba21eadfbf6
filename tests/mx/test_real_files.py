"""Files that other people saved with MXNet. They are not in the repository, so these tests skip without them.

They are looked for in `realfiles` under the folder `TENON_SHARED`, or else under `shared` beside the repository.
"""

import csv
import os
from pathlib import Path

import numpy as np
import pytest

import tenon.mx as mx
from tenon.mx.registry import all_operators
from tenon.mx.symbol import evaluation

REAL = Path(os.environ.get("TENON_SHARED") or Path(__file__).parents[3] / "shared") / "realfiles"
pytestmark = pytest.mark.skipif(not REAL.is_dir(), reason="the real files are absent")

REFUSED = {
    "binarized_mnist_32bit-symbol.json": "QActivation",
    "ssd_512_mobilenet1.0_voc_int8-symbol.json": "_sg_mkldnn_conv",
}
FROM_FORKS = {
    "QActivation",
    "QConvolution",
    "QFullyConnected",
    "MoonOutput",
    "MultiBoxPrior",
    "MultiBoxTarget",
    "WarpCTC",
}


def rows(name):
    if not REAL.is_dir():
        return []
    with (REAL / name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def shapes(text):
    """Read "data:1,3 label:1"."""
    pairs = (item.split(":") for item in text.split())
    return {name: tuple(map(int, sizes.split(","))) for name, sizes in pairs}


CHECKPOINTS = {
    Path(row["file"]).parent.name: (REAL / row["file"], shapes(row["input name and shape"]))
    for row in rows("SOURCES.tsv")
    if row["file"].startswith("mxnet/") and row["file"].endswith(".json")
}


def bound(name):
    path, inputs = CHECKPOINTS[name]
    executor = mx.sym.load(str(path)).simple_bind(mx.cpu(), grad_req="null", **inputs)
    saved = mx.nd.load(str(next(path.parent.glob("*.params"))))
    weights = ({key[4:]: x for key, x in saved.items() if key.startswith(kind)} for kind in ("arg:", "aux:"))
    executor.copy_params_from(*weights, allow_extra_params=True)
    return executor


def image(*shape):
    return np.random.RandomState(0).rand(*shape).astype("float32")


@pytest.mark.parametrize("compilations", [0, 1], ids=["eager", "compiled"])
@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_checkpoint_gives_the_outputs_that_mxnet_gave(name, compilations, monkeypatch):
    monkeypatch.setattr(evaluation, "FREE_COMPILATIONS", compilations)
    monkeypatch.setattr(evaluation, "CompileError", ())  # So that nothing falls back.
    (path, inputs), executor = CHECKPOINTS[name], bound(name)
    executor.forward(**{key: image(*shape) for key, shape in inputs.items()})
    assert executor._compiled._compiled._recordings.count == compilations
    with np.load(path.parent / "expected.npz") as recorded:
        assert list(executor.output_dict) == list(recorded)
        for key, expected in recorded.items():
            actual = executor.output_dict[key].asnumpy()
            np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * np.abs(expected).max(), strict=True)


def test_a_pyramid_of_thirty_sizes_compiles_a_few_times():
    first, whole = bound("mtcnn-det1"), image(1, 3, 74, 74)
    corner = first.reshape(partial_shaping=True, data=(1, 3, 14, 14)).forward(data=whole[..., :14, :14])[0].asnumpy()
    for side in range(16, 76, 2):
        executor = first.reshape(partial_shaping=True, allow_up_sizing=True, data=(1, 3, side, side))
        output = executor.forward(data=whole[..., :side, :side])[0].asnumpy()
        np.testing.assert_allclose(output[..., :2, :2], corner, atol=1e-5)  # The net is fully convolutional.
        assert executor._compiled is first._compiled
    assert first._compiled._compiled._recordings.count == evaluation.FREE_COMPILATIONS


@pytest.mark.parametrize(
    "row", [x for x in rows("symbols/shapes.tsv") if x["file"] not in REFUSED], ids=lambda x: x["file"]
)
def test_a_symbol_infers_the_shapes_that_mxnet_inferred(row):
    symbol = mx.sym.load(str(REAL / "symbols" / row["file"]))
    arguments, outputs, states = symbol.infer_shape(**shapes(row["inputs"]))
    assert (len(arguments), len(states)) == (int(row["arguments"]), int(row["auxiliary states"]))
    assert list(zip(symbol.list_outputs(), outputs, strict=True)) == list(shapes(row["outputs"]).items())


@pytest.mark.parametrize(("file", "operator"), REFUSED.items())
def test_a_foreign_graph_is_refused_by_name(file, operator):
    with pytest.raises(mx.MXNetError, match=f"{file}.*{operator}"):
        mx.sym.load(str(REAL / "symbols" / file))


def test_files_of_arrays_load():
    legacy, mean, model = (
        mx.nd.load(str(REAL / "arrays" / name)) for name in ("legacy_ndarray.v0", "mean_224.nd", "sockeye-2.3.params")
    )
    np.testing.assert_array_equal([x.asnumpy() for x in legacy], [np.arange(128)] * 6)
    assert mean["mean_img"].shape == (3, 224, 224)
    assert mean["mean_img"].asnumpy().mean() == pytest.approx(113.868, abs=1e-3)
    assert (len(model), sum(x.size for x in model.values())) == (33, 7711)


def test_every_operator_of_mxnets_own_that_real_files_use_exists():
    names = {row["operator"] for row in rows("operators.tsv")} - FROM_FORKS
    assert {x for x in names - all_operators().keys() if "quantize" not in x and "mkldnn" not in x} == set()
