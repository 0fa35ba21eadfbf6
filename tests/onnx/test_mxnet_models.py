"""MXNet's symbols, modules, blocks and checkpoints in ONNX Runtime."""

import numpy as np
import pytest

import tenon.mx as mx
from tenon.mx.gluon import nn, rnn
from tenon.onnx import export
from tests.mx.test_real_files import CHECKPOINTS, REAL
from tests.onnx.runtime import operators, run, shapes


def recorded(folder):
    with np.load(folder / "expected.npz") as file:
        return dict(file)


def assert_close(found, wanted):
    np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-4 * abs(wanted).max())


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_real_checkpoint_gives_mxnets_outputs_at_another_batch_size(name):
    path, inputs = CHECKPOINTS[name]
    exported = export(path, np.zeros((5, *inputs["data"][1:]), "float32"), dynamic_axes={"data": {0: "batch"}})
    expected = recorded(path.parent)
    assert list(shapes(exported.graph.output)) == list(expected)
    outputs = run(exported, np.random.RandomState(0).rand(*inputs["data"]).astype("float32"))
    for found, wanted in zip(outputs, expected.values(), strict=True):
        assert_close(found, wanted)


@pytest.mark.skipif(not REAL.is_dir(), reason="the real files are absent")
@pytest.mark.parametrize("container", [nn.Sequential, nn.HybridSequential])
def test_a_real_gluon_lstm_gives_mxnets_output(container):
    net, folder = container(), REAL / "mxnet" / "lstm-sentiment"
    with net.name_scope():
        net.add(nn.Embedding(3046, 100), nn.Dropout(0.2), rnn.LSTM(64, layout="NTC"), nn.Dense(2))
    net.load_params(folder / "lstm-softmax-net.params")
    net.hybridize(container is nn.HybridSequential)
    exported = export(net, mx.nd.zeros((1, 40)), dynamic_axes={"data": [0]})
    words = np.floor(np.random.RandomState(0).rand(2, 40).astype("float32") * 3046)
    assert operators(exported)["LSTM"] == 1
    assert_close(run(exported, words)[0], recorded(folder)["output"])


def test_a_module_and_its_checkpoint_in_each_spelling(tmp_path):
    net = mx.sym.BatchNorm(mx.sym.Convolution(mx.sym.var("data"), kernel=(3, 3), num_filter=2))
    net = mx.sym.Pooling(net, kernel=(2, 2), stride=(2, 2), pool_type="avg")
    module = mx.mod.Module(mx.sym.SoftmaxOutput(mx.sym.FullyConnected(net, num_hidden=3), name="softmax"))
    module.bind([("data", (4, 1, 6, 6))], for_training=False)
    module.init_params(mx.init.Normal(1))
    module.save_checkpoint(prefix := str(tmp_path / "net"), 3)
    x = np.random.RandomState(0).rand(4, 1, 6, 6).astype("float32")
    wanted = module.predict(mx.io.NDArrayIter(x, batch_size=4)).asnumpy()

    assert list(operators(export(module))) == [
        "Conv",
        "BatchNormalization",
        "AveragePool",
        "Reshape",
        "Gemm",
        "Softmax",
    ]
    files, path = (f"{prefix}-symbol.json", f"{prefix}-0003.params"), f"{prefix}.onnx"
    for exported in (
        export(module),
        export(mx.model.load_checkpoint(prefix, 3), {"data": mx.nd.array(x)}),
        export(prefix, x),
        mx.contrib.onnx.export_model(*files, [(1, 1, 6, 6)], np.float32, path, False, True, [(None, 1, 6, 6)]),
    ):
        assert_close(run(exported, x)[0], wanted)
    with pytest.raises(mx.MXNetError, match="an example for each variable that is not a parameter: data, convolution"):
        export(module.symbol, x)


def test_a_block_with_deferred_parameters_still_runs_afterwards():
    net, x = nn.Dense(2), mx.nd.ones((3, 4))
    net.initialize()
    assert_close(run(export(net, x), x.asnumpy())[0], net(x).asnumpy())


def test_a_first_state_takes_the_batch_size_of_the_data():
    state = mx.sym.zeros((0, 3))
    net = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, no_bias=True, name="fc") + state + 1
    exported = export((net, {"fc_weight": mx.nd.ones((3, 2))}), mx.nd.ones((1, 2)), dynamic_axes={"data": [0]})
    assert run(exported, np.ones((4, 2), "float32"))[0].tolist() == [[3] * 3] * 4
