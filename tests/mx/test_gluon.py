"""What Gluon promises beyond the recorded scenarios: real files, whole-or-nothing loading, and few compilations."""

import copy
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tenon.mx as mx
from tenon.mx import autograd, gluon, nd
from tenon.mx.gluon import nn, rnn
from tenon.mx.symbol.evaluation import FREE_COMPILATIONS

ROOT = Path(__file__).parents[2]
SENTIMENT = Path(os.environ.get("TENON_SHARED") or ROOT.parent / "shared") / "realfiles/mxnet/lstm-sentiment"


def chain(*layers, hybridized=True):
    net = nn.HybridSequential()
    net.add(*layers)
    net.initialize()
    net.hybridize(hybridized)
    return net


def same(left, right):
    np.testing.assert_allclose(left.asnumpy(), right.asnumpy(), rtol=1e-5, atol=1e-6)


@pytest.mark.skipif(not SENTIMENT.exists(), reason="the real files are absent")
@pytest.mark.parametrize("container", [nn.Sequential, nn.HybridSequential])
def test_real_weights_without_a_graph_give_mxnets_output(container):
    net = container()
    with net.name_scope():
        net.add(nn.Embedding(3046, 100), nn.Dropout(0.2), rnn.LSTM(64, layout="NTC"), nn.Dense(2))
    net.load_params(SENTIMENT / "lstm-softmax-net.params")
    net.hybridize(container is nn.HybridSequential)
    words = np.floor(np.random.RandomState(0).rand(2, 40).astype("float32") * 3046)
    expected = np.load(SENTIMENT / "expected.npz")["output"]
    np.testing.assert_allclose(net(nd.array(words)).asnumpy(), expected, rtol=0, atol=1e-4 * abs(expected).max())


def test_the_example_runs_under_the_launcher():
    command = [sys.executable, "-m", "tenon.mx", ROOT / "examples" / "mxnet_gluon.py"]
    assert "accuracy on new images: 99.5%" in subprocess.check_output(command, text=True)


def test_a_graph_is_compiled_for_only_a_few_shapes():
    net = chain(rnn.GRU(2), nn.Dense(2, flatten=False))
    sequences = [nd.random.normal(shape=(length, 2, 3)) for length in range(1, 9)]
    outputs = [net(x) for x in sequences]
    (trace,) = net._traces.values()
    assert trace.symbol._graph.compilations == FREE_COMPILATIONS
    assert all(graph._is_recordable for graph in trace._compiled.values())
    net.hybridize(False)
    for x, output in zip(sequences, outputs, strict=True):
        same(net(x), output)


def test_a_graph_sees_new_values_and_dtypes_of_its_parameters():
    net, x = chain(nn.Dense(1, use_bias=False)), nd.ones((1, 2))
    net(x)
    net[0].weight.set_data(nd.array([[1, 2]]))
    assert net(x).asscalar() == 3
    net[0].weight.data()[:] *= 2
    assert net(x).asscalar() == 6
    net.initialize(mx.init.One(), force_reinit=True)
    assert net(x).asscalar() == 2
    net[0].cast("float64")
    assert net(x.astype("float64")).dtype == np.float64


def test_a_graph_draws_new_dropout_masks_in_training_only():
    net, x = chain(nn.Dropout(0.5)), nd.ones(200)
    x.attach_grad()
    with autograd.record():
        first, second = net(x), net(x)
    first.backward()
    same(x.grad, first)
    assert set(first.asnumpy()) == {0, 2}
    assert (first != second).sum().asscalar() > 50
    same(net(x), x)


def test_a_graph_that_returns_its_input_passes_the_gradient():
    net, x = chain(gluon.contrib.nn.Identity()), nd.ones(2)
    x.attach_grad()
    with autograd.record():
        y = net(x) * 3
    y.backward()
    assert x.grad.asnumpy().tolist() == [3, 3]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_copy_of_a_network_trains_on_its_own(duplicate):
    net, x = chain(nn.Dense(2), nn.BatchNorm(), nn.Dense(1)), nd.random.normal(shape=(4, 3))
    before = net(x)
    twin = duplicate(net)
    same(twin(x), before)
    with autograd.record():
        y = twin(x)
    y.backward()
    gluon.Trainer(twin.collect_params(), "sgd").step(1)
    same(net(x), before)
    assert (twin(x) != before).sum().asscalar() == 4


def test_a_refused_file_changes_no_parameter(tmp_path):
    chain(nn.Dense(2, in_units=3), nn.Dense(2, in_units=2)).save_parameters(tmp_path / "net.params")
    net = chain(nn.Dense(2, in_units=3), nn.Dense(5, in_units=2))
    before = net[0].weight.data().copy()
    with pytest.raises(AssertionError, match=r"shape \(5, 2\), which \(2, 2\) does not fit"):
        net.load_parameters(tmp_path / "net.params")
    same(net[0].weight.data(), before)


def test_a_refused_step_changes_no_parameter():
    used, unused = chain(nn.Dense(1, in_units=1)), chain(nn.Dense(1, in_units=1))
    with autograd.record():
        y = used(nd.ones((1, 1)))
    y.backward()
    with pytest.raises(UserWarning, match=unused[0].bias.name):
        gluon.Trainer([used[0].bias, unused[0].bias], "sgd").step(1)
    assert used[0].bias.data().asscalar() == 0


def test_recurrent_weights_also_load_by_their_attributes(tmp_path):
    source, loaded = chain(rnn.GRU(2, input_size=3)), chain(rnn.GRU(2))
    arrays = {f"0.{name.removeprefix(source[0].prefix)}": p.data() for name, p in source.collect_params().items()}
    nd.save(tmp_path / "net.params", arrays)
    loaded.load_parameters(tmp_path / "net.params")
    same(loaded(nd.ones((2, 1, 3))), source(nd.ones((2, 1, 3))))


def test_an_exported_recurrent_graph_is_sized_and_imported(tmp_path):
    net = chain(rnn.LSTM(2, bidirectional=True), nn.Dense(3))
    expected = net(nd.ones((2, 1, 3)))
    net.export(tmp_path / "net")
    assert mx.sym.load(tmp_path / "net-symbol.json").infer_shape(data=(5, 1, 3))[1] == [(5, 3)]
    imported = gluon.SymbolBlock.imports(tmp_path / "net-symbol.json", "data", tmp_path / "net-0000.params")
    same(imported(nd.ones((2, 1, 3))), expected)


def test_zoneout_keeps_some_of_the_last_output_and_states():
    cell = rnn.ZoneoutCell(rnn.RNNCell(100), 0.5, 0.5)
    cell.initialize()
    cell.hybridize()
    with autograd.train_mode():
        first, before = cell(nd.ones((1, 2)), cell.begin_state(1))
        second, after = cell(-nd.ones((1, 2)), before)
    assert 25 < (first == second).sum().asscalar() < 75
    assert 25 < (before[0] == after[0]).sum().asscalar() < 75


def test_layers_that_join_a_batch_norm_match_their_parts():
    x = nd.random.normal(shape=(4, 3))
    layers = nn.BatchNorm(), nn.BatchNormReLU(), gluon.contrib.nn.SyncBatchNorm(3)
    with autograd.train_mode():
        plain, rectified, synchronised = (chain(layer, hybridized=False)(x) for layer in layers)
    same(rectified, plain.relu())
    same(synchronised, plain)


def test_summary_counts_parameters(capsys):
    chain(nn.Dense(2, "relu"), nn.BatchNorm(), hybridized=False).summary(nd.ones((5, 3)))
    text = " ".join(capsys.readouterr().out.split())
    assert "Input (5, 3) 0 Activation-1 (5, 2) 0 Dense-2 (5, 2) 8 BatchNorm-3 (5, 2) 8" in text
    assert "Total params: 16 Trainable params: 12 Non-trainable params: 4" in text


def test_blocks_in_a_plain_list_are_pointed_out():
    net = nn.Block()
    net.layers = [nn.Dense(1)]
    with pytest.warns(UserWarning, match="Block.layers are not trained"):
        net.collect_params()


REFUSALS = {
    "backend": lambda: nn.Dense(1).hybridize(backend="MKLDNN"),
    "dist_async": lambda: gluon.Trainer([], "sgd", kvstore="dist_async"),
    "num_devices": lambda: gluon.contrib.nn.SyncBatchNorm(num_devices=2),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_what_is_unsupported_is_refused(cause):
    with pytest.raises(mx.MXNetError, match=cause):
        REFUSALS[cause]()
