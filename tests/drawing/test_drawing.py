"""`tenon.draw` and `mx.viz.plot_network`, read back from the pictures that Graphviz makes."""

import shutil
from xml.etree import ElementTree

import pytest

import tenon
import tenon.mx as mx
from tenon import nn

pytest.importorskip("graphviz")
pytestmark = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is absent")

AWKWARD = ['a"b', "<b>bold</b>", "<script>alert(1)</script>", "end\\", '\\"];x[URL="y', "\\N\\l", "&lt;&", "a:b", "层"]


def parts(svg, kind):
    """Return the lines of text of each node, edge or cluster."""
    root = ElementTree.fromstring(svg)
    assert not root.findall(".//{*}script") + root.findall(".//{*}a")
    groups = (group for group in root.findall(".//{*}g") if group.get("class") == kind)
    return [[line.text.strip() for line in group.findall("{*}text")] for group in groups]


def test_a_module_is_its_operators_in_frames_with_shapes_between(tmp_path):
    model = nn.Sequential(nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3)), nn.ReLU(inplace=True))
    tenon.draw(model, tenon.randn(2, 4), path := tmp_path / "model.svg")
    svg = path.read_bytes()
    assert sorted(parts(svg, "node")) == [
        ["0.0", "linear", "weight 3x4", "bias 3"],
        ["0.1", "batch_norm", "weight 3", "bias 3"],
        ["1", "relu_"],
        ["input"],
        ["output"],
    ]
    assert (parts(svg, "cluster"), sorted(parts(svg, "edge"))) == ([["0"]], [["2x3"]] * 3 + [["2x4"]])
    assert model[0][1].num_batches_tracked == 0


def test_a_symbol_is_its_layers():
    net = mx.sym.Convolution(mx.sym.var("data"), kernel=(3, 3), stride=(2, 2), num_filter=8, name="conv")
    net = mx.sym.Activation(net, act_type="relu", name="act")
    svg = mx.viz.plot_network(net, shape={"data": (1, 3, 9, 9)}, dtype={"data": "float16"}).pipe("svg")
    assert parts(svg, "node") == [["data"], ["conv", "Convolution", "3x3/2x2, 8"], ["act", "Activation", "relu"]]
    assert parts(svg, "edge") == [["3x9x9(float16)"], ["8x4x4(float16)"]]
    assert ["conv_bias"] in parts(mx.viz.plot_network(net, hide_weights=False).pipe("svg"), "node")
    assert parts(tenon.draw(net, mx.nd.ones((1, 3, 9, 9))).pipe(), "edge") == [["3x9x9"], ["8x4x4"]]


def test_names_stay_text():
    net, model = mx.sym.var("data"), nn.Sequential()
    for name in AWKWARD:
        net = mx.sym.relu(net, name=name)
        model.add_module(name, nn.Sequential(nn.Tanh(), nn.Tanh()))
    svg = mx.viz.plot_network(net, title=AWKWARD[4]).pipe("svg")
    assert [lines[0] for lines in parts(svg, "node")] == ["data", *AWKWARD]
    assert len(parts(svg, "edge")) == len(AWKWARD)
    assert parts(tenon.draw(model, tenon.ones(1)).pipe(), "cluster") == [[name] for name in AWKWARD]


def test_a_picture_that_cannot_be_made_leaves_no_file(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match=r"draw: .* must name a format"):
        tenon.draw(tenon.relu, tenon.ones(1), tmp_path / "graph.picture")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(RuntimeError, match="needs Graphviz's dot program"):
        tenon.draw(tenon.relu, tenon.ones(1), tmp_path / "graph.svg")
    tenon.draw(tenon.relu, tenon.ones(1), tmp_path / "graph.dot")
    assert [path.name for path in tmp_path.iterdir()] == ["graph.dot"]
