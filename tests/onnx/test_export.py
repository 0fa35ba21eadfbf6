"""`tenon.onnx.export` of modules and functions: layers, dynamic axes, options and refusals."""

import io
import math

import numpy as np
import pytest

import tenon
from benchmarks import models
from tenon import nn, vision
from tenon.nn import functional as F
from tenon.onnx import OnnxExporterError, TrainingMode, export
from tests.onnx.runtime import assert_matches, operators, run, shapes

IMAGE = {0: "batch", 2: "height", 3: "width"}


@pytest.fixture(autouse=True)
def seeded():
    tenon.manual_seed(0)


def dynamic(model, x, axes, **options):
    return export(model, x, input_names=["x"], dynamic_axes={"x": axes}, **options)


def with_statistics(model):
    for name, buffer in model.named_buffers():
        if "running" in name:
            buffer.uniform_(0.5, 1.5)
    return model.eval()


def test_resnet18_is_whole_layers_and_takes_any_batch_of_any_size():
    model = with_statistics(models.resnet18())
    exported = dynamic(model, tenon.randn(1, 3, 224, 224), IMAGE)
    layers = {"Conv": 20, "BatchNormalization": 20, "Relu": 17, "Add": 8, "MaxPool": 1, "GlobalAveragePool": 1}
    assert operators(exported) == layers | {"Reshape": 1, "Gemm": 1}
    assert_matches(exported, model, tenon.randn(2, 3, 9, 12))


@pytest.mark.parametrize(
    ("opset", "wanted"), [(11, "Erf"), (17, "LayerNormalization"), (None, "Gelu"), (23, "Attention")]
)
def test_a_gpt_takes_any_batch_of_any_length(opset, wanted):
    model = models.gpt(20, 8, 2, 2)
    exported = dynamic(model, tenon.randint(20, (1, 4)), {0: "batch", 1: "length"}, opset_version=opset)
    assert wanted in operators(exported)
    assert shapes(exported.graph.output) == {"output": ["batch", "length", 20]}
    for shape in ((3, 7), (1, 1)):
        assert_matches(exported, model, tenon.randint(20, shape))


@pytest.mark.parametrize(
    ("layer", "name", "count"),
    [
        (lambda: nn.LSTM(3, 4, 2, batch_first=True), "LSTM", 2),
        (lambda: nn.LSTM(3, 4, bidirectional=True, bias=False, proj_size=2), "LSTM", 2),
        (lambda: nn.GRU(3, 4, 2, bidirectional=True), "GRU", 4),
        (lambda: nn.GRU(3, 4, bias=False), "GRU", 1),
        (lambda: nn.RNN(3, 4, nonlinearity="relu"), "RNN", 1),
    ],
)
def test_recurrent_layers_take_any_number_of_steps(layer, name, count):
    def model(x, layer=layer()):  # noqa: B008
        output, last = layer(x)
        return output, *(last if name == "LSTM" else [last])

    exported = dynamic(model, tenon.randn(2, 3, 3), [0, 1])
    assert operators(exported)[name] == count
    assert_matches(exported, model, tenon.randn(5, 4, 3))


def writing(x):
    y = x.transpose(2, 3).contiguous()
    y[:, 1] += 1
    z = x.transpose(2, 3).reshape(-1).zero_()  # A copy, so `x` keeps its values.
    x[..., ::2].mul_(2)
    return x, y, z


LAYERS = {
    "ConvTranspose": lambda: nn.ConvTranspose2d(4, 2, 3, stride=2, output_padding=1, groups=2),
    "InstanceNormalization": lambda: nn.Sequential(nn.InstanceNorm2d(4, affine=True), nn.GroupNorm(2, 4)),
    "AveragePool": lambda: nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False),
    "MaxPool": lambda: lambda x: (*F.max_pool2d(x, 3, 2, ceil_mode=True, return_indices=True), F.max_pool3d(x, 2)),
    "Resize": lambda: lambda x: (F.interpolate(x, scale_factor=2), F.interpolate(x, (5, 4), mode="bicubic")),
    "Gather": lambda: lambda x: (F.interpolate(x, (5, 4)), F.unfold(x, 2, padding=1)),
    "MatMul": lambda: nn.AdaptiveAvgPool2d(3),
    "GridSample": lambda: lambda x: F.grid_sample(x, x[:, :2].permute(0, 2, 3, 1), align_corners=False),
    "Pad": lambda: nn.ReflectionPad2d(2),
    "TopK": lambda: lambda x: (*x.topk(2), x.sort(2, descending=True).values),
    "DFT": lambda: lambda x: (tenon.fft.rfft2(x).abs(), tenon.fft.irfft(tenon.fft.rfft(x) * 2j, x.shape[3])),
    "Compress": lambda: lambda x: (x[x > 0], x.gt(1).nonzero()),
    "ScatterElements": lambda: writing,
    "Pow": lambda: lambda x: (x * x.shape[2] ** -0.5 + 1 / x.shape[3] + x.shape[0] / 2, x.var(2)),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layers_on_images_of_another_size(name):
    model = LAYERS[name]()
    exported = dynamic(model, tenon.randn(2, 4, 6, 8), IMAGE)
    assert name in operators(exported)
    assert_matches(exported, model, tenon.randn(3, 4, 7, 5))


def test_detection():
    def model(x, boxes, scores):
        kept = boxes[vision.batched_nms(boxes, scores, (scores > 0.5).long(), 0.2)]
        return kept, vision.roi_align(x, [kept], 2, aligned=True), vision.roi_pool(x, [kept], 2)

    def inputs(count):
        corners = tenon.rand(count, 2) * 4
        return tenon.randn(1, 2, 9, 9), tenon.cat([corners, corners + 3], 1), tenon.rand(count)

    exported = export(model, inputs(4), dynamic_axes={"boxes": [0], "scores": [0]})
    assert {"NonMaxSuppression", "RoiAlign", "MaxRoiPool"} <= operators(exported).keys()
    assert_matches(exported, model, *inputs(12))


def asserting(x):
    assert x.shape[1] <= 10
    return x


@pytest.mark.parametrize(
    ("model", "condition", "fitting", "unfitting"),
    [
        (lambda x: x + x[:, ::2].repeat_interleave(2, 1), "n divisible by 2", 10, None),
        (lambda x: x[:, :5], "n >= 5", 7, 4),
        (lambda x: x[:, :9], "n <= 8", 3, 12),
        (lambda x: tenon.fft.fft(x, 8).real, "n <= 8", 8, 9),
        (asserting, "n <= 10", 10, 11),
    ],
)
def test_the_graph_checks_what_the_model_needs_of_a_size(model, condition, fitting, unfitting):
    exported = dynamic(model, tenon.randn(2, 6), {1: "n"})
    assert [entry.value for entry in exported.metadata_props] == [condition]
    assert_matches(exported, model, tenon.randn(2, fitting))
    with pytest.raises(Exception, match=unfitting and f"the model needs {condition}"):
        run(exported, tenon.randn(2, unfitting or 7))


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (nn.Linear(6, 2), "has n features"),
        (lambda x: x if x.shape[1] > 3 else -x, "branches on whether n >= 4"),
        (lambda x: x if x.shape[1] == 1 else -x, "branches on whether n == 1"),
        (lambda x: x * len(x.T), "a number is needed"),
        (lambda x: x / math.sqrt(x.shape[1]), "needs the value of a float"),
        (lambda x: x if x.shape[1] / 2 > 1 else -x, "needs the value of a float"),
        (lambda x: x.cumprod(1), "cumprod"),
        (lambda x: tenon.combinations(x[0]), "combinations"),
    ],
)
def test_a_size_that_would_be_baked_in_is_refused(model, cause):
    with pytest.raises(OnnxExporterError, match=cause):
        dynamic(model, tenon.randn(2, 6), {1: "n"})


class Whitening(nn.Module):
    def forward(self, x):
        return tenon.linalg.inv(x)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (nn.Sequential(nn.ReLU(), Whitening()), r"linalg.inv in the layer '1' at .*test_export.py:\d+"),
        (lambda x: x.lgamma(), "lgamma"),
        (lambda x: x if x.sum() > 0 else -x, "reads a tensor's values"),
        (lambda x: x.unique(), "unique"),
        (tenon.fft.fft, "'output' is complex"),
        (lambda x: x.clone().expand(2, 3, 3).fill_(1), "fill_: it writes through an expanded view"),
        (lambda x: x[x[:, 0] > 0, [0, 2]], r"depends on data .*test_export.py:\d+: index: "),
        (lambda x: x[x > 0] + tenon.ones(4), r"depends on data .*: add: "),
        (lambda x: tenon.from_numpy(tenon.zeros(3).numpy()).copy_(x[0]), "copy_: it writes to the memory of a NumPy"),
    ],
)
def test_what_onnx_cannot_express_is_named_and_nothing_is_written(model, cause, tmp_path):
    (kept := tmp_path / "kept.onnx").write_bytes(b"old")
    for path in (kept, tmp_path / "new.onnx"):
        with pytest.raises(OnnxExporterError, match=cause):
            export(model, tenon.randn(3, 3), path)
    assert (list(tmp_path.iterdir()), kept.read_bytes()) == ([kept], b"old")


def test_a_mistake_beside_a_size_that_depends_on_data_is_still_the_models():
    with pytest.raises(tenon.ShapeError, match=r"^matmul: "):
        export(lambda x: x[x > 0].sum() + x @ tenon.ones(4), tenon.randn(3, 3))


@pytest.mark.parametrize(
    "model",
    [
        lambda x: x.roll(1, 1),
        lambda x: x.roll(1),
        lambda x: tenon.fmod(tenon.tensor(1), x.long() * 2 + 1),
        lambda x: 1 // (x.long() * 2 + 1) * x.long(),
        lambda x: tenon.linalg.det(x[:, :2]),
    ],
)
def test_remainders_quotients_of_one_and_determinants(model):
    exported = dynamic(model, tenon.randn(2, 6), {1: "n"})
    assert_matches(exported, model, tenon.arange(10.0).view(2, 5))


def test_work_on_weights_alone_needs_no_operator():
    weight, flag = tenon.randn(3, 3), tenon.tensor(True)

    def model(x):
        return x @ tenon.linalg.inv(weight) if flag else x

    exported = export(model, tenon.randn(2, 3))
    assert operators(exported) == {"MatMul": 1}
    assert_matches(exported, model, tenon.randn(2, 3))


class Caching(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.dropout, self.table = nn.BatchNorm1d(3), nn.Dropout(0.25), None

    def forward(self, x):
        if self.table is None:
            self.table = tenon.ones(3)
        return self.dropout(self.norm(x) * 0 + self.table)


def test_the_model_is_left_as_it_was_and_dropout_draws_afresh():
    model, x = Caching(), tenon.randn(2000, 3)
    state, generator = {name: value.clone() for name, value in model.state_dict().items()}, tenon.get_rng_state()
    assert (run(export(model, x), x)[0] == 1).all()
    (dropped,) = run(export(model, x, training=TrainingMode.PRESERVE), x)
    assert set(np.unique(dropped)) == {0, np.float32(4 / 3)}
    assert (dropped == 0).mean() == pytest.approx(0.25, abs=0.04)
    assert (model.table, model.dropout.training) == (None, True)
    assert all(map(tenon.equal, [*state.values(), generator], [*model.state_dict().values(), tenon.get_rng_state()]))


def test_nested_arguments_and_results_have_names():
    def model(pair, scale, *, extra):
        return {"sum": (pair[0] + pair[1]) * scale, "same": extra["a"], "again": extra["a"]}

    x = tenon.randn(2)
    exported = export(model, ([x, x], 3), kwargs={"extra": {"a": x}}, dynamic_axes={"pair_0": [0], "pair_1": [0]})
    assert list(shapes(exported.graph.input)) == ["pair_0", "pair_1", "extra_a"]
    assert list(shapes(exported.graph.output)) == ["sum", "same", "again"]
    found = run(exported, tenon.ones(3), tenon.full((3,), 2.0), x)
    assert [each.tolist() for each in found] == [[9, 9, 9], x.tolist(), x.tolist()]


def test_the_ways_to_store_weights(tmp_path):
    model, x = tenon.compile(nn.Linear(64, 64)), tenon.randn(1, 64)
    export(model, x, f=(file := io.BytesIO()), dynamic_shapes=({0: "batch"},))
    assert_matches(file.getvalue(), model.__wrapped__, tenon.randn(3, 64))
    export(model, x, path := tmp_path / "split.onnx", external_data=True)
    assert path.stat().st_size < 1000 < (tmp_path / "split.onnx.data").stat().st_size
    assert_matches(str(path), model.__wrapped__, x)
    bare = export(model, x, export_params=False)
    assert list(shapes(bare.graph.input)) == ["input", "weight", "bias"]
    assert run(bare, x, tenon.eye(64), tenon.zeros(64))[0].tolist() == x.tolist()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dynamic_axes": {"image": [0]}}, "names 'image', but the tensors are 'x', 'output'"),
        ({"dynamic_axes": {"x": [2]}}, "axis 2 of 'x', which has 2 axes"),
        ({"dynamic_axes": {"x": {0: "n", 1: "n"}}}, "axes of one name have one size"),
        ({"dynamic_axes": [0]}, "must be a dict"),
        ({"input_names": "x"}, "must be a list"),
        ({"output_names": ["a", "b"]}, "2 names for 1 tensors"),
        ({"output_names": ["x"]}, "two inputs or outputs are called 'x'"),
        ({"opset_version": 9}, "must be from 11"),
        ({"path": tenon.ones(1)}, "several arguments go in one tuple"),
    ],
)
def test_bad_arguments(options, cause):
    with pytest.raises(tenon.TenonError, match=f"onnx.export: .*{cause}"):
        export(lambda x: x + 1, tenon.ones(2, 3), **options)


@pytest.mark.parametrize("is_calibrated", [False, True])
def test_a_quantized_model_multiplies_integers(is_calibrated):
    layers = nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(32, 4)
    x = tenon.randn(2, 3, 4, 4)
    model = tenon.quantize(nn.Sequential(*layers).eval(), *[[x]] * is_calibrated)
    exported = dynamic(model, x, [0])
    assert "MatMulInteger" in operators(exported)
    assert_matches(exported, model, tenon.randn(3, 3, 4, 4))
