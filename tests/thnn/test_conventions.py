"""What all passes share, and the corners that no recording shows."""

import math
import re
from pathlib import Path

import pytest

import tenon
from tenon import thnn
from tenon.core.abstract import infer
from tenon.core.dims import symbol
from tenon.core.spec import Spec
from tests.thnn.harness import PASSES

PAGE = (Path(__file__).parents[2] / "docs" / "thnn.md").read_text(encoding="utf-8")


def test_the_page_lists_every_kernel_and_its_example_runs():
    assert [kernel for kernel in PASSES if f"`{kernel}`" not in PAGE] == []
    names = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], names)
    assert names["output"].shape == (8, 16, 30, 28)


def test_an_output_of_the_right_shape_keeps_its_memory():
    block = tenon.zeros(2, 3)
    thnn.Square_updateOutput(tenon.tensor([2.0, 3.0]), block[:, 1])
    assert block.tolist() == [[0, 4, 0], [0, 9, 0]]


def test_a_resized_output_is_dense_and_has_its_own_memory():
    input, output = tenon.ones(2, 3).T, tenon.empty(7)
    thnn.TemporalReplicationPadding_updateOutput(input, output, 0, 0)
    assert output.is_contiguous()
    output.zero_()
    assert input.sum() == 6


def test_in_place_the_output_follows_each_input():
    first, second, output = tenon.tensor([-1.0, 2.0]), tenon.tensor([3.0, -4.0]), tenon.empty(0)
    for input in (first, second):
        thnn.Threshold_updateOutput(input, output, 0, 9, True)
    output += 1
    assert (first.tolist(), second.tolist()) == ([9, 2], [4, 10])


@pytest.mark.parametrize("shape", [(), (1,)])
def test_a_loss_keeps_the_shape_of_an_output_with_one_element(shape):
    output = tenon.zeros(shape)
    thnn.MSECriterion_updateOutput(tenon.tensor([1.0, 3.0]), tenon.zeros(2), output, True, True)
    assert (output.shape, output.item()) == (shape, 5)


def test_passes_leave_no_history_and_refuse_an_output_that_has_some():
    parameter, output = tenon.ones(2, requires_grad=True), tenon.empty(0)
    thnn.Tanh_updateOutput(parameter, output)
    assert not output.requires_grad
    with pytest.raises(RuntimeError, match="Tanh_updateOutput: output requires grad"):
        thnn.Tanh_updateOutput(output, parameter)


def test_a_missing_argument_is_named():
    with pytest.raises(TypeError, match=r"SoftMax_updateOutput: missing a required argument: 'dim'"):
        thnn.SoftMax_updateOutput(tenon.ones(2), tenon.empty(0))


def test_a_fault_that_ops_finds_is_told_in_thnn_names():
    with pytest.raises(RuntimeError, match=r"\(padH, padW\) \(0, 2\) is more than half of \(kH, kW\)"):
        thnn.SpatialAveragePooling_updateOutput(tenon.ones(1, 4, 4), tenon.empty(0), 2, 2, 1, 1, 2, 0, False, True)


def test_an_output_that_cannot_be_written_stops_the_others():
    output, mean, variance = tenon.zeros(3, 2), tenon.zeros(2), tenon.ones(2)
    saved = tenon.empty(0), tenon.zeros(1).expand(2)
    with pytest.raises(RuntimeError, match="cannot write save_std"):
        thnn.BatchNormalization_updateOutput(tenon.rand(3, 2), output, None, None, mean, variance, *saved, True, 0.1, 0)
    assert not output.any() and not mean.any()


def test_image_sizes_may_be_symbolic():
    def convolve(input, weight, output):
        thnn.SpatialConvolutionMM_updateOutput(input, output, weight, None, None, None, 3, 5, 2, 1, 1, 0)
        return output

    n, h, w = map(symbol, "nhw")
    specs = (Spec(shape, tenon.float32) for shape in ((n, 2, h, w), (4, 30), (0,)))
    assert infer(convolve, *specs).shape == (n, 4, h - 4, (w - 1) // 2 + 1)


def test_unbatched_upsampling_is_that_of_a_batch_of_one():
    image, output, gradient = tenon.tensor([[[0.0, 2.0]]]), tenon.empty(0), tenon.empty(0)
    thnn.SpatialUpSamplingBilinear_updateOutput(image, output, 1, 3)
    thnn.SpatialUpSamplingBilinear_updateGradInput(output, gradient, 1, 1, 1, 2, 1, 3)
    assert (output.tolist(), gradient.tolist()) == ([[[0, 1, 2]]], [[[0.5, 2.5]]])
    thnn.SpatialUpSamplingNearest_updateOutput(image, output, 2)
    thnn.SpatialUpSamplingNearest_updateGradInput(image, output, gradient, 2)
    assert (output.tolist(), gradient.tolist()) == ([[[0, 0, 2, 2]] * 2], [[[0, 8]]])


def test_random_slopes_lie_between_the_bounds_and_follow_the_generator():
    input, outputs, noise = -tenon.ones(1000), (tenon.empty(0), tenon.empty(0)), tenon.empty(0)
    for output in outputs:
        thnn.RReLU_updateOutput(input, output, noise, 0.1, 0.3, True, False, tenon.Generator().manual_seed(1))
    assert all(output.equal(-noise) for output in outputs)
    assert 0.1 <= noise.min() < 0.11 and 0.29 < noise.max() <= 0.3


def test_the_root_of_zero_has_no_gradient():
    input, gradient = tenon.tensor([0.0, 4.0]), tenon.empty(0)
    thnn.Sqrt_updateGradInput(input, tenon.ones(2), gradient, input.sqrt())
    assert gradient.tolist() == [0, 0.25]


def test_a_divergence_skips_targets_that_are_not_positive():
    output = tenon.empty(0)
    thnn.DistKLDivCriterion_updateOutput(tenon.zeros(3), tenon.tensor([-1.0, 0.0, 2.0]), output, False, False)
    assert output.tolist() == pytest.approx([0, 0, 2 * math.log(2)])


@pytest.mark.parametrize(("gradOutput", "factor"), [(None, 1), (tenon.tensor([3.0]), 3), (tenon.zeros(2), 1)])
def test_l1_cost_is_scaled_only_by_one_number(gradOutput, factor):
    gradient = tenon.empty(0)
    thnn.L1Cost_updateGradInput(tenon.tensor([-2.0, 5.0]), gradOutput, gradient)
    assert gradient.tolist() == [-factor, factor]


def test_sparse_rows_are_counted_for_an_empty_output_and_padding_is_skipped():
    triples, output = tenon.tensor([[2.0, 3, 2], [0, 0, 0]]), tenon.empty(0)
    weight, bias = tenon.tensor([[1.0, 2, 3]]), tenon.ones(1)
    thnn.SparseLinear_updateOutput(triples, output, weight, bias)
    thnn.SparseLinear_updateParameters(weight, bias, tenon.ones(1, 3), tenon.ones(1), triples, 0.5)
    assert (output.tolist(), weight.tolist(), bias.tolist()) == ([[1], [7]], [[1, 2, 2.5]], [0.5])


@pytest.mark.parametrize(("triple", "what"), [([1, 0, 1], "feature"), ([1, 4, 1], "feature"), ([3, 1, 1], "row")])
def test_a_sparse_entry_out_of_range_changes_no_gradient(triple, what):
    gradients, parameters = (tenon.zeros(1, 3), tenon.zeros(1)), (tenon.ones(1, 3), tenon.ones(1))
    triples = tenon.tensor([[1.0, 1, 1], triple])
    with pytest.raises(IndexError, match=f"SparseLinear_accGradParameters: input names a {what}"):
        thnn.SparseLinear_accGradParameters(triples, tenon.ones(2, 1), *gradients, *parameters, 0.1, 1)
    assert not any(gradient.any() for gradient in gradients)


def test_fused_cells_on_generated_kernels_agree_with_their_own_rows():
    def passes(input, hidden, state, grad):
        results = [tenon.empty(0) for _ in range(9)]
        h, storage, by_input, by_hidden, by_h, output, cell, by_gates, by_cell = results
        thnn.GRUFused_updateOutput(input[:, :201], hidden[:, :201], None, None, state, h, storage)
        thnn.GRUFused_updateGradInput(by_input, by_hidden, grad, by_h, storage)
        thnn.LSTMFused_updateOutput(gates := input.clone(), hidden, None, None, state, output, cell)
        thnn.LSTMFused_updateGradInput(gates, by_gates, state, cell, grad, -grad, by_cell)
        return tenon.cat(results, 1)

    batch = [tenon.randn(65, width) for width in (268, 268, 67, 67)]
    assert passes(*batch)[-2:].allclose(passes(*(x[-2:] for x in batch)), atol=1e-5)
