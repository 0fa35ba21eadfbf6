"""Layers and models that run alike on Tenon and on PyTorch. `scripts/record_training.py` stores PyTorch's answers."""

import zlib
from collections import OrderedDict

import numpy as np


def residual_network(torch):
    nn = torch.nn

    class Block(nn.Module):
        def __init__(self, inputs, outputs, stride):
            super().__init__()
            self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
            self.bn1 = nn.BatchNorm2d(outputs)
            self.relu = nn.ReLU(inplace=True)
            self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
            self.bn2 = nn.BatchNorm2d(outputs)
            self.downsample = nn.Sequential(nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs))

        def forward(self, x):
            out = self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))
            out += self.downsample(x)
            return self.relu(out)

    stem = nn.Conv2d(3, 4, 5, 2, 2), nn.MaxPool2d(3, 2, 1), nn.ReLU(inplace=True)
    return nn.Sequential(*stem, Block(4, 6, 2), nn.AdaptiveAvgPool2d((1, 1)), nn.Flatten(), nn.Linear(6, 5))


def mobile_block(torch):
    nn = torch.nn

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.expand = nn.Sequential(nn.Conv2d(3, 6, 1, bias=False), nn.BatchNorm2d(6), nn.ReLU6(inplace=True))
            self.depthwise = nn.Sequential(nn.Conv2d(6, 6, 3, padding=1, groups=6), nn.Hardswish())
            self.squeeze = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(6, 6, 1), nn.Sigmoid())
            self.project = nn.Conv2d(6, 3, 1)

        def forward(self, x):
            wide = self.depthwise(self.expand(x))
            return x + self.project(wide * self.squeeze(wide))

    return Block()


def gpt(torch):
    nn, F = torch.nn, torch.nn.functional

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm1, self.norm2 = nn.LayerNorm(8), nn.LayerNorm(8)
            self.qkv, self.out = nn.Linear(8, 24, bias=False), nn.Linear(8, 8)
            self.mlp = nn.Sequential(OrderedDict(up=nn.Linear(8, 16), act=nn.GELU("tanh"), down=nn.Linear(16, 8)))

        def forward(self, x):
            batch, time, width = x.shape
            heads = [part.view(batch, time, 2, 4).transpose(1, 2) for part in self.qkv(self.norm1(x)).split(8, dim=2)]
            mixed = F.scaled_dot_product_attention(*heads, is_causal=True)
            x = x + self.out(mixed.transpose(1, 2).contiguous().view(batch, time, width))
            return x + self.mlp(self.norm2(x))

    class GPT(nn.Module):
        def __init__(self):
            super().__init__()
            self.tokens, self.places = nn.Embedding(7, 8), nn.Embedding(5, 8)
            self.blocks = nn.ModuleList(Block() for _ in range(2))
            self.head = nn.Linear(8, 7, bias=False)
            self.head.weight = self.tokens.weight

        def forward(self, tokens):
            x = self.tokens(tokens) + self.places(torch.arange(tokens.size(1)))
            for block in self.blocks:
                x = block(x)
            return F.cross_entropy(self.head(x[:, :-1]).transpose(1, 2), tokens[:, 1:])

    return GPT()


def lstm_in_two_pieces(torch):
    class Pieces(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.lstm = torch.nn.LSTM(3, 4, num_layers=2)

        def forward(self, x):
            first, states = self.lstm(x[:2])
            return first, self.lstm(x[2:], states)

    return Pieces()


def layer(name, *args, **kwargs):
    def build(torch):
        tensors = {key: torch.tensor(value) for key, value in kwargs.items() if isinstance(value, list)}
        return getattr(torch.nn, name)(*args, **kwargs | tensors)

    return build


def normal(*shape):
    return lambda random: random.normal(size=shape) * 2


def chances(*shape):
    return lambda random: random.uniform(0.05, 0.95, shape)


def classes(count, *shape):
    return lambda random: random.randint(0, count, shape, np.int64)


ROWS, SEQUENCE, IMAGE = normal(4, 3), normal(2, 4, 7), normal(2, 4, 5, 6)
PLAIN = "Identity Flatten ReLU ReLU6 Hardtanh LeakyReLU ELU SiLU GELU Hardswish Softplus Tanh Sigmoid LogSigmoid"

# For each name, what builds the module, then what draws each of its inputs.
MODULES = {
    "residual network": (residual_network, normal(3, 3, 16, 16)),
    "mobile block": (mobile_block, normal(2, 3, 5, 5)),
    "gpt": (gpt, classes(7, 3, 5)),
    "lstm in two pieces": (lstm_in_two_pieces, normal(5, 2, 3)),
    "unbatched lstm in two pieces": (lstm_in_two_pieces, normal(5, 3)),
    "LSTM both ways": (layer("LSTM", 7, 3, 2, batch_first=True, bidirectional=True), SEQUENCE),
    "LSTM dropping all": (layer("LSTM", 7, 3, 2, bias=False, dropout=1.0), SEQUENCE),
    "Linear": (layer("Linear", 7, 2), SEQUENCE),
    "Embedding": (layer("Embedding", 4, 3, padding_idx=-1), classes(4, 9)),
    "Conv1d": (layer("Conv1d", 4, 2, 3, stride=2, padding=1, dilation=2, groups=2), SEQUENCE),
    "Conv1d circular": (layer("Conv1d", 4, 2, 3, padding=2, padding_mode="circular"), SEQUENCE),
    "Conv2d same, reflect": (layer("Conv2d", 4, 2, (2, 3), padding="same", padding_mode="reflect"), IMAGE),
    "Conv2d replicate": (layer("Conv2d", 4, 2, 3, padding=(0, 2), bias=False, padding_mode="replicate"), IMAGE),
    "BatchNorm1d": (layer("BatchNorm1d", 3, eps=0.1, momentum=0.4), ROWS),
    "BatchNorm1d averaging": (layer("BatchNorm1d", 4, momentum=None, affine=False), SEQUENCE),
    "BatchNorm2d untracked": (layer("BatchNorm2d", 4, track_running_stats=False, bias=False), IMAGE),
    "LayerNorm": (layer("LayerNorm", (5, 6), eps=0.1, bias=False), IMAGE),
    "LayerNorm plain": (layer("LayerNorm", 7, elementwise_affine=False), SEQUENCE),
    "RMSNorm": (layer("RMSNorm", 7, eps=0.1), SEQUENCE),
    "GroupNorm": (layer("GroupNorm", 2, 4, eps=0.1), IMAGE),
    "MaxPool1d": (layer("MaxPool1d", 3, 2, 1, 2, return_indices=True), SEQUENCE),
    "MaxPool2d": (layer("MaxPool2d", 2, ceil_mode=True), IMAGE),
    "AvgPool1d": (layer("AvgPool1d", (4,), (3,), (1,), True, False), SEQUENCE),
    "AvgPool2d": (layer("AvgPool2d", 3, 2, 1, True, divisor_override=2), IMAGE),
    "AdaptiveAvgPool1d": (layer("AdaptiveAvgPool1d", 3), SEQUENCE),
    "AdaptiveAvgPool2d": (layer("AdaptiveAvgPool2d", (3, None)), IMAGE),
    "AdaptiveMaxPool1d": (layer("AdaptiveMaxPool1d", 3), SEQUENCE),
    "AdaptiveMaxPool2d": (layer("AdaptiveMaxPool2d", 4, return_indices=True), IMAGE),
    "Dropout of all": (layer("Dropout", 1.0), ROWS),
    "Dropout2d of all": (layer("Dropout2d", 1.0), IMAGE),
    **{name: (layer(name), SEQUENCE) for name in PLAIN.split()},
    "Hardsigmoid": (layer("Hardsigmoid"), SEQUENCE),
    "Flatten the middle": (layer("Flatten", 1, 2), IMAGE),
    "Hardtanh with bounds": (layer("Hardtanh", -0.5, 2.0), ROWS),
    "LeakyReLU with a slope": (layer("LeakyReLU", 0.2), ROWS),
    "ELU with alpha": (layer("ELU", 0.2), ROWS),
    "Softplus with beta": (layer("Softplus", 2.0, 3.0), ROWS),
    "Softmax": (layer("Softmax", 1), SEQUENCE),
    "LogSoftmax": (layer("LogSoftmax", -1), SEQUENCE),
    "CrossEntropyLoss": (
        layer("CrossEntropyLoss", weight=[1.0, 2.0, 0.5], ignore_index=1, reduction="sum", label_smoothing=0.1),
        normal(9, 3),
        classes(3, 9),
    ),
    "NLLLoss": (layer("NLLLoss", weight=[1.0, 2.0, 0.5], ignore_index=1), normal(9, 3), classes(3, 9)),
    "MSELoss": (layer("MSELoss", reduction="sum"), ROWS, ROWS),
    "L1Loss": (layer("L1Loss", reduction="none"), ROWS, ROWS),
    "SmoothL1Loss": (layer("SmoothL1Loss", beta=2.0), ROWS, ROWS),
    "BCELoss": (layer("BCELoss", weight=[1.0, 2.0], reduction="sum"), chances(3, 2), chances(3, 2)),
    "BCEWithLogitsLoss": (layer("BCEWithLogitsLoss", pos_weight=[1.0, 2.0]), normal(3, 2), chances(3, 2)),
}


def filled(name, *args, shape=(96, 32, 2, 3), **kwargs):
    return lambda torch: {"tensor": getattr(torch.nn.init, name)(torch.empty(shape), *args, **kwargs)}


def fresh(name, *args, **kwargs):
    return lambda torch: layer(name, *args, **kwargs)(torch).state_dict()


# For each name, what makes a dict of newly initialised tensors. Each is constant, or large enough to judge.
INITIALISED = {
    "Linear": fresh("Linear", 6, 4096),
    "Conv2d": fresh("Conv2d", 4, 4096, (1, 3), groups=2),
    "Embedding": fresh("Embedding", 4, 4096, padding_idx=1),
    "LSTM": fresh("LSTM", 4, 1024),
    "BatchNorm2d": fresh("BatchNorm2d", 2),
    "LayerNorm": fresh("LayerNorm", 2),
    "constant_": filled("constant_", 0.3),
    "eye_": filled("eye_", shape=(3, 5)),
    "uniform_": filled("uniform_", -1.0, 3.0),
    "normal_": filled("normal_", 2.0, 0.5),
    "trunc_normal_": filled("trunc_normal_", 1.0, 2.0, a=-1.0, b=6.0),
    "trunc_normal_ above the mean": filled("trunc_normal_", a=1.0, b=3.0),
    "xavier_uniform_": filled("xavier_uniform_", gain=2.0),
    "xavier_normal_": filled("xavier_normal_"),
    "kaiming_uniform_": filled("kaiming_uniform_", a=2.0),
    "kaiming_normal_": filled("kaiming_normal_", mode="fan_out", nonlinearity="tanh"),
    "orthogonal_": filled("orthogonal_", gain=3.0),
}


def build(torch, name, dtype):
    """Return the module called `name` with fixed weights, and a function that draws its inputs."""
    make, *draws = MODULES[name]
    random = np.random.RandomState(zlib.crc32(name.encode()))
    module = make(torch).to(dtype)
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.copy_(torch.tensor(random.normal(size=tuple(parameter.shape)) / 2))

    def draw_inputs():
        tensors = [torch.tensor(draw(random)) for draw in draws]
        return [x.to(dtype).requires_grad_() if x.is_floating_point() else x for x in tensors]

    return module, draw_inputs


def digests(torch, module, draw_inputs, call=None):
    """Train on two batches and evaluate a third. Return a digest of every output, gradient and buffer."""
    found = {}
    for phase in ("first", "second", "evaluation"):
        module.train(phase != "evaluation")
        inputs = draw_inputs()
        outputs = flat(torch, (call or module)(*inputs))
        tracked = [output for output in outputs if output.requires_grad]
        torch.autograd.backward(tracked, [torch.tensor(wave(output.shape, 2)).to(output.dtype) for output in tracked])
        found |= {f"{phase} output {at}": digest(output) for at, output in enumerate(outputs)}
        found |= {f"{phase} input grad {at}": digest(x.grad) for at, x in enumerate(inputs) if x.requires_grad}
    found |= {f"{name} grad": digest(parameter.grad) for name, parameter in module.named_parameters()}
    return found | {name: digest(buffer) for name, buffer in module.named_buffers()}


def record(torch):
    """Return everything that the tests compare."""
    recorded = {}
    for name in MODULES:
        module, draw_inputs = build(torch, name, torch.float64)
        recorded[name] = {
            "repr": repr(module),
            "state": describe(module.state_dict()),
            "digests": digests(torch, module, draw_inputs),
        }
    torch.manual_seed(0)
    for name, make in INITIALISED.items():
        recorded[f"initial {name}"] = {key: statistics(tensor) for key, tensor in make(torch).items()}
    return recorded


def describe(state):
    return [f"{key} {list(tensor.shape)} {str(tensor.dtype).rpartition('.')[2]}" for key, tensor in state.items()]


def flat(torch, result):
    return [result] if isinstance(result, torch.Tensor) else [leaf for part in result for leaf in flat(torch, part)]


def wave(shape, rate):
    return np.asarray(np.cos(np.arange(np.prod(shape, dtype=int)) * rate + 1).reshape(tuple(shape)))


def digest(tensor):
    """Return the shape, then the norm and a projection, which moves if any element does."""
    values = tensor.detach().double().numpy()
    sums = np.sqrt((values**2).sum()), (values * wave(values.shape, 0.7)).sum()
    return [list(values.shape), *(float(f"{total:.10g}") for total in sums)]


def statistics(tensor):
    """Return the deviation and three quantiles, which tell a uniform distribution from a normal one."""
    values = tensor.double().numpy()
    return [float(f"{figure:.4g}") for figure in (values.std(), *np.quantile(values, [0.01, 0.5, 0.99]))]
