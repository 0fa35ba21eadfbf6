"""Gluon's names, parameters, files and training, as scripts use them."""

import runpy
import warnings
from pathlib import Path

import mxnet as mx
import numpy as np
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn, rnn

X = np.random.RandomState(0).randn(4, 3)


class Net(gluon.HybridBlock):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        with self.name_scope():
            self.body = nn.HybridSequential(prefix="")
            self.body.add(nn.Dense(3, use_bias=False), nn.BatchNorm(), nn.Activation("tanh"))
            self.head = nn.Dense(2, prefix="out_")
            self.gain = self.params.get("gain", shape=(1, 2), init=mx.init.Constant(2))
            self.shift = self.params.get_constant("shift", np.array([[1, -1]], "float32"))

    def hybrid_forward(self, F, x, gain, shift):
        return F.broadcast_add(F.broadcast_mul(self.head(self.body(x)), gain), shift)


class Ramp(mx.init.Initializer):
    def _init_weight(self, name, array):
        array[:] = np.sin(np.arange(array.size)).reshape(array.shape)


def ready(block, ctx=None):
    block.initialize(Ramp(), ctx)
    block(nd.array(X, ctx and ctx[0]))
    return block


def values(block):
    return {name: parameter.list_data()[-1] for name, parameter in block.collect_params().items()}


def refusal(action):
    """The built-in class of the error, which is what scripts catch."""
    try:
        action()
    except Exception as error:
        return next(kind.__name__ for kind in type(error).__mro__ if kind.__module__ == "builtins")
    return None


def train(net, trainer, steps, **options):
    for _ in range(steps):
        with autograd.record():
            loss = (net(nd.array(X)) ** 2).sum(axis=1)
        loss.backward()
        trainer.step(len(X), **options)
    return loss


def automatic_names():
    first, second = Net(), Net(prefix="mine_")
    with first.name_scope():
        late = nn.Dense(1)
    shared = Net(params=first.collect_params())
    return {
        "prefixes": [block.prefix for block in (first, second, late, shared, shared.head, nn.Conv2D(1, 1))],
        "names": [list(block.collect_params()) for block in (first, second, shared)],
        "selected": list(first.collect_params(".*weight|net0_g")),
        "is shared": [shared.head.weight is first.head.weight, second.head.weight is first.head.weight],
        "slice": [repr(first.body[1:]), len(first.body), first.body[-1].name],
        "repr": [repr(first), repr(first.collect_params())],
        "internals": first(mx.sym.var("x")).get_internals().list_outputs(),
    }


def deferred_initialization():
    layer = nn.Dense(2)
    stages = [refusal(layer.weight.data), refusal(lambda: layer(nd.array(X)))]
    layer.initialize(Ramp())
    stages += [refusal(layer.weight.data), layer.weight.shape, layer.bias.data()]
    layer.infer_shape(nd.array(X))
    stages += [layer.weight.shape, layer(nd.array(X))]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        layer.initialize(mx.init.One())
    stages += [len(caught), layer.weight.data().copy()]
    layer.initialize(mx.init.One(), force_reinit=True)
    given = nn.Dense(1)
    given.initialize()
    given.weight.set_data(nd.array([[1, 2, 3]]))
    return [*stages, layer.weight.data(), given(nd.array(X))]


def refusals():
    net, plain = ready(Net()), gluon.Parameter("p", shape=(2, 0))
    return [
        refusal(plain.initialize),
        refusal(plain.list_ctx),
        refusal(lambda: setattr(plain, "shape", (3, 1))),
        refusal(lambda: setattr(plain, "grad_req", "sum")),
        refusal(net.shift.grad),
        refusal(lambda: net.gain.data(mx.cpu(1))),
        refusal(lambda: net.gain.set_data(nd.ones((2, 2)))),
        refusal(lambda: net.params.get("gain", shape=(1, 3))),
        refusal(lambda: net.params.get_constant("absent")),
        refusal(lambda: setattr(net, "head", 3)),
        refusal(lambda: net.body.add(nn.Sequential())),
        refusal(lambda: net.export("early")),
        refusal(lambda: net(X)),
        refusal(lambda: net.params.update(Net(prefix=net.prefix).params)),
        refusal(lambda: gluon.Trainer(net, "sgd")),
        refusal(lambda: gluon.utils.split_data(nd.array(X), 3)),
    ]


def files():
    net = ready(Net())
    train(net, gluon.Trainer(net.collect_params(), "sgd"), 1)
    net.save_parameters("new.params")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        net.save_params("old.params")
    results = [nd.load("new.params"), nd.load("old.params")]
    for path in ("new.params", "old.params"):
        loaded = Net()
        loaded.load_parameters(path)
        results.append(loaded(nd.array(X)))
    larger, smaller, wide = Net(), nn.HybridSequential(), Net()
    larger.extra = nn.Dense(1)
    wide.cast("float64")
    results += [refusal(lambda block=block: block.load_parameters("new.params")) for block in (larger, smaller, wide)]
    larger.load_parameters("new.params", allow_missing=True)
    smaller.load_parameters("new.params", ignore_extra=True)
    wide.load_parameters("new.params", cast_dtype=True)
    return [*results, larger.head.weight.data(), wide(nd.array(X, dtype="float64")).dtype.__name__]


def shared_parameters_in_a_file():
    def tied():
        net = nn.HybridSequential()
        net.add(nn.Dense(3))
        net.add(nn.Dense(3, params=net[0].params))
        return net

    ready(tied()).save_parameters("once.params", deduplicate=True)
    loaded = tied()
    loaded.load_parameters("once.params")
    loaded.hybridize()
    return [list(nd.load("once.params")), train(loaded, gluon.Trainer(loaded.collect_params(), "sgd"), 2)]


def export_and_import():
    net = Net()
    net.hybridize(static_alloc=True)
    ready(net).export("net", 3)
    symbol = mx.sym.load("net-symbol.json")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        imported = gluon.SymbolBlock.imports("net-symbol.json", "data", "net-0003.params")
    features = gluon.SymbolBlock(
        symbol.get_internals()["net0_tanh0_fwd_output"], mx.sym.var("data"), net.collect_params()
    )
    tuned = nn.HybridSequential()
    tuned.add(imported, nn.Dense(1))
    tuned[1].initialize(Ramp())
    tuned.hybridize()
    return {
        "names": [list(nd.load("net-0003.params")), symbol.list_arguments(), symbol.list_auxiliary_states()],
        "imported": [repr(imported), imported.prefix, list(imported.collect_params()), imported(nd.array(X))],
        "paths": list(imported._collect_params_with_prefix()),
        "features": features(nd.array(X)),
        "tuned": [train(tuned, gluon.Trainer(tuned.collect_params(), "sgd"), 2), values(tuned)],
    }


def nested_inputs_and_blocked_gradients():
    class Mixer(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.left, self.right = nn.Dense(2), nn.Dense(2)

        def hybrid_forward(self, F, x, pair, absent=None):
            return self.left(x * pair[0]), [F.BlockGrad(self.right(pair[1])), x]

    block, results = Mixer(), []
    block.initialize(Ramp())
    block.hybridize()
    trainer = gluon.Trainer(block.collect_params(), "sgd", {"wd": 0.5})
    for rows in (1, 2, 3, 4, 5, 6):  # More shapes than are compiled.
        x = nd.arange(3 * rows).reshape(rows, 3) / 10
        with autograd.record():
            first, (second, third) = block(x, [x + 1, x - 1], None)
            loss = (first * second).sum() + third.sum()
        loss.backward()
        trainer.step(rows)
        results.append(loss)
    return [results, values(block)]


def hooks_and_apply():
    net, seen = ready(Net()), []
    before = net.head.register_forward_pre_hook(lambda block, inputs: seen.append([block.name, inputs[0].shape]))
    with net.head.register_forward_hook(lambda block, inputs, output: seen.append(output)):
        net(nd.array(X))
    before.detach()
    net(nd.array(X))
    net.apply(lambda block: seen.append(block.name))
    return seen


def training_with_multipliers_and_freezing():
    net = ready(Net())
    net.hybridize()
    net.head.weight.lr_mult = 0.1
    net.collect_params(".*gamma").setattr("wd_mult", 0)
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.05, "momentum": 0.9, "wd": 0.1})
    losses = [train(net, trainer, 2)]
    net.collect_params(".*(weight|beta)").setattr("grad_req", "null")
    trainer.set_learning_rate(trainer.learning_rate / 2)
    losses.append(train(net, trainer, 2))
    net.body.collect_params().setattr("grad_req", "write")
    return [losses, train(net, trainer, 1), trainer.learning_rate, values(net)]


def accumulated_and_clipped_gradients():
    net = ready(nn.Dense(2))
    params = net.collect_params()
    params.setattr("grad_req", "add")
    trainer = gluon.Trainer(params, mx.optimizer.Adam(0.1), update_on_kvstore=False)
    for half in gluon.utils.split_data(nd.array(X), 2):
        with autograd.record():
            loss = net(half) ** 2
        loss.backward()
    trainer.allreduce_grads()
    norms = [gluon.utils.clip_global_norm([p.grad() for p in params.values()], limit) for limit in (1, 5)]
    trainer.update(4)
    params.zero_grad()
    return [norms, values(net), net.weight.grad()]


def stale_gradients():
    net, unused = ready(nn.Dense(2)), ready(nn.Dense(1))
    trainer = gluon.Trainer([*net.collect_params().values(), unused.weight], "sgd", {"wd": 1})
    train(net, trainer, 1, ignore_stale_grad=True)
    return [values(net), values(unused), refusal(lambda: trainer.step(1))]


def resumed_training():
    def start():
        net = ready(nn.Dense(2))
        schedule = mx.lr_scheduler.FactorScheduler(2, 0.5)
        return net, gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.1, "lr_scheduler": schedule})

    (net, trainer), (resumed, second) = start(), start()
    train(net, trainer, 3)
    net.save_parameters("net.params")
    trainer.save_states("net.states")
    resumed.load_parameters("net.params")
    second.load_states("net.states")
    return [train(resumed, second, 3), train(net, trainer, 3), second.learning_rate]


def two_contexts():
    contexts = [mx.cpu(0), mx.cpu(1)]
    net = ready(Net(), contexts)
    net.hybridize()
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"momentum": 0.9})
    for step in range(2):
        with autograd.record():
            losses = [net(part) ** 2 for part in gluon.utils.split_and_load(X, contexts)]
        autograd.backward(losses)
        trainer.step(4)
        if not step:  # MXNet's first step also copies the first context's statistics to the others.
            for statistic in net.body[1].running_mean.list_data() + net.body[1].running_var.list_data():
                statistic[:] = 1
    net.save_parameters("mean.params")
    results = [losses, [str(loss.context) for loss in losses], values(net), nd.load("mean.params")]
    net.collect_params().reset_ctx(mx.cpu(2))
    uneven = gluon.utils.split_data(nd.arange(14).reshape(2, 7), 3, 1, even_split=False)
    return [*results, str(net.gain.list_ctx()), net(nd.array(X, mx.cpu(2))), uneven]


def half_precision_keeps_statistics_wide():
    net = ready(Net())
    net.cast("float16")
    return {name: array.dtype.__name__ for name, array in values(net).items()}


def first_states():
    layer, cell = rnn.LSTM(3, 2, bidirectional=True), rnn.LSTMCell(2)
    return [
        [state.shape for state in layer.begin_state(5)],
        cell.begin_state(batch_size=1, func=nd.ones),
        [state.name for state in cell.begin_state(func=mx.sym.zeros)],
        layer.state_info(5),
        cell.state_info(5),
    ]


def poisson_loss_in_full():
    return gluon.loss.PoissonNLLLoss(2, False, compute_full=True)(nd.array([1, 2.5]), nd.array([1, 4]))


def example_script():
    return runpy.run_path(str(Path(__file__).parents[3] / "examples" / "mxnet_gluon.py"))["main"]()


SCENARIOS = [
    automatic_names,
    deferred_initialization,
    refusals,
    files,
    shared_parameters_in_a_file,
    export_and_import,
    nested_inputs_and_blocked_gradients,
    hooks_and_apply,
    training_with_multipliers_and_freezing,
    accumulated_and_clipped_gradients,
    stale_gradients,
    resumed_training,
    two_contexts,
    half_precision_keeps_statistics_wide,
    first_states,
    poisson_loss_in_full,
    example_script,
]
