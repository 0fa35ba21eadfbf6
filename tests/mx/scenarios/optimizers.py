"""Optimizers, schedules and initializers."""

import mxnet as mx
import numpy as np

OPTIMIZERS = {
    "sgd": {},
    "sgd with momentum": {"momentum": 0.9},
    "nag": {},
    "nag with momentum": {"momentum": 0.9},
    "signum": {"wd_lh": 0.1},
    "signum without momentum": {"momentum": 0},
    "dcasgd": {"lamda": 2},
    "adam": {"beta1": 0.8, "epsilon": 0.01},
    "adamax": {"beta2": 0.9},
    "nadam": {"schedule_decay": 0.5},
    "ftml": {"beta2": 0.9},
    "lamb": {"upper_bound": 2},
    "lamb uncorrected": {"bias_correction": False},
    "adagrad": {"eps": 0.1},
    "adadelta": {"rho": 0.8, "epsilon": 0.01},
    "rmsprop": {"gamma1": 0.8, "clip_weights": 1},
    "rmsprop centered": {"centered": True, "gamma2": 0.5},
    "ftrl": {"lamda1": 0.3},
    "test": {},
}
NAMES = {0: "fc_weight", 1: "fc_bias"}


def descend(updater, weights, steps, seed=0):
    random = np.random.RandomState(seed)
    for _ in range(steps):
        for index, weight in enumerate(weights):
            updater(index, mx.nd.array(random.randn(*weight.shape), dtype=weight.dtype), weight)
    return weights


def start(size=4, dtype="float32"):
    return [mx.nd.array(np.linspace(-2, 1, size), dtype=dtype), mx.nd.array([0.5, -1], dtype=dtype)]


def trajectories():
    found = {}
    for title, settings in OPTIMIZERS.items():
        name, schedule = title.split()[0], mx.lr_scheduler.FactorScheduler(2, 0.5, base_lr=0.2)
        shared = {"wd": 0.1, "rescale_grad": 0.5, "clip_gradient": 0.4, "param_idx2name": NAMES}
        tuned = mx.optimizer.create(name, learning_rate=0.1, lr_scheduler=schedule, **shared, **settings)
        tuned.set_lr_mult({"fc_bias": 2})
        found[title] = [descend(mx.optimizer.get_updater(x), start(), 5) for x in (mx.optimizer.create(name), tuned)]
    return found


def weights_large_enough_for_kernels():
    found = {}
    for title, settings in OPTIMIZERS.items():
        optimizer = mx.optimizer.create(title.split()[0], wd=0.1, clip_gradient=1, **settings)
        found[title] = descend(mx.optimizer.get_updater(optimizer), start(4099), 2)[0].asnumpy()[::1366]
    return found


def half_precision():
    optimizers = (
        mx.optimizer.SGD(0.9, learning_rate=1e-4, multi_precision=True),
        mx.optimizer.Adam(multi_precision=True),
    )
    return [descend(mx.optimizer.get_updater(x), start(dtype="float16"), 20) for x in optimizers]


def operators_with_out():
    """The `multi_` operators need `out`, and MXNet's AdamW writes over the gradient, so no table row can hold them."""
    random, found = np.random.RandomState(0), {}

    def arrays(size, *dtypes):
        return [mx.nd.array(random.randint(1, 9, size) / 8, dtype=dtype) for dtype in dtypes]

    for name in ("sgd", "sgd_mom", "mp_sgd", "mp_sgd_mom"):
        dtypes = ["float16" if "mp" in name else "float32"] * 2 + ["float32"] * name.count("_")
        settings = {
            "num_weights": 2,
            "rescale_grad": 2,
            "clip_gradient": 1,
            **({"momentum": 0.5} if "mom" in name else {}),
        }
        first, second = arrays(3, *dtypes), arrays(2, *dtypes)
        settings["out"] = [first[0], second[0]]
        getattr(mx.nd, f"multi_{name}_update")(*first, *second, lrs=(0.5, 0.25), wds=(0.5, 0), **settings)
        getattr(mx.nd, f"preloaded_multi_{name}_update")(*first, *second, *arrays(2, "float32", "float32"), **settings)
        found[name] = first, second
    weight, grad, mean, var = arrays(3, *["float32"] * 4)
    for scale in (1.5, float("inf"), 0):
        settings = {"lr": 0.3, "eta": 0.5, "wd": 0.2, "beta1": 0.7, "clip_gradient": 0.9, "out": weight}
        mx.nd.contrib.adamw_update(weight, grad.copy(), mean, var, scale, **settings)
    return found, weight, mean, var


def resuming():
    found = []
    for dump_optimizer in (False, True):
        first = mx.optimizer.get_updater(mx.optimizer.Adam(0.1, lr_scheduler=mx.lr_scheduler.FactorScheduler(2, 0.5)))
        weights = descend(first, start(), 3)
        second = mx.optimizer.get_updater(mx.optimizer.Adam(0.3))
        second.set_states(first.get_states(dump_optimizer))
        second.optimizer.param_dict = {}
        found.append([descend(second, weights, 3, seed=1), second.optimizer.num_update])
    return found


def own_optimizer():
    @mx.optimizer.register
    class Halving(mx.optimizer.Optimizer):
        def update(self, index, weight, grad, state):
            self._update_count(index)
            weight[:] -= self._get_lr(index) * (grad / 2 + self._get_wd(index) * weight)

    net = mx.sym.FullyConnected(mx.sym.var("x"), mx.sym.var("fc_weight", lr_mult=3), num_hidden=2, name="fc")
    optimizer = mx.optimizer.create("halving", sym=net, param_idx2name=NAMES, wd=0.5, begin_num_update=7)
    return descend(mx.optimizer.get_updater(optimizer), start(), 2), optimizer.num_update, optimizer.wd_mult


def langevin_noise():
    weight = mx.nd.zeros(100_000)
    mx.optimizer.SGLD(learning_rate=0.25).update(0, weight, mx.nd.ones(100_000) * 8, None)
    return [round(float(x), 1) for x in (weight.asnumpy().mean(), weight.asnumpy().std())]


def schedules():
    made = [
        mx.lr_scheduler.FactorScheduler(2, 0.5, 0.2, 1.0, warmup_steps=3, warmup_begin_lr=0.1),
        mx.lr_scheduler.MultiFactorScheduler([2, 5], 0.5, 1.0),
        mx.lr_scheduler.PolyScheduler(6, 1.0, 3, 0.1, warmup_steps=2),
        mx.lr_scheduler.CosineScheduler(6, 1.0, 0.1, 2, 0.3, "constant"),
    ]
    optimizers = [mx.optimizer.SGD(learning_rate=2.0, lr_scheduler=schedule) for schedule in made]
    return [[x.lr_scheduler(count) for count in (0, 1, 2, 3, 4, 6, 7, 20)] for x in optimizers]


def filled(initializer, name, *shape):
    array = mx.nd.ones(shape) * 9
    initializer(mx.init.InitDesc(name) if isinstance(name, str) and not hasattr(name, "attrs") else name, array)
    return array.asnumpy()


def exact_initializers():
    init, own = mx.init, lambda initializer: mx.init.InitDesc("x", {"__init__": initializer.dumps()})
    mixed = init.Mixed(["a", ".*"], [init.One(), init.Load({"arg:b_weight": mx.nd.array([3])}, init.Zero())])
    wide, tall = filled(init.Orthogonal(), "weight", 2, 3), filled(init.Orthogonal(2, "normal"), "weight", 4, 2)
    return [
        [filled(init.Constant(7), "a_" + suffix, 1) for suffix in ("weight", "bias", "gamma", "beta", "min", "max")],
        [filled(mixed, name, 1) for name in ("a_weight", "b_weight", "c_weight")],
        [filled(init.Bilinear(), "weight", 1, 1, size, size) for size in (3, 4, 5)],
        [wide @ wide.T, tall.T @ tall],
        filled(init.Zero(), own(init.Constant(np.array([1.0, 2.0]))), 2, 2),
        filled(init.Zero(), own(init.LSTMBias(2)), 8),
        filled(init.One(), own(init.FusedRNN(None, 1, 2, "lstm", True, 3)), 80),
        [x.dumps() for x in (init.create("xavier", magnitude=2), init.MSRAPrelu(), init.create("zeros"))],
    ]


def random_initializers():
    init = mx.init
    made = [init.Uniform(0.7), init.Normal(0.3), init.Xavier(magnitude=450), init.MSRAPrelu("out", 0.5)]
    made += [init.Xavier("gaussian", "in", 50), init.Xavier("uniform", "out", 400)]
    drawn = [filled(initializer, "weight", 800, 100, 2, 1) for initializer in made]
    return [[round(float(np.log(x.std())), 1), abs(x.mean()) < 0.01, abs(x).max() < 2 * x.std()] for x in drawn]


SCENARIOS = [
    trajectories,
    weights_large_enough_for_kernels,
    half_precision,
    operators_with_out,
    resuming,
    own_optimizer,
    langevin_noise,
    schedules,
    exact_initializers,
    random_initializers,
]
