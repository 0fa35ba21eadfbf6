"""`tenon.quantize` computes what NumPy does on the same grids, and stays close to the float32 model."""

import copy
import io
import pickle

import numpy as np
import pytest

import tenon
import tenon.mx as mx
from tenon import nn
from tenon.nn import functional as F
from tenon.utils.data import DataLoader, TensorDataset


def normal(*shape, seed=0):
    return tenon.from_numpy(np.random.default_rng(seed).standard_normal(shape, np.float32))


def tokens(*shape):
    return tenon.from_numpy(np.random.default_rng(0).integers(50, size=shape))


def error(result, expected):
    return float((result - expected).detach().norm() / expected.detach().norm())


def nbytes(model):
    return sum(x.numel() * x.element_size() for x in model.state_dict().values())


def norm(channels):
    layer = nn.BatchNorm2d(channels)
    for tensor in (layer.weight, layer.running_var):
        nn.init.uniform_(tensor, 0.5, 1.5)
    for tensor in (layer.bias, layer.running_mean):
        nn.init.normal_(tensor, std=0.2)
    return layer


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 16, 3, padding=1), norm(16), nn.ReLU(inplace=True), nn.MaxPool2d(2))
        self.body = nn.Sequential(nn.Conv2d(16, 16, 3, padding=1, groups=16, bias=False), norm(16))
        self.head = nn.Linear(16 * 4 * 4, 10)

    def forward(self, x):
        x = self.stem(x)
        y = self.body(x)
        y += x
        y = F.max_pool2d(y.relu_(), 2)
        return self.head(y.view(len(y), -1))


class Tied(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.embedding, self.recurrent = nn.Embedding(50, 32, padding_idx=0), kind(32, 32, batch_first=True)
        self.head = nn.Linear(32, 50)
        self.head.weight = self.embedding.weight

    def forward(self, words):
        return self.head(self.recurrent(self.embedding(words))[0])

    def scores(self, states):
        return states @ self.embedding.weight.T


class Functional(nn.Module):
    def __init__(self):
        super().__init__()
        self.matrices = nn.ParameterList([normal(16, 24), normal(8, 24, seed=1)])
        self.attention, self.up = nn.MultiheadAttention(8, 2), nn.ConvTranspose1d(5, 5, 2)

    def forward(self, x):
        x = F.linear((x @ self.matrices[0]).tanh(), self.matrices[1].detach()) / 4
        return self.up(self.attention(x, x[:1], x[:1])[0] + x)


def mlp():
    return nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))


MODELS = {
    "mlp": (mlp, lambda batch: normal(batch, 64)),
    "cnn": (Residual, lambda batch: normal(batch, 3, 16, 16)),
    "encoder": (lambda: nn.TransformerEncoderLayer(32, 2, 64, batch_first=True), lambda batch: normal(batch, 5, 32)),
    "lstm": (lambda: Tied(nn.LSTM), lambda batch: tokens(batch, 4)),
    "gru": (lambda: Tied(nn.GRU), lambda batch: tokens(batch, 4)),
    "functional": (Functional, lambda batch: normal(batch, 5, 16)),
}


@pytest.fixture(autouse=True)
def _seed():
    tenon.manual_seed(0)


@pytest.mark.parametrize("is_static", [False, True], ids=["dynamic", "static"])
@pytest.mark.parametrize("name", MODELS)
def test_it_is_close_to_the_original_which_is_unchanged(name, is_static):
    make, draw = MODELS[name]
    model = make()
    before = copy.deepcopy(model.state_dict())
    quantized = tenon.quantize(model, draw(16) if is_static else None)
    assert model.training and not quantized.training and type(quantized) is type(model)
    assert all(tenon.equal(before[key], value) for key, value in model.state_dict().items())
    assert all(x.dtype is tenon.int8 or sum(size > 1 for size in x.shape) <= 1 for x in quantized.state_dict().values())
    for batch in (1, 7):
        assert 0 < error(quantized(draw(batch)), model.eval()(draw(batch))) < 0.04


@pytest.mark.parametrize(("name", "is_static"), [("cnn", True), ("encoder", False), ("gru", False), ("mlp", True)])
def test_compiled_results_are_the_eager_ones(name, is_static):
    make, draw = MODELS[name]
    quantized = tenon.quantize(make(), draw(16) if is_static else None)
    compiled = tenon.compile(quantized, fullgraph=True, dynamic=name == "mlp")
    for batch in (3, 3, 9) if name == "mlp" else (3, 3):
        assert error(compiled(draw(batch)), quantized(draw(batch))) < (1e-6 if is_static else 2e-3)


def on_grid(x, low, high):
    scale = (np.maximum(high, 0) - np.minimum(low, 0)) / 255
    zero_point = np.rint(-np.minimum(low, 0) / scale)
    return (np.clip(np.rint(x / scale) + zero_point, 0, 255) - zero_point) * scale


@pytest.mark.parametrize("rows", [2, 64], ids=["references", "kernels"])
@pytest.mark.parametrize("is_static", [False, True], ids=["dynamic", "static"])
def test_a_layer_multiplies_the_nearest_numbers_on_its_grids(is_static, rows):
    layer, x = nn.Linear(64, 48), normal(rows, 64)
    weight, bias, values = (each.detach().numpy().astype(np.float64) for each in (layer.weight, layer.bias, x))
    step = np.abs(weight).max(1, keepdims=True) / 127
    ends = (values.min() / 2, values.max() / 2) if is_static else (values.min(1)[:, None], values.max(1)[:, None])
    expected = on_grid(values, *ends) @ (np.rint(weight / step) * step).T + bias
    np.testing.assert_allclose(tenon.quantize(layer, x / 2 if is_static else None)(x).numpy(), expected, atol=1e-5)


def test_only_bytes_pass_between_calibrated_layers(capsys):
    x = normal(3, 3, 16, 16)
    compiled = tenon.compile(tenon.quantize(Residual(), normal(16, 3, 16, 16)), fullgraph=True)
    compiled(x)
    tenon.explain(compiled, x)
    lines = capsys.readouterr().out.splitlines()[1:-1]
    kernels = [line.split()[4] for line in lines]
    assert kernels[1:] == [
        "IntegerConvolution",
        "ByteMaxPool",
        "IntegerConvolution",
        "ByteMaxPool",
        *kernels[5:-1],
        "IntegerLinear",
    ]


def test_weights_take_a_quarter_of_the_bytes():
    model = nn.Sequential(nn.Embedding(500, 256), nn.Linear(256, 256), nn.LSTM(256, 256), nn.Conv2d(64, 64, 3))
    assert nbytes(tenon.quantize(model)) < 0.26 * nbytes(model)


@pytest.mark.parametrize("name", ["cnn", "lstm"])
def test_it_is_saved_and_loaded(name):
    make, draw = MODELS[name]
    quantized, x = tenon.quantize(make(), draw(16)), draw(2)
    tenon.save(quantized.state_dict(), file := io.BytesIO())
    loaded = [tenon.quantize(make(), draw(1)) for _ in range(2)]
    for other, assign in zip(loaded, (False, True), strict=True):
        other.load_state_dict(tenon.load(io.BytesIO(file.getvalue())), assign=assign)
    twins = [*loaded, pickle.loads(pickle.dumps(quantized)), copy.deepcopy(quantized)]
    expected = quantized(x)
    for buffer in quantized.buffers():
        buffer.zero_()
    assert all(tenon.equal(twin(x), expected) for twin in twins)


@pytest.mark.parametrize("assign", [False, True])
def test_packed_weights_follow_a_load(assign):
    x, (first, second) = normal(64, 64), (tenon.quantize(nn.Linear(64, 48)) for _ in range(2))
    compiled = tenon.compile(first, fullgraph=True)
    assert not tenon.equal(first(x), second(x)) and not tenon.equal(compiled(x), second(x))
    first.load_state_dict(second.state_dict(), assign=assign)
    assert tenon.equal(first(x), second(x)) and tenon.equal(compiled(x), second(x))


def test_children_and_other_methods_can_be_called():
    model, states = Tied(nn.LSTM), normal(3, 32)
    quantized = tenon.quantize(model)
    assert error(quantized.head(states), model.head(states)) < 0.02
    assert error(quantized.scores(states), model.scores(states)) < 0.02
    assert error(quantized.head.weight.dequantize(), model.head.weight) < 0.01
    with pytest.raises(RuntimeError, match=r"weight is kept as int8.*dequantize"):
        quantized.head.weight * 2


def test_shapes_and_products_are_counted_as_in_the_original():
    model, x = Tied(nn.LSTM), tokens(2, 4)
    assert tenon.summary(tenon.quantize(model), x).flops == tenon.summary(model, x).flops


def test_a_model_may_branch_on_its_data():
    class Branching(nn.Linear):
        def forward(self, x):
            y = super().forward(x)
            return super().forward(y) if y.abs().sum() > 0 else y

    model, x = Branching(8, 8), normal(2, 8)
    quantized = tenon.quantize(model, x)
    with pytest.warns(tenon.CompileWarning):
        assert tenon.equal(tenon.compile(quantized)(x), quantized(x))
    assert error(quantized(x), model(x)) < 0.02


def test_a_dynamic_row_does_not_depend_on_the_others():
    quantized, x = tenon.quantize(mlp()), normal(4, 64)
    x[1], x[2, 5], x[3] = x[1] * 1e30, np.nan, 0
    result = quantized(x)
    assert tenon.equal(result[0], quantized(x[0]))
    assert result.isfinite().all(1).tolist() == [True, True, False, True]
    assert quantized(x[:0]).shape == (0, 10)


def test_every_form_of_calibration_gives_the_same_ranges():
    model, x, labels = mlp(), normal(8, 64), tokens(8)
    forms = [
        x.numpy().astype(np.float64),
        x.split(3),
        ((part,) for part in x.split(4)),
        [(x, labels)],
        [{"input": x}],
        DataLoader(TensorDataset(x, labels), batch_size=4),
        mx.io.NDArrayIter(x.numpy(), labels.numpy(), batch_size=4),
    ]
    expected = tenon.quantize(model, x)
    assert float(expected[0].weight_input_scale) == pytest.approx(float(x.max() - x.min()) / 255)
    assert all(tenon.equal(tenon.quantize(model, form)(x), expected(x)) for form in forms)


@pytest.mark.parametrize("form", ["checkpoint", "module", "block", "converted"])
def test_a_loaded_mxnet_model_is_quantized(form, tmp_path):
    mx.random.seed(0)
    net, layers = mx.gluon.nn.HybridSequential(), mx.gluon.nn
    net.add(layers.Conv2D(8, 3), layers.BatchNorm(), layers.Activation("relu"), layers.MaxPool2D(), layers.Dense(5))
    net.initialize(mx.init.Xavier())
    x, prefix = normal(4, 3, 8, 8), str(tmp_path / "net")
    expected = net(mx.nd.from_tenon(x)).to_tenon()
    net(mx.sym.var("data")).save(f"{prefix}-symbol.json")
    arrays = {
        f"{'aux' if 'running' in name else 'arg'}:{name}": each.data() for name, each in net.collect_params().items()
    }
    mx.nd.save(f"{prefix}-0000.params", arrays)
    model = {
        "checkpoint": lambda: mx.model.load_checkpoint(prefix, 0),
        "module": lambda: mx.mod.Module.load(prefix, 0, label_names=None),
        "block": lambda: mx.gluon.SymbolBlock.imports(f"{prefix}-symbol.json", "data", f"{prefix}-0000.params"),
        "converted": lambda: mx.to_module(*mx.model.load_checkpoint(prefix, 0)),
    }[form]()
    quantized = pickle.loads(pickle.dumps(tenon.quantize(model, mx.nd.from_tenon(x))))
    assert [each.dtype for each in quantized.buffers() if each.ndim > 1].count(tenon.int8) == 2
    assert 0 < error(quantized(x), expected) < 0.03
    assert tenon.equal(quantized(mx.nd.from_tenon(x)).to_tenon(), quantized(x))
    assert error(tenon.compile(quantized, fullgraph=True)(x), quantized(x)) < 1e-6


def broken():
    model = mlp()
    model[2].weight.data[0, 0] = np.inf
    return model


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: tenon.quantize(len), TypeError, "model must be an nn.Module"),
        (lambda: tenon.quantize(mlp().double()), ValueError, "no float32 weight matrix"),
        (lambda: tenon.quantize(tenon.quantize(mlp())), ValueError, "quantized already"),
        (lambda: tenon.quantize(broken()), ValueError, "2.weight must hold finite values"),
        (lambda: tenon.quantize(mlp(), []), ValueError, "no batches"),
        (lambda: tenon.quantize(mlp(), 3), TypeError, "calibration must be a tensor"),
        (lambda: tenon.quantize(mlp(), normal(2, 64) / 0), ValueError, "gives 0.weight an infinite or NaN input"),
        (lambda: tenon.quantize(mlp(), normal(2, 63)), RuntimeError, "has 63 features"),
        (lambda: tenon.quantize(mlp())(normal(2, 64).double()), RuntimeError, "one dtype"),
    ],
)
def test_bad_input_is_refused(call, kind, message):
    with pytest.raises(kind, match=message):
        call()
    assert (normal(1).requires_grad_() * 2).requires_grad
