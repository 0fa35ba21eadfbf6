"""Attention at sizes that take the tiled kernel, against its definition in other operators."""

import tracemalloc

import pytest

import tenon
from tenon.kernels.memory import empty_pool
from tenon.nn.functional import scaled_dot_product_attention as attention


def definition(q, k, v, attn_mask=None, is_causal=False, scale=None, enable_gqa=False):
    if enable_gqa:
        k, v = (x.repeat_interleave(q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    scores = q @ k.mT * (q.shape[-1] ** -0.5 if scale is None else scale)
    if attn_mask is not None:
        scores = scores.masked_fill(~attn_mask, -tenon.inf) if attn_mask.dtype is tenon.bool else scores + attn_mask
    if is_causal:
        scores = scores.masked_fill(tenon.ones(scores.shape[-2:]).triu(1).bool(), -tenon.inf)
    return scores.softmax(-1) @ v


def leaves(*shapes, dtype=tenon.float64):
    tenon.manual_seed(0)
    return [tenon.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes]


def with_gradients(out, inputs):
    return [out, *tenon.autograd.grad(out.sin().sum(), inputs)]


def assert_all_close(found, expected, tolerance=1e-10):
    for a, b in zip(found, expected, strict=True):
        tenon.testing.assert_close(a, b, atol=tolerance, rtol=tolerance, check_dtype=False)


@pytest.mark.parametrize("is_compiled", [False, True], ids=["eager", "compiled"])
@pytest.mark.parametrize(
    ("leading", "mask_shape", "options"),
    [
        ([(), (), ()], (75,), {"scale": -0.7}),
        ([(2, 1), (3,), (1, 1)], (2, 1, 70, 1), {"is_causal": True}),
        ([(2, 6), (2, 2), (2, 2)], (6, 70, 75), {"enable_gqa": True}),
        ([(2, 4), (1,), (2, 1)], (2, 1, 1, 75), {"enable_gqa": True, "is_causal": True}),
        ([(6,), (2,), (3,)], None, {"enable_gqa": True}),
    ],
    ids=["no batch", "broadcast", "grouped", "one shared head", "keys and values grouped differently"],
)
def test_values_and_gradients(leading, mask_shape, options, is_compiled):
    inputs = leaves(*((*batch, *size) for batch, size in zip(leading, [(70, 8), (75, 8), (75, 5)], strict=True)))
    mask = mask_shape and tenon.randn(mask_shape)
    function = tenon.compile(attention, fullgraph=True) if is_compiled else attention
    found, expected = (with_gradients(f(*inputs, mask, **options), inputs) for f in (function, definition))
    assert_all_close(found, expected)


def test_a_mask_that_requires_grad_receives_one():
    inputs = leaves(*[(2, 70, 8)] * 3, (70, 70))
    assert_all_close(*(with_gradients(f(*inputs), inputs) for f in (attention, definition)))


def test_gradients_differentiate_again():
    inputs = leaves(*[(2, 70, 8)] * 3)

    def second(function):
        first = tenon.autograd.grad(function(*inputs, is_causal=True).sin().sum(), inputs, create_graph=True)
        return with_gradients(sum(first), inputs)

    assert_all_close(second(attention), second(definition))


@pytest.mark.parametrize(("dtype", "tolerance"), [(tenon.float32, 2e-6), (tenon.bfloat16, 1e-2)])
def test_decoding_against_part_of_a_cache(dtype, tolerance):
    q, k, v = (x.detach().to(dtype) for x in leaves((1, 8, 1, 32), (1, 2, 600, 32), (1, 2, 600, 32)))
    inputs, mask = (q, k[:, :, :501], v[:, :, :501]), tenon.arange(501) < 333
    found = attention(*inputs, mask, enable_gqa=True)
    assert found.dtype is dtype
    assert_all_close([found], [definition(*(x.double() for x in inputs), mask, enable_gqa=True)], tolerance)


def test_heads_of_one_projection_merge_without_a_copy():
    q, k, v = tenon.randn(2, 70, 3, 4, 8).permute(2, 0, 3, 1, 4)
    assert attention(q, k, v).transpose(1, 2).is_contiguous()


def test_the_bits_do_not_depend_on_the_threads():
    inputs, before, results = leaves(*[(2, 600, 8)] * 3, dtype=tenon.float32), tenon.get_num_threads(), []
    try:
        for count in (1, 3):
            tenon.set_num_threads(count)
            results.append(with_gradients(attention(*inputs, is_causal=True), inputs))
    finally:
        tenon.set_num_threads(before)
    assert_all_close(*results, tolerance=0)


def test_memory_is_linear_in_the_length():
    length = 4096
    inputs, mask = leaves(*[(length, 8)] * 3, dtype=tenon.float32), tenon.arange(length) < 4000
    with_gradients(attention(*inputs, mask, is_causal=True), inputs)  # Compiling takes memory too.
    empty_pool()
    tracemalloc.start()
    try:
        with_gradients(attention(*inputs, mask, is_causal=True), inputs)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < length * length // 2  # An eighth of the scores.
