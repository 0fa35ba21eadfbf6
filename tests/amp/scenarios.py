"""Programs in mixed precision that run alike on Tenon and on PyTorch, whose results `expected.json` holds."""

import warnings

import numpy as np

SCENARIOS = {}


def scenario(function):
    SCENARIOS[function.__name__] = function
    return function


def record(library):
    with warnings.catch_warnings(action="ignore"):
        return {name: function(library) for name, function in SCENARIOS.items()}


def normal(library, *shape):
    return library.tensor(np.random.RandomState(sum(shape)).normal(size=shape), dtype=library.float32)


def seeded(library, module):
    with library.no_grad():
        for parameter in module.parameters():
            parameter.copy_(normal(library, *parameter.shape) / 3)
    return module


def dtypes(result):
    if isinstance(result, tuple | list):
        return [dtypes(each) for each in result]
    return str(getattr(result, "dtype", result)).rpartition(".")[2]


def error_of(call):
    try:
        call()
    except Exception as error:
        return next(kind.__name__ for kind in type(error).__mro__ if kind.__module__ == "builtins")
    return None


@scenario
def each_operator_has_its_dtype(t):
    nn, F = t.nn, t.nn.functional
    square, image, labels = normal(t, 4, 4), normal(t, 1, 4, 4, 4), t.arange(4)
    layers = {name: getattr(nn, name)(4, 4) for name in ("LSTM", "GRU", "RNN", "LSTMCell", "GRUCell", "RNNCell")}
    attention, encoder = nn.MultiheadAttention(4, 2), nn.TransformerEncoderLayer(4, 2, 8)
    calls = {
        "matmul": lambda x: x @ square,
        "by keyword": lambda x: t.mm(input=x, mat2=square),
        "addmm": lambda x: t.addmm(square, x, square, alpha=2),
        "float64 stays": lambda x: x.double() @ square.double(),
        "integers stay": lambda x: x.long() @ square.long(),
        "out stays": lambda x: t.mm(x, x, out=t.empty_like(x)),
        "in place stays": lambda x: x.clone().addmm_(x, x),
        "mv": lambda x: t.mv(x, x[0]),
        "einsum that sums": lambda x: t.einsum("ij,jk", x, square),
        "einsum that does not": lambda x: t.einsum("ij,ij->ij", x, x),
        "multi_dot": lambda x: t.linalg.multi_dot([x, x, x]),
        "conv2d": lambda x: F.conv2d(x[None], square[None, None], square[0, :1]),
        "conv_transpose2d": lambda x: F.conv_transpose2d(image, x[:, :, None, None]),
        "prelu": lambda x: F.prelu(x, square[0]),
        "attention": lambda x: F.scaled_dot_product_attention(x, square, square, square),
        "softmax": lambda x: x.softmax(1),
        "sum": lambda x: x.sum(),
        "prod": lambda x: x.prod(),
        "layer_norm": lambda x: F.layer_norm(x, (4,), square[0], square[1]),
        "batch_norm": lambda x: F.batch_norm(x, None, None, square[0], square[1], training=True),
        "cross_entropy": lambda x: F.cross_entropy(x, labels, square[0].abs()),
        "mse_loss": lambda x: F.mse_loss(x, x),
        "solve": lambda x: t.linalg.solve(x, square),
        "fft": lambda x: t.fft.rfft(x),
        "reflect": lambda x: F.pad(x, (1, 1), "reflect"),
        "constant pad": lambda x: F.pad(x, (1, 1)),
        "cat": lambda x: t.cat([x, square]),
        "index_copy": lambda x: x.index_copy(0, labels, square),
        "attention layer": lambda x: attention(x, x, x, attn_mask=square),
        "encoder layer": lambda x: encoder(x),
        **layers,
    }
    with t.autocast("cpu"):
        return {name: [dtypes(call(x)) for x in (square, square.bfloat16())] for name, call in calls.items()}


@scenario
def blocks_nest(t):
    def seen():
        product = normal(t, 2, 2) @ normal(t, 2, 2)
        flags = t.is_autocast_enabled("cpu"), t.is_autocast_cpu_enabled(), t.is_autocast_enabled()
        return [*flags, t.is_autocast_cache_enabled(), *dtypes([t.get_autocast_dtype("cpu"), product])]

    trail = [seen()]
    with t.amp.autocast(device_type="cpu", dtype=t.float16, cache_enabled=False):
        trail.append(seen())
        for block in (t.autocast("cpu"), t.autocast("cpu", enabled=False), t.cpu.amp.autocast(), t.cuda.amp.autocast()):
            with block:
                trail.append(seen())
        trail.append(t.autocast("cpu", t.float32)(seen)())
    t.set_autocast_enabled("cpu", True)
    trail.append(seen())
    t.set_autocast_enabled("cpu", False)
    return [*trail, seen()]


@scenario
def custom_functions(t):
    trail = []

    def with_inputs_in(dtype):
        class Product(t.autograd.Function):
            @staticmethod
            @t.amp.custom_fwd(device_type="cpu", cast_inputs=dtype)
            def forward(ctx, x, y):
                ctx.save_for_backward(y)
                trail.append([t.is_autocast_enabled("cpu"), dtypes([x, y, x @ y])])
                return x @ y

            @staticmethod
            @t.amp.custom_bwd(device_type="cpu")
            def backward(ctx, grad):
                trail.append([t.is_autocast_enabled("cpu"), dtypes(grad)])
                return grad @ ctx.saved_tensors[0].T, None

        return Product.apply

    for dtype in (None, t.float32):
        x = normal(t, 2, 2).requires_grad_()
        with t.autocast("cpu"):
            y = with_inputs_in(dtype)(x, normal(t, 2, 2).bfloat16())
        y.sum().backward()
        trail.append([dtypes(x.grad), x.grad.tolist()])
    return trail


@scenario
def gradients_of_a_network(t):
    nn = t.nn
    model = nn.Sequential(nn.Conv2d(2, 2, 3), nn.Tanh(), nn.Flatten(), nn.Linear(8, 4), nn.LayerNorm(4))
    with t.autocast("cpu", t.float16):
        loss = nn.functional.cross_entropy(seeded(t, model)(normal(t, 4, 2, 4, 4)), t.arange(4))
    loss.backward()
    return [dtypes(loss), loss.item(), *([dtypes(p.grad), p.grad.flatten().tolist()] for p in model.parameters())]


def scaled_training(t, make_optimizer, decorator=lambda step: step):
    """The first steps overflow by their scale, and a later one by its input."""
    model = seeded(t, t.nn.Linear(3, 2))
    optimizer, scaler = make_optimizer(model.parameters()), t.amp.GradScaler("cpu", 2.0**18, growth_interval=2)

    @decorator
    def step(x):
        optimizer.zero_grad()
        with t.autocast("cpu", t.float16):
            loss = t.nn.functional.mse_loss(model(x), t.ones(4, 2))
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        t.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()

    trail = []
    for number in range(10):
        step(normal(t, 4, 3) * (np.inf if number == 6 else 1))
        trail.append([scaler.state_dict(), model.weight.flatten().tolist()])
    return trail


OPTIMIZERS = {
    "Adam": {"lr": 0.1},
    "SGD": {"lr": 0.1, "momentum": 0.9, "dampening": 0.5},
    "Rprop": {"lr": 0.1},
}


def optimizer_maker(t, name):
    return lambda parameters: getattr(t.optim, name)(parameters, **OPTIMIZERS[name])


@scenario
def steps_that_overflow_are_skipped(t):
    return {name: scaled_training(t, optimizer_maker(t, name)) for name in OPTIMIZERS}


@scenario
def a_scaler_with_two_optimizers(t):
    good, bad = (t.ones(1, requires_grad=True) for _ in range(2))
    scaler, optimizers = t.cpu.amp.GradScaler(4.0), [t.optim.SGD([x], lr=0.5) for x in (good, bad)]
    t.autograd.backward(scaler.scale([good.sum(), (bad * np.inf).sum()]))
    for optimizer in optimizers:
        scaler.step(optimizer)
    scaler.update()
    trail = [good.item(), bad.item(), scaler.get_scale()]
    scaler.update(t.tensor(32.0))
    restored = t.GradScaler("cpu")
    restored.load_state_dict(scaler.state_dict())
    disabled = t.cuda.amp.GradScaler()
    return [
        *trail,
        restored.scale(t.ones(())).item(),
        disabled.is_enabled(),
        disabled.get_scale(),
        disabled.state_dict(),
    ]


@scenario
def misuse_is_refused(t):
    def after(*methods, dtype=t.float32):
        x, scaler = t.ones(1, dtype=dtype, requires_grad=True), t.GradScaler("cpu", 2.0)
        optimizer = t.optim.SGD([x], lr=1)
        calls = {
            "scale": lambda: scaler.scale(x),
            "backward": lambda: scaler.scale(x.sum()).backward(),
            "unscale": lambda: scaler.unscale_(optimizer),
            "step": lambda: scaler.step(optimizer),
            "closure": lambda: scaler.step(optimizer, closure=lambda: 0),
            "update": scaler.update,
        }
        return [error_of(calls[method]) for method in methods]

    return [
        after("step", "update", "scale", "step"),
        after("backward", "update", "unscale", "unscale", "closure", "step", "step", "unscale", "update", "step"),
        after("backward", "unscale", dtype=t.float16),
        error_of(lambda: t.GradScaler("cpu", growth_factor=1.0)),
        error_of(lambda: t.GradScaler("cpu").scale(1.0)),
        error_of(lambda: t.GradScaler("cpu").load_state_dict({})),
        error_of(lambda: t.autocast(t.device("cpu"))),
        error_of(lambda: t.autocast("abacus")),
        error_of(lambda: t.autocast("cpu")(3)),
    ]
