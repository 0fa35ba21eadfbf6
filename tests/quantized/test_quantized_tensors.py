"""What the operator tables cannot hold: a quantized tensor's text, memory, copies, files and refusals."""

import copy
import io
import math
import pickle

import numpy as np
import pytest

import tenon
from tenon import nn

X = [[-1.0, 0.25, 0.75], [1.25, 30.0, 2.0]]


def per_tensor(library=tenon):
    return library.quantize_per_tensor(library.tensor(X), 0.5, 3, library.quint8)


def per_channel(library=tenon, zero_points=(1, 2)):
    parameters = library.tensor([0.5, 0.1]), library.tensor(zero_points)
    return library.quantize_per_channel(library.tensor(X), *parameters, 0, library.qint8)


def every_kind(library=tenon):
    wide = library.quantize_per_tensor(library.tensor(X), 1e-4, -7, library.qint32)
    return [per_tensor(library), per_tensor(library)[:, 1:].t(), per_channel(library), wide]


def test_printing_is_pytorchs():
    assert repr(per_tensor()[0, 0]) == (
        "tensor(-1., size=(), dtype=tenon.quint8,\n"
        "       quantization_scheme=tenon.per_tensor_affine, scale=0.5, zero_point=3)"
    )
    assert repr(per_channel()) == (
        "tensor([[-1.0000,  0.5000,  0.5000],\n"
        "        [ 1.2000, 12.5000,  2.0000]], size=(2, 3), dtype=tenon.qint8,\n"
        "       quantization_scheme=tenon.per_channel_affine,\n"
        "       scale=tensor([0.5000, 0.1000], dtype=tenon.float64),\n"
        "       zero_point=tensor([1, 2]), axis=0)"
    )


def test_attributes():
    q, c = per_tensor(), per_channel()
    assert (q.q_scale(), tenon.q_zero_point(q), q.qscheme()) == (0.5, 3, tenon.per_tensor_affine)
    assert (c.q_per_channel_axis(), c.q_per_channel_zero_points().tolist()) == (0, [1, 2])
    assert per_channel(zero_points=(0.5, 1.5)).qscheme() is tenon.per_channel_affine_float_qparams
    assert (q.is_quantized, q.is_sparse, q.layout, q.stride(), q.nbytes) == (True, False, tenon.strided, (3, 1), 6)
    assert (q[1, 1].item(), float(q[0, 0]), f"{q[1, 0]:.2f}", bool(q[0, 0])) == (30.0, -1.0, "1.50", True)
    assert (q.type(), tenon.iinfo(q.dtype).max) == ("tenon.quantized.QUInt8Tensor", 255)
    assert isinstance(q.dtype, tenon.dtype)
    assert q.to(tenon.quint8) is q.cpu() is q.contiguous() is q
    assert not tenon.ones(1).is_quantized


def test_assert_close_compares_schemes_and_values():
    tenon.testing.assert_close(per_tensor(), per_tensor())
    with pytest.raises(AssertionError, match="not close"):
        tenon.testing.assert_close(per_tensor(), per_tensor().relu())
    with pytest.raises(AssertionError, match="schemes"):
        tenon.testing.assert_close(per_tensor(), per_channel(), check_dtype=False)


def test_views_share_memory_and_int_repr_does_not():
    q = per_tensor()
    assert q[1].data_ptr() == q.data_ptr() + 3
    q.t()[0] = 4.2
    q.int_repr().zero_()
    assert q.dequantize()[:, 0].tolist() == [4.0, 4.0]


@pytest.mark.parametrize(
    "view", ["x.t()", "x.view(-1)", "x.view(2, 1, 3)", "x[None].expand(4, 2, 3)", "x.T[1:, 1]", "x[:0]"]
)
def test_a_view_keeps_each_channel_with_its_scale(view):
    for c in (per_channel(), per_channel(zero_points=(0.5, 1.5))):
        assert tenon.equal(eval(view, {"x": c}).dequantize(), eval(view, {"x": c.dequantize()}))


@pytest.mark.parametrize("scale", [0.0, math.inf, math.nan, 1e-50, 1e50])
def test_a_scale_that_float32_cannot_divide_by_is_refused(scale):
    x, scales, zeros = tenon.ones(2), tenon.tensor([1.0, scale], dtype=tenon.float64), tenon.zeros(2).int()
    for build in (
        lambda: tenon.quantize_per_tensor(x, scale, 0, tenon.qint8),
        lambda: tenon.quantize_per_channel(x, scales, zeros, 0, tenon.qint8),
        lambda: tenon._make_per_tensor_quantized_tensor(zeros, scale, 0),
        lambda: tenon.fake_quantize_per_tensor_affine(x, scale, 0, 0, 255),
        lambda: tenon.fake_quantize_per_channel_affine(x, scales.float(), zeros, 0, 0, 255),
    ):
        with pytest.raises(RuntimeError, match="finite and not zero"):
            build()


@pytest.mark.parametrize(
    "expression",
    [
        "q+q",
        "1-q",
        "-q",
        "q.sum()",
        "q.float()",
        "q.numpy()",
        "q.tolist()",
        "x@q.t()",
        "x.add_(q)",
        "x.copy_(q)",
        "q.view(tenon.uint8)",
        "c.view(3,2)",
        "c.relu()",
        "c.q_scale()",
        "x.to(tenon.qint8)",
        "tenon.zeros_like(q)",
        "x.new_ones(2,dtype=q.dtype)",
        "q.new_zeros(2)",
        "tenon.tensor([q[0,0]])",
        "x[q]",
        "tenon.cat([x,q])",
        "tenon.max(x,q)",
        "x.masked_fill(x>0,q[0,0])",
        "x.clamp(q)",
    ],
)
def test_the_integers_are_never_taken_for_values(expression):
    with pytest.raises(tenon.TenonError, match=r"quantiz|qint8|quint8"):
        eval(expression, {"q": per_tensor(), "c": per_channel(), "x": tenon.ones(2, 3), "tenon": tenon})


def through_file(format):
    def trip(value):
        tenon.save({"q": value}, file := io.BytesIO(), format=format)
        return tenon.load(io.BytesIO(file.getvalue()))["q"]

    return trip


@pytest.mark.parametrize(
    "trip",
    [
        copy.deepcopy,
        lambda x: pickle.loads(pickle.dumps(x)),
        *map(through_file, ("torch", "torch-legacy", "safetensors")),
    ],
)
def test_copies_and_files_are_equal_and_apart(trip):
    for q in [*every_kind(), per_channel(zero_points=(0.5, 1.5))]:
        twin = trip(q)
        assert twin.dtype is q.dtype
        assert tenon.equal(twin, q)
        assert not tenon.equal(twin.fill_(1), q)


@pytest.mark.filterwarnings("ignore")
def test_pytorch_and_tenon_read_each_others_files():
    torch = pytest.importorskip("torch")
    for writer, reader in ((torch, tenon), (tenon, torch)):
        writer.save(every_kind(writer), file := io.BytesIO(), **({"format": "torch"} if writer is tenon else {}))
        found = reader.load(io.BytesIO(file.getvalue()))
        assert all(map(reader.equal, found, every_kind(reader)))


def test_a_file_with_a_zero_scale_is_refused():
    tenon.save(per_tensor(), file := io.BytesIO(), format="torch-legacy")
    damaged = file.getvalue().replace(b"G" + np.array(0.5, ">f8").tobytes(), b"G" + bytes(8))
    with pytest.raises(tenon.TenonError, match="scale"):
        tenon.load(io.BytesIO(damaged))


def test_a_module_holds_and_loads_one():
    source, target = nn.Module(), nn.Module()
    source.weight = nn.Parameter(per_tensor(), requires_grad=False)
    target.register_buffer("weight", tenon.quantize_per_tensor(tenon.zeros(2, 3), 1.0, 0, tenon.quint8))
    target.load_state_dict(source.state_dict())
    assert tenon.equal(target.double().weight, per_tensor())


def test_one_that_crosses_a_compiled_functions_border_is_never_stale():
    with pytest.warns(tenon.CompileWarning):
        read = tenon.compile(lambda q: q.dequantize() + q.q_scale())
        found = [read(tenon.quantize_per_tensor(tenon.ones(1), s, 0, tenon.qint8)).item() for s in (0.5, 0.25)]
    assert found == [1.5, 1.25]
    with pytest.warns(tenon.CompileWarning):
        make = tenon.compile(lambda x: tenon.quantize_per_tensor(x, 0.5, 0, tenon.qint8))
        assert [make(tenon.tensor(x)).item() for x in (1.0, 2.0)] == [1.0, 2.0]


def test_kernels_round_as_references_do():
    x = tenon.arange(-5000, 5000) * 0.005
    whole = tenon.quantize_per_tensor(x, 0.3, 101, tenon.quint8).int_repr()
    parts = [tenon.quantize_per_tensor(part, 0.3, 101, tenon.quint8).int_repr() for part in x.split(1000)]
    assert tenon.equal(whole, tenon.cat(parts))


def test_an_int8_layer_is_exact_and_compiles():
    # The input spans 0 to 255 and the weight -128 to 127, so both scales are 1. Pairs of these products pass int16.
    random = np.random.RandomState(0)
    x, weight = random.randint(200, 256, (16, 256)), random.choice([-128, 127], (48, 256))
    integers, offsets, scale, zero_point = tenon.fbgemm_linear_quantize_weight(tenon.tensor(weight).float())
    packed, bias = tenon.fbgemm_pack_quantized_matrix(integers), tenon.zeros(48)

    def layer(x):
        return tenon.fbgemm_linear_int8_weight(x, integers, packed, offsets, scale, zero_point, bias)

    for run in (layer, tenon.compile(layer, fullgraph=True)):
        assert run(tenon.tensor(x).float()).tolist() == (x @ weight.T).tolist()
