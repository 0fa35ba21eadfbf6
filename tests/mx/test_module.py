"""What modules and optimizers promise beyond MXNet's numbers: cheap new shapes, forks, and clear refusals."""

import json
import multiprocessing
import pickle
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import tenon.mx as mx
from tenon.mx.symbol import inference

ROOT = Path(__file__).parents[2]


def detector():
    """Return a symbol that takes the softmax of the means of two channels, and its weights."""
    net = mx.sym.Convolution(mx.sym.var("data"), num_filter=2, kernel=(1, 1), no_bias=True, name="conv")
    net = mx.sym.Flatten(mx.sym.Pooling(net, global_pool=True, pool_type="avg"))
    return mx.sym.SoftmaxOutput(net, name="softmax"), {"conv_weight": mx.nd.eye(2).reshape(2, 2, 1, 1)}


def images(count, side):
    return np.random.RandomState(side).randn(count, 2, side, side)


def chances(batch):
    scores = np.exp(batch.mean((2, 3)))
    return scores / scores.sum(1, keepdims=True)


def bound(labels=None, for_training=False, **settings):
    symbol, weights = detector()
    module = mx.mod.Module(symbol, **settings)
    module.bind([("data", (1, 2, 1, 1))], labels, for_training)
    module.set_params(weights, {})
    return module


@pytest.mark.parametrize("settings", [{}, {"label_names": None}, {"labels": [("softmax_label", (1,))]}], ids=str)
def test_a_new_shape_costs_no_inference_and_no_compilation(settings, monkeypatch):
    module, kept = bound(**settings), []
    monkeypatch.delattr(inference, "_Inference")
    for side in range(2, 12):
        module.forward(SimpleNamespace(data=[mx.nd.array(images(side % 3 + 1, side))]))
        kept.append(module.get_outputs()[0])
    for side, output in enumerate(kept, 2):
        np.testing.assert_allclose(output.asnumpy(), chances(images(side % 3 + 1, side)), rtol=1e-5)
    assert module.symbol._graph.compilations == 0


def test_a_shape_that_comes_back_is_compiled_once():
    module = bound()
    for _ in range(5):
        np.testing.assert_allclose(module.predict(images(3, 4)).asnumpy(), chances(images(3, 4)), rtol=1e-5)
    assert module.symbol._graph.compilations == 1


def test_a_training_module_predicts_without_labels_at_another_batch_size():
    module = bound([("softmax_label", (1,))], for_training=True)
    np.testing.assert_allclose(module.predict(images(3, 2)).asnumpy(), chances(images(3, 2)), rtol=1e-5)


def test_refused_parameters_change_nothing():
    module = mx.mod.Module(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2, name="fc"), label_names=None)
    module.bind([("data", (1, 2))])
    module.init_params(mx.init.One())
    with pytest.raises(mx.MXNetError, match=r"fc_bias is \(3,\), but must be \(2,\)"):
        module.set_params({"fc_weight": mx.nd.zeros((2, 2)), "fc_bias": mx.nd.zeros(3)}, {})
    assert module.get_params()[0]["fc_weight"].asnumpy().all()


def predict(job):
    return job[0].predict(job[1])


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_feed_forward_predicts_in_a_forked_pool():
    symbol, weights = detector()
    model, batches = mx.model.FeedForward(symbol, arg_params=weights), [images(1, side) for side in (200, 3, 150)]
    for _ in range(3):
        model.predict(batches[0])  # So that there are threads and compiled code to inherit.
    with multiprocessing.get_context("fork").Pool(2) as pool:
        found = pool.map_async(predict, [(model, batch) for batch in batches]).get(timeout=120)
    np.testing.assert_allclose(found, list(map(chances, batches)), rtol=1e-4)


def test_the_example_prints_mxnets_losses():
    command = [sys.executable, "-m", "tenon.mx", ROOT / "examples" / "mxnet_module.py"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    history, _ = json.loads((ROOT / "tests" / "mx" / "scenarios" / "modules.json").read_text())["the_example"]
    losses = [float(line.split()[3].rstrip(",")) for line in lines]
    assert losses == pytest.approx([loss for loss, _ in history], abs=2e-4)


def test_unreadable_optimizer_states_are_refused_and_change_nothing():
    updater = mx.optimizer.get_updater(mx.optimizer.Adam())
    updater(0, mx.nd.ones(2), mx.nd.ones(2))
    states, saved = updater.states, updater.get_states(dump_optimizer=True)
    with pytest.raises(mx.MXNetError, match="pickle"):
        updater.set_states(pickle.dumps({}))
    for content in (b"", saved[:-20], saved.replace(b'"Adam"', b'"Adan"'), saved.replace(b'"array"', b'"other"')):
        with pytest.raises(mx.MXNetError, match="cannot read the optimizer states"):
            updater.set_states(content)
    assert updater.states is states


def test_saved_states_bring_back_an_optimizer_of_another_class():
    first, second = (mx.optimizer.get_updater(mx.optimizer.create(name)) for name in ("rmsprop", "sgd"))
    weights = mx.nd.ones(2), mx.nd.ones(2)
    second.set_states(first.get_states(dump_optimizer=True))
    for updater, weight in zip((first, second), weights, strict=True):
        updater(0, mx.nd.array([1, 2]), weight)
    assert weights[0].asnumpy().tolist() == weights[1].asnumpy().tolist() != [1, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mx.kv.create("dist_async"), "'dist_async' is not supported"),
        (lambda: bound().init_optimizer("dist_async"), "'dist_async' is not supported"),
        (lambda: mx.kv.create().push(1, mx.nd.ones(1)), "call init first"),
        (lambda: bound().forward(SimpleNamespace(data=mx.nd.ones((1, 2, 1, 1)))), "must be a list"),
        (lambda: bound().predict(np.ones((1, 3, 2, 2))), "conv"),
        (lambda: bound().update(), "call init_optimizer first"),
        (lambda: mx.optimizer.SGD().update(7, mx.nd.ones(2), mx.nd.ones(3), None), "SGD: cannot update 7: grad is"),
        (lambda: mx.model.load_checkpoint("absent", 0), "absent-symbol.json"),
    ],
)
def test_refusals_name_the_cause(call, message):
    with pytest.raises(mx.MXNetError, match=message):
        call()


@pytest.mark.parametrize(
    "attribute", [{"__init__": text} for text in ("print(1)", "[1", "[1, 2]", '["zero"]')] + [{"__lr_mult__": "fast"}]
)
def test_a_bad_attribute_of_a_parameter_names_it(attribute):
    net = mx.sym.FullyConnected(mx.sym.var("data"), mx.sym.var("kernel_weight", attribute), num_hidden=1)
    module = mx.mod.Module(net, label_names=None)
    with pytest.raises(mx.MXNetError, match="kernel_weight: its attribute"):
        module.fit(mx.io.NDArrayIter(mx.nd.ones((1, 2))), num_epoch=1)
