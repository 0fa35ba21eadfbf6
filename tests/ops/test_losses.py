"""What the tables cannot show of losses, distances, embeddings and dropouts: large inputs, randomness and refusals."""

import numpy as np
import pytest
from scipy.spatial import distance

import tenon
from tenon import nn
from tenon.core.abstract import infer
from tenon.core.dims import symbol
from tenon.core.spec import Spec
from tenon.nn import functional as F


@pytest.mark.parametrize("p", [1.0, 2.0, 3.0])
def test_distances_of_many_points(p):
    tenon.manual_seed(0)
    x = tenon.randn(300, 5, dtype=tenon.float64, requires_grad=True)
    pairs, square = F.pdist(x, p), tenon.cdist(x, x, p, "donot_use_mm_for_euclid_dist")
    wanted = distance.pdist(x.detach().numpy(), "minkowski", p=p)
    np.testing.assert_allclose(pairs.detach().numpy(), wanted)
    np.testing.assert_allclose(square.detach().numpy(), distance.squareform(wanted))
    once, twice = (tenon.autograd.grad(each.sum(), x)[0].numpy() for each in (pairs, square))
    np.testing.assert_allclose(2 * once, twice, atol=1e-9)


def test_a_target_of_another_shape_broadcasts_with_a_warning():
    x = tenon.tensor([[1.0], [3.0]], requires_grad=True)
    with pytest.warns(UserWarning, match="differ in shape") as caught:
        loss = F.mse_loss(x, tenon.tensor([0.0, 1.0]))
    loss.backward()
    assert caught[0].filename == __file__
    assert (loss.item(), x.grad.tolist()) == (3.5, [[0.5], [2.5]])


def test_a_long_sequence_does_not_underflow():
    # Under uniform probabilities, one label has an alignment for each choice of its first and last step.
    time, classes = 2000, 30
    log_probs = tenon.full((time, 1, classes), -np.log(classes), dtype=tenon.float64)
    loss = F.ctc_loss(log_probs, tenon.tensor([[1]]), [time], [1])
    assert loss.item() == pytest.approx(time * np.log(classes) - np.log(time * (time + 1) / 2))


@pytest.mark.parametrize("label", [-1, 3])
def test_ctc_refuses_a_label_that_is_no_class(label):
    with pytest.raises(RuntimeError, match=f"^ctc_loss: target {label} is out of bounds"):
        F.ctc_loss(tenon.zeros(4, 1, 3), tenon.tensor([[label]]), [4], [1])


def test_a_bag_averages_the_gradient_of_a_repeated_row():
    table = tenon.zeros(4, 1, requires_grad=True)
    F.embedding_bag(tenon.tensor([[1, 2, 1, 3]]), table, mode="sum", scale_grad_by_freq=True).sum().backward()
    assert table.grad.flatten().tolist() == [0, 1, 1, 1]


def test_max_norm_rewrites_a_table_that_is_being_trained():
    table = nn.EmbeddingBag.from_pretrained(tenon.full((3, 4), 2.0), freeze=False, max_norm=2.0)
    table(tenon.tensor([[1, 1]])).sum().backward()
    np.testing.assert_allclose(table.weight.detach().numpy()[:, 0], [2, 1, 2], rtol=1e-6)
    assert table.weight.grad[:, 0].tolist() == [0, 1, 0]


@pytest.mark.parametrize("layer", [nn.AlphaDropout(0.3), nn.FeatureAlphaDropout(0.3)], ids=str)
def test_alpha_dropout_keeps_the_mean_and_variance(layer):
    tenon.manual_seed(0)
    x = tenon.randn(300, 300, 2, requires_grad=True)
    y = layer(x)
    y.sum().backward()
    assert (y.mean().item(), y.var().item()) == pytest.approx((0, 1), abs=0.02)
    assert (x.grad == 0).float().mean().item() == pytest.approx(0.3, abs=0.01)
    assert (y - x * x.grad)[x.grad != 0].std().item() < 1e-5


@pytest.mark.parametrize(("layer", "rank"), [(nn.Dropout1d(), 1), (nn.Dropout3d(), 3)])
@pytest.mark.parametrize("channels", [(40,), (5, 8)])
def test_whole_channels_are_dropped(layer, rank, channels):
    tenon.manual_seed(0)
    rows = layer(tenon.ones(*channels, *[3] * rank)).reshape(40, -1)
    assert (rows == rows[:, :1]).all()
    assert set(rows[:, 0].tolist()) == {0, 2}


B, T = symbol("B"), symbol("T")
SHAPES = {
    "huber_loss": (lambda x: F.huber_loss(x, x), ()),
    "kl_div": (lambda x: F.kl_div(x, x, reduction="batchmean"), ()),
    "nll_loss": (lambda x: F.nll_loss(x, x.argmax(1), reduction="none"), (B, 6)),
    "multi_margin_loss": (lambda x: F.multi_margin_loss(x[:, 0], x[:, 0].argmax(1), reduction="none"), (B,)),
    "ctc_loss": (lambda x: F.ctc_loss(x, x[0].long(), x[0, :, 0].long(), x[0, :, 0].long(), 0, "none"), (T,)),
    "cdist": (lambda x: tenon.cdist(x, x[0]), (B, T, T)),
    "instance_norm": (F.instance_norm, (B, T, 6)),
    "embedding_bag": (lambda x: F.embedding_bag(x.argmax(2), x[0]), (B, 6)),
}


@pytest.mark.parametrize("name", SHAPES)
def test_symbolic_sizes(name):
    function, shape = SHAPES[name]
    assert infer(function, Spec((B, T, 6), tenon.float32)).shape == shape


@pytest.mark.parametrize("p", [0.0, 0.5, 1.0, 2.0, 3.0, float("inf")])
def test_pdist_of_several_blocks_of_rows_is_cdist_above_its_diagonal(p):
    random = np.random.default_rng(0)
    x, (first, second) = tenon.tensor(random.standard_normal((261, 3)), requires_grad=True), np.triu_indices(261, 1)
    square = tenon.cdist(x, x, p, "donot_use_mm_for_euclid_dist")
    results, weights = (tenon.pdist(x, p), square[first, second]), tenon.tensor(random.standard_normal(len(first)))
    tenon.testing.assert_close(*results)
    tenon.testing.assert_close(*(tenon.autograd.grad(result, x, weights)[0] for result in results))


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda x: F.binary_cross_entropy(x, tenon.ones(1)), "input must be between 0 and 1"),
        (lambda x: F.gaussian_nll_loss(tenon.ones(1), tenon.ones(1), x), "var must not be negative"),
    ],
)
def test_a_compiled_loss_still_checks_its_values(loss, message):
    compiled = tenon.compile(loss, fullgraph=True)
    assert compiled(tenon.ones(1)).item() == 0
    with pytest.raises(tenon.TenonError, match=message):
        compiled(-tenon.ones(1))
