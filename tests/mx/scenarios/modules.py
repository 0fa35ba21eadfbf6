"""Training, fine-tuning and serving with Module and FeedForward."""

import collections
import os
import pickle
import runpy
import warnings
from pathlib import Path

import mxnet as mx
import numpy as np

EXAMPLE = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "mxnet_module.py"))
Batch = collections.namedtuple("Batch", ["data"])


class Waves(mx.init.Initializer):
    def _init_weight(self, name, arr):
        arr[:] = np.sin(np.arange(arr.size) * 1.7 + len(name)).reshape(arr.shape) / 2


def perceptron(**settings):
    net = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=4, no_bias=True, name="hidden")
    net = mx.sym.Activation(mx.sym.BatchNorm(net, fix_gamma=False, name="bn"), act_type="tanh", name="features")
    return mx.sym.SoftmaxOutput(mx.sym.FullyConnected(net, num_hidden=3, name="fc"), name="softmax", **settings)


def samples(count=22):
    data = np.random.RandomState(1).randn(count, 3)
    return data, data.argmax(1)


def rows(batch_size=8):
    return mx.io.NDArrayIter(*samples(), batch_size)


def fitted(module, **settings):
    settings = {"optimizer_params": {"learning_rate": 0.3, "momentum": 0.9, "wd": 0.01}, "num_epoch": 2, **settings}
    module.fit(rows(), initializer=Waves(), **settings)
    return module


def is_refused(call, *args, **kwargs):
    try:
        call(*args, **kwargs)
    except (ValueError, RuntimeError, AssertionError):
        return True
    return False


def the_example():
    module, history = EXAMPLE["train"]()
    return history, module.get_params()[1]["bn1_moving_var"]


def fine_tuning():
    fitted(mx.mod.Module(perceptron()), epoch_end_callback=mx.callback.do_checkpoint("old", 2))
    symbol, args, states = mx.model.load_checkpoint("old", 2)
    head = mx.sym.FullyConnected(symbol.get_internals()["features_output"], num_hidden=5, name="new")
    module = mx.mod.Module(mx.sym.SoftmaxOutput(head, name="softmax"), fixed_param_names=["hidden_weight"])
    settings = {"optimizer": "adam", "optimizer_params": {"learning_rate": 0.1}}
    fitted(module, arg_params=args, aux_params=states, allow_missing=True, **settings)
    return sorted(os.listdir(".")), module.get_params(), module.score(rows(), ["ce", "acc"])


def resuming():
    first = mx.mod.Module(perceptron())
    fitted(first, epoch_end_callback=mx.callback.module_checkpoint(first, "run", save_optimizer_states=True))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The parameters have values already.
        second = fitted(mx.mod.Module.load("run", 1, load_optimizer_states=True), begin_epoch=1)
    return first.get_params(), second.get_params()


def pruning():
    module = fitted(mx.mod.Module(perceptron()))
    module.get_params()[0]["fc_weight"][:, :2] = 0
    module.set_params(module._arg_params, module._aux_params)
    module.forward(next(rows()), is_train=True)
    module.backward()
    module.update()
    module.save_params("pruned.params")
    return mx.nd.load("pruned.params")


def several_contexts():
    module = mx.mod.Module(perceptron(normalization="batch"), context=[mx.cpu(0), mx.cpu(1)], work_load_list=[5, 3])
    fitted(module)
    return module.get_params(), module.predict(rows())[-3:], [x.shape for x in module.get_outputs(False)[0]]


def padded_predictions():
    module = fitted(mx.mod.Module(perceptron()))
    unmerged = module.predict(rows(), merge_batches=False)
    others = module.predict(rows(5), num_batch=1, always_output_list=True)
    return module.predict(rows()).shape, unmerged[2], others, [x[0][0].shape for x in module.iter_predict(rows())]


def images_of_any_size():
    net = mx.sym.Convolution(mx.sym.var("data"), num_filter=2, kernel=(3, 3), pad=(1, 1), name="conv")
    pooled = mx.sym.Flatten(mx.sym.Pooling(net, global_pool=True, kernel=(1, 1), pool_type="max"))
    module = mx.mod.Module(mx.sym.Group([mx.sym.SoftmaxOutput(pooled, name="softmax"), net]), label_names=None)
    module.bind(for_training=False, data_shapes=[("data", (1, 3, 1, 1))], label_shapes=module._label_shapes)
    weights = {"conv_weight": mx.nd.array(np.cos(np.arange(54)).reshape(2, 3, 3, 3)), "conv_bias": mx.nd.ones(2)}
    module.set_params(weights, {}, allow_missing=True)
    found = []
    for size in (4, 7, 4, 4, 4, 5):
        module.forward(Batch([mx.nd.array(np.sin(np.arange(size * 9)).reshape(1, 3, size, 3))]))
        chances, features = module.get_outputs()
        found.append([chances.asnumpy(), features.shape, module.data_shapes[0].shape])
    return found


def step_by_step():
    net = mx.sym.FullyConnected(
        mx.sym.var("x"), mx.sym.var("w", lr_mult=2, init=mx.init.One()), num_hidden=2, name="fc"
    )
    module = mx.mod.Module(net, ["x"], None)
    module.bind([("x", (2, 3))], inputs_need_grad=True, grad_req="add")
    module.init_params()
    module.init_optimizer()
    twin = mx.mod.Module(net, ["x"], None)
    twin.bind([("x", (1, 3))], for_training=False, shared_module=module)
    data = mx.nd.array(samples(2)[0])
    for _ in range(2):
        module.forward(Batch([data]))
        module.backward([module.get_outputs()[0] * 2])
    module.update()
    twin.forward(Batch([data[:1]]))
    group = module._exec_group
    found = [
        module.get_input_grads()[0].asnumpy(),
        twin.get_outputs()[0].asnumpy(),
        group.grad_arrays,
        group.param_names,
    ]
    module.reshape([("x", (5, 3))])
    return found, module.output_shapes, group.execs[0].arg_dict["x"].shape, module.get_params()


def carried_states():
    module = mx.mod.Module(mx.sym.var("data") + mx.sym.var("total"), label_names=None, state_names=["total"])
    module.bind([("data", (2, 2))], for_training=False)
    module.init_params()
    module.set_states(value=1)
    for _ in range(3):
        module.forward(Batch([mx.nd.ones((2, 2))]))
        module.set_states(states=module.get_outputs(merge_multi_context=False))
    return module.get_states(merge_multi_context=False)


def buckets():
    def sym_gen(length):
        steps = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=2, flatten=False)
        mean = mx.sym.sum(mx.sym.tanh(steps), axis=1) / length
        return mx.sym.LinearRegressionOutput(mean, name="out"), ["data"], ["out_label"]

    module, metric, random = mx.mod.BucketingModule(sym_gen, 5), mx.metric.MSE(), np.random.RandomState(2)
    module.bind([("data", (4, 5, 3))], [("out_label", (4, 2))])
    module.init_params(Waves())
    module.init_optimizer(optimizer="adam")
    for length in (2, 5, 3, 2):
        data, label = mx.nd.array(random.randn(4, length, 3)), mx.nd.array(random.randn(4, 2))
        shapes = {"provide_data": [("data", data.shape)], "provide_label": [("out_label", label.shape)]}
        module.forward_backward(mx.io.DataBatch([data], [label], bucket_key=length, **shapes))
        module.update()
        module.update_metric(metric, [label])
    module.save_checkpoint("b", 1)
    loaded = mx.mod.BucketingModule.load("b", 1, sym_gen, 5)
    return module.get_params(), metric.get(), sorted(os.listdir(".")), loaded.data_names


def feed_forward():
    np.random.seed(0)
    settings = {"num_epoch": 2, "initializer": Waves(), "numpy_batch_size": 8, "learning_rate": 0.3, "momentum": 0.9}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # MXNet has deprecated it.
        mx.model.FeedForward.create(perceptron(), *samples(24), **settings).save("model")
        short = mx.model.FeedForward.create(perceptron(), rows(), epoch_size=2, **settings)
        model = pickle.loads(pickle.dumps(mx.model.FeedForward.load("model", 2, numpy_batch_size=4)))
    with_data = model.predict(rows(), return_data=True)
    predictions = [model.predict(samples(count)[0]) for count in (1, 6)]
    return predictions, [x.shape for x in with_data], model.score(rows(), "ce"), short.arg_params


def refusals():
    args, states = fitted(mx.mod.Module(perceptron()), num_epoch=1).get_params()
    module, extra = mx.mod.Module(perceptron()), {**args, "extra": mx.nd.ones(1)}
    found = [is_refused(module.init_params), is_refused(module.bind, [("x", (2, 3))])]
    module.bind([("data", (2, 3))], for_training=False)
    return [
        *found,
        is_refused(mx.mod.Module, perceptron(), ["x"]),
        is_refused(module.forward, Batch([mx.nd.ones((2, 3))])),
        is_refused(module.set_params, {}, states),
        is_refused(module.set_params, extra, states),
        is_refused(module.set_params, extra, states, allow_missing=True),
        is_refused(module.set_params, extra, states, allow_missing=True, allow_extra=True),
        is_refused(module.update),
        is_refused(module.backward),
    ]


def chained():
    features = mx.sym.tanh(mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=5, name="first"))
    chain = mx.mod.SequentialModule().add(mx.mod.Module(features, label_names=None))
    fitted(chain.add(mx.mod.Module(perceptron()), take_labels=True, auto_wiring=True))
    return chain.get_params(), chain.output_shapes, chain.score(rows(), "ce"), chain.predict(rows())[-2:]


def label_of_a_loss_that_is_cut_off():
    features = perceptron().get_internals()["features_output"]
    return features.simple_bind(mx.cpu(), data=(2, 3), softmax_label=(2,)).forward()[0].shape


def comparisons():
    tools, ones = mx.test_utils, [np.ones(2, dtype) for dtype in ("float16", "float32", "float64")]
    pairs = [(x, x + step) for x in ones for step in (1e-6, 5e-5, 5e-4, 5e-3, 0.05, 0.5)]
    verdicts = [(tools.almost_equal(*pair), is_refused(tools.assert_almost_equal, *pair)) for pair in pairs]
    power = mx.nd.power(base=mx.nd.array([1, 2]), exp=2)
    return verdicts, [is_refused(tools.assert_almost_equal, power, np.array([1, y])) for y in (4, 4.1)]


def time_first():
    batches = mx.io.NDArrayIter(np.arange(16).reshape(4, 4), batch_size=2, layout="TN")
    return batches.provide_data[0].shape, batches.provide_data[0].layout, [batch.data[0] for batch in batches]


SCENARIOS = [
    the_example,
    fine_tuning,
    resuming,
    pruning,
    several_contexts,
    padded_predictions,
    images_of_any_size,
    step_by_step,
    carried_states,
    buckets,
    feed_forward,
    refusals,
    chained,
    time_first,
    label_of_a_loss_that_is_cut_off,
    comparisons,
]
