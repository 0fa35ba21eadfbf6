"""Symbols, inference and executors. The names and shapes expected are those that MXNet 1.9.1 gives."""

import json
import pickle

import numpy as np
import pytest

import tenon
import tenon.mx as mx
from tenon.mx import nd, sym
from tenon.mx.symbol import evaluation

a, b = sym.var("a"), sym.var("b")


def network():
    with mx.name.NameManager():
        x = sym.Convolution(sym.var("data"), kernel=(3, 3), num_filter=2, name="conv")
        x = sym.Pooling(sym.BatchNorm(x, name="bn").relu(), global_pool=True, pool_type="avg")
        return sym.SoftmaxOutput(sym.FullyConnected(x, num_hidden=3), name="softmax")


def randomised(executor):
    random = np.random.RandomState(0)
    for name, array in (executor.arg_dict | executor.aux_dict).items():
        array[:] = 1 if name.endswith("label") else random.uniform(0.5, 1, array.shape)
    return executor


def graph_text(*nodes, **extra):
    records = [{"op": op, "name": name, "inputs": [[n, 0] for n in inputs], **more} for op, name, inputs, more in nodes]
    return json.dumps({"nodes": records, "heads": [[len(nodes) - 1, 0]], **extra})


def test_names_and_listings():
    net = network()
    assert net.list_arguments()[:5] == ["data", "conv_weight", "conv_bias", "bn_gamma", "bn_beta"]
    assert net.list_auxiliary_states() == ["bn_moving_mean", "bn_moving_var"]
    assert net.get_children().list_outputs() == ["fullyconnected0_output", "softmax_label"]
    assert net.get_internals()["conv_output"].name == "conv"
    with mx.name.Prefix("p_"):
        assert [x.name for x in (a + b, 1 - a, a > 1)] == ["p__plus0", "p__rminusscalar0", "p__greater_scalar0"]
    assert pickle.loads(pickle.dumps(net)).tojson() == net.tojson()


def test_attributes_reach_the_variables_that_are_made():
    with mx.AttrScope(lr_mult="2"):
        layer = sym.FullyConnected(a, num_hidden=np.int64(2), name="f")
    assert layer.attr("lr_mult") == "2"
    assert layer.attr_dict()["f_weight"] == {"num_hidden": "2", "__lr_mult__": "2", "lr_mult": "2"}


def test_composition_copies():
    total = a + b
    assert total(a=b * 2).eval(b=nd.ones(1))[0].asscalar() == 3
    assert total.list_arguments() == ["a", "b"]


def test_shapes_are_inferred_partly_and_backwards():
    layer = sym.FullyConnected(a, num_hidden=2)
    assert layer.infer_shape_partial() == ([(), (), ()], [()], [])
    assert layer.infer_shape_partial(a=(0, 3)) == ([(0, 3), (2, 3), (2,)], [(0, 2)], [])
    assert (a + b).infer_shape(a=(0, 2), b=(3, 0)) == ([(3, 2), (3, 2)], [(3, 2)], [])
    assert (a.relu() + b).infer_shape(b=(3,))[0] == [(3,), (3,)]
    with pytest.warns(UserWarning, match="shape of a"):
        assert layer.infer_shape(a=(0, 3)) == (None, None, None)
    assert layer.infer_type(a="float64") == ([np.float64] * 3, [np.float64], [])
    assert sym.SoftmaxOutput(a, multi_output=True).infer_shape(a=(2, 3, 4, 5))[0][1] == (2, 20)


def test_a_first_state_takes_its_batch_size_from_downstream():
    step = sym.FullyConnected(sym.ones((0, 4)), b, num_hidden=2, no_bias=True) + a
    assert step.eval(a=nd.ones((3, 2)), b=nd.ones((2, 4)))[0].asnumpy().tolist() == [[5, 5]] * 3


def test_a_clash_names_its_node():
    with pytest.raises(mx.MXNetError, match=r"Convolution 'conv': weight is \(1, 1\)"):
        network().infer_shape(data=(1, 1, 5, 5), conv_weight=(1, 1))


def test_a_graph_may_be_ten_thousand_nodes_deep():
    x = a
    for _ in range(10_000):
        x = x + 1
    assert sym.load_json(x.tojson()).eval(a=nd.zeros(1))[0].asscalar() == 10_000


def test_the_oldest_files_are_upgraded():
    settings = {"param": {"eps": "0.1"}, "attr": {"gamma_wd_mult": "0", "lr_mult": "2"}}
    text = graph_text(*[("null", name, [], {}) for name in "xgb"], ("BatchNorm", "bn", [0, 1, 2], settings))
    net = sym.load_json("\ufeff" + text.replace(", ", ",\r\n"))
    assert net.list_auxiliary_states() == ["bn_moving_mean", "bn_moving_var"]
    assert (net.attr("lr_mult"), net.attr_dict()["g"]["__wd_mult__"]) == ("2", "0")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (graph_text(("relu", "p", [1], {}), ("relu", "q", [0], {})), "cycle, through"),
        (graph_text(("Moon", "p", [], {}), ("Sun", "q", [0], {})), r"Moon \(node 'p'\), Sun \(node 'q'\)"),
        (graph_text(("relu", "p", [7], {})), "does not refer"),
        (graph_text(("_zeros", "p", [], {"attrs": {"shape": "(1+1,)"}})), "'p': shape must be a tuple"),
        ('{"nodes": [', "truncated"),
        ("[]", "not a symbol"),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, text, cause):
    (tmp_path / "net.json").write_text(text)
    with pytest.raises(mx.MXNetError, match=f"net.json: .*{cause}"):
        sym.load(tmp_path / "net.json")


def test_gradients_are_written_added_or_left():
    c = sym.var("c")
    arrays = {"a": nd.array([2]), "b": nd.array([3]), "c": nd.array([5])}
    executor = (a * b * c).bind(mx.cpu(), arrays, [nd.ones(1) for _ in "abc"], ["write", "add", "null"])
    for is_train in (True, False):
        executor.forward(is_train)
        executor.backward(nd.array([1]))
    assert [grad.asscalar() for grad in executor.grad_arrays] == [15, 21, 1]


def test_compiled_code_sees_new_weights_and_many_shapes_compile_few_times(monkeypatch):
    monkeypatch.setattr(evaluation, "FREE_COMPILATIONS", 1)
    net = network()
    first = randomised(net.simple_bind(mx.cpu(), "null", data=(1, 1, 5, 5)))
    first.forward()
    first.arg_dict["conv_weight"][:] *= -0.1
    for size in (5, 6, 7, 5):
        executor = first.reshape(allow_up_sizing=True, data=(1, 1, size, size))
        (output,) = executor.forward(data=np.full((1, 1, size, size), size))
        (expected,) = net.eval(**executor.arg_dict, **executor.aux_dict)
        np.testing.assert_allclose(output.asnumpy(), expected.asnumpy(), rtol=1e-5)
    assert first._compiled._compiled._recordings.count == 1


def test_a_size_that_comes_back_gets_a_plan_and_a_frequent_one_its_own_code(monkeypatch):
    for name, value in {"FREE_COMPILATIONS": 0, "USES_TO_EARN_ONE": 4, "MOST_PLANS": 2, "MOST_COMPILATIONS": 1}.items():
        monkeypatch.setattr(evaluation, name, value)
    net = network()
    first, counts = randomised(net.simple_bind(mx.cpu(), "null", data=(1, 1, 5, 5))), []
    for size in (5, 6, 5, 6, 7, 7, 5, 5, 7, 7):
        first.arg_dict["conv_weight"][:] *= -0.9
        executor = first.reshape(allow_up_sizing=True, data=(1, 1, size, size))
        (output,) = executor.forward(data=np.full((1, 1, size, size), size / 10))
        (expected,) = net.eval(**executor.arg_dict, **executor.aux_dict)
        np.testing.assert_allclose(output.asnumpy(), expected.asnumpy(), rtol=1e-4, atol=1e-6)
        counts.append((first._compiled._dynamic._recordings.count, first._compiled._compiled._recordings.count))
    assert counts == [(0, 0), (0, 0), (1, 0), *[(2, 0)] * 4, *[(2, 1)] * 3]


def test_a_stream_of_sizes_shares_its_recordings(monkeypatch):
    monkeypatch.setattr(evaluation, "FREE_COMPILATIONS", 0)
    net = network()
    first = randomised(net.simple_bind(mx.cpu(), "null", data=(1, 1, 5, 5)))
    for size in range(5, 25):
        executor = first.reshape(allow_up_sizing=True, data=(1, 1, size, size))
        (output,) = executor.forward(data=np.full((1, 1, size, size), size / 10))
        (expected,) = net.eval(**executor.arg_dict, **executor.aux_dict)
        np.testing.assert_allclose(output.asnumpy(), expected.asnumpy(), rtol=1e-4, atol=1e-6)
    recordings = first._compiled._dynamic._recordings
    assert (recordings.count, len(recordings._plans)) == (2, 20 - evaluation.KINDS_OF_A_STREAM)


def test_a_checkpoint_becomes_a_module_that_trains_and_compiles():
    net = network()
    executor = randomised(net.simple_bind(mx.cpu(), data=(2, 1, 4, 4)))
    weights = {name: x for name, x in executor.arg_dict.items() if name not in ("data", "softmax_label")}
    module, x = mx.to_module(net, weights, executor.aux_dict), executor.arg_dict["data"].to_tenon()
    compiled = tenon.compile(module, fullgraph=True)
    for is_train in (False, True):
        output = compiled.train(is_train)(x)
        np.testing.assert_allclose(output.detach().numpy(), executor.forward(is_train)[0].asnumpy(), rtol=1e-4)
    (-output[:, 1].log().sum()).backward()
    executor.backward()
    expected = executor.grad_dict["fullyconnected0_weight"].asnumpy()
    np.testing.assert_allclose(module.fullyconnected0_weight.grad.numpy(), expected, rtol=1e-4)
