"""Sparse gradients in the optimizers, against dense ones or against the formula."""

import copy
import tracemalloc

import pytest

import tenon
from tenon import nn, optim
from tenon.testing import assert_close

BATCHES = [tenon.tensor(rows) for rows in ([[1, 3], [3, 0]], [[5, 1], [1, 1]], [[2, 3], [0, 0]])]


def trained(table, optimizer, clip=None, set_to_none=True, wrap=lambda step: step):
    def step(batch):
        optimizer.zero_grad(set_to_none)
        for part in (batch, batch[:1]):  # Gradients accumulate.
            (table(part) - 1).square().sum().backward()
        if clip is not None:
            clip(table.parameters(), 0.5)
        optimizer.step()

    step = wrap(step)
    for batch in BATCHES:
        step(batch)
    return table.weight


def twins(kind=nn.Embedding, **options):
    sparse = kind(7, 3, sparse=True, **options)
    dense = copy.deepcopy(sparse)
    dense.sparse = False
    return sparse, dense


OPTIMIZERS = {
    "sgd": lambda weights: optim.SGD(weights, 0.1),
    "momentum": lambda weights: optim.SGD(weights, 0.1, momentum=0.9, dampening=0.2, maximize=True),
    "nesterov": lambda weights: optim.SGD(weights, 0.1, momentum=0.9, nesterov=True),
    "adagrad": lambda weights: optim.Adagrad(weights, 0.1, lr_decay=0.1, initial_accumulator_value=0.5),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize("clip", [None, nn.utils.clip_grad_norm_, nn.utils.clip_grad_value_])
def test_steps_are_those_of_a_dense_gradient(name, clip):
    tables = twins(padding_idx=0)
    assert_close(*(trained(table, OPTIMIZERS[name](table.parameters()), clip, clip is None) for table in tables))
    assert tables[0].weight.grad.is_sparse


@pytest.mark.parametrize("options", [{"mode": "sum"}, {"mode": "mean", "padding_idx": 1}])
def test_bags(options):
    tables = twins(nn.EmbeddingBag, **options)
    assert_close(*(trained(table, optim.SGD(table.parameters(), 0.1)) for table in tables))
    assert tables[0].weight.grad.is_sparse


def test_sparse_adam_leaves_other_rows_and_their_means_alone():
    weight = nn.Parameter(tenon.randn(100, 4, dtype=tenon.float64))
    optimizer = optim.SparseAdam([weight], lr=0.1, eps=0.01)
    wanted, average, square = weight.detach().clone(), tenon.zeros_like(weight), tenon.zeros_like(weight)
    for count in (1, 2, 3):
        rows = tenon.randint(100, (60,))
        weight.grad = tenon.sparse_coo_tensor(rows[None], tenon.randn(60, 4, dtype=tenon.float64), (100, 4))
        optimizer.step()
        grad = weight.grad.to_dense()[rows]
        average[rows], square[rows] = 0.9 * average[rows] + 0.1 * grad, 0.999 * square[rows] + 0.001 * grad**2
        wanted[rows] -= (
            0.1 * (1 - 0.999**count) ** 0.5 / (1 - 0.9**count) * average[rows] / (square[rows].sqrt() + 0.01)
        )
    assert_close((weight.detach(), optimizer.state[weight]["exp_avg"]), (wanted, average))


@pytest.mark.parametrize(
    ("make", "sparse", "message"),
    [
        (optim.Adam, True, "Adam does not support sparse"),
        (optim.SparseAdam, False, "does not support dense"),
        (lambda weights: optim.SGD(weights, weight_decay=0.1), True, "weight_decay is not compatible"),
    ],
)
def test_refusals(make, sparse, message):
    table = nn.Embedding(7, 3, sparse=sparse)
    with pytest.raises(RuntimeError, match=message):
        trained(table, make(table.parameters()))


@pytest.mark.parametrize("is_sparse_first", [True, False])
def test_a_tied_weight_gets_a_dense_gradient(is_sparse_first):
    grads = []
    for table in twins():
        losses = [table(BATCHES[0]).sum(), table.weight.square().sum(), table(BATCHES[1]).sum() + table.weight.sum()]
        for loss in losses if is_sparse_first else reversed(losses):
            loss.backward()
        grads.append(table.weight.grad)
    assert_close(*grads)


def test_a_computed_weight_passes_the_gradient_on():
    weight = tenon.zeros(4, 2, requires_grad=True)
    nn.functional.embedding(tenon.tensor([1, 1]), weight.exp(), sparse=True).sum().backward()
    assert weight.grad.tolist() == [[0, 0], [2, 2], [0, 0], [0, 0]]


@pytest.mark.parametrize("kind", [optim.SGD, optim.Adagrad, optim.SparseAdam])
def test_a_step_allocates_nothing_of_the_tables_size(kind):
    table = nn.EmbeddingBag.from_pretrained(tenon.zeros(10**6, 4), freeze=False, sparse=True)
    optimizer = kind(table.parameters())
    trained(table, optimizer)
    tenon.kernels.memory.empty_pool()
    tracemalloc.start()
    trained(table, optimizer, nn.utils.clip_grad_norm_, set_to_none=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**6


@pytest.mark.parametrize("kind", [optim.SGD, optim.SparseAdam])
@pytest.mark.parametrize("is_whole", [True, False])
def test_compiled_training_falls_back(kind, is_whole):
    table, twin = twins()
    twin.sparse = True
    with pytest.warns(tenon.CompileWarning, match="sparse"):
        if is_whole:
            trained(table, kind(table.parameters()), wrap=tenon.compile)
        else:
            trained(tenon.compile(table), kind(table.parameters()))
    assert table.weight.grad.is_sparse
    assert_close(table.weight, trained(twin, kind(twin.parameters())))
