"""What each rank checks of parallel training: that it ends where one process does on the whole batches."""

import contextlib
import copy
import functools
import warnings

import pytest

import tenon
from tenon import distributed as dist
from tenon import nn
from tenon.distributed import wire
from tenon.distributed.optim import ZeroRedundancyOptimizer
from tenon.nn.parallel import DistributedDataParallel
from tenon.testing import assert_close

COUNTS = (8, 8, 3)
"""The last batch divides unevenly, and leaves one of four ranks with nothing."""
TINY_BUCKETS = 64 / 2**20


def network(seed=0, norm=nn.Identity):
    tenon.manual_seed(seed)
    return nn.Sequential(nn.Linear(5, 6), norm(6), nn.Tanh(), nn.Linear(6, 3)).double()


def batches(counts=COUNTS):
    tenon.manual_seed(1)
    return [(tenon.randn(count, 5).double(), tenon.randn(count, 3).double()) for count in counts]


def sgd(parameters):
    return tenon.optim.SGD(parameters, lr=0.1, momentum=0.9, weight_decay=0.01)


def loss_of(model, x, y, scale):
    return ((model(x) - y) ** 2).sum() * scale


def stepper(model, optimizer):
    def step(x, y, scale):
        optimizer.zero_grad()
        loss_of(model, x, y, scale).backward()
        optimizer.step()

    return step


def train(step, rank=0, size=1, counts=COUNTS):
    for x, y in batches(counts):
        step(x[rank::size].clone(), y[rank::size].clone(), tenon.tensor(size / len(x), dtype=tenon.float64))


def trained_alone(model, optimizer=sgd, counts=COUNTS):
    train(stepper(model, optimizer(model.parameters())), counts=counts)
    return model


def assert_alike(model, expected):
    assert_close(dict(model.state_dict()), dict(expected.state_dict()), rtol=1e-9, atol=1e-11)
    for parameter in model.parameters():
        dist.broadcast(firsts := parameter.detach().clone(), 0)
        assert firsts.equal(parameter)


def whole(function):
    return tenon.compile(function, fullgraph=True)


def check_eager_training(rank, size):
    for bucket_cap_mb in (None, TINY_BUCKETS):
        model = DistributedDataParallel(network(seed=rank), bucket_cap_mb=bucket_cap_mb)
        train(stepper(model, sgd(model.parameters())), rank, size)
        assert_alike(model.module, trained_alone(network()))


def check_compiled_training(rank, size):
    for is_eager in (False, rank == 1):
        model = DistributedDataParallel(network(seed=rank), bucket_cap_mb=TINY_BUCKETS)
        step = stepper(model, sgd(model.parameters()))
        train(step if is_eager else whole(step), rank, size)
        assert_alike(model.module, trained_alone(network()))


def check_compiled_modules(rank, size):
    for model in (whole(DistributedDataParallel(network())), DistributedDataParallel(whole(network()))):
        train(stepper(model, sgd(model.parameters())), rank, size, (8, 8))
        assert_alike(model.module, trained_alone(network(), counts=(8, 8)))


def check_buckets_set_off_during_backward(rank, size):
    if size == 1:
        return
    model, events, reduce = DistributedDataParallel(network(), bucket_cap_mb=0), [], wire.all_reduce
    model.module[0].weight.register_hook(lambda grad: events.append("first layer"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(wire, "all_reduce", lambda *arguments: events.append("bucket") or reduce(*arguments))
        model(batches()[0][0]).sum().backward()
    assert events == ["bucket", "bucket", "bucket", "first layer", "bucket"]

    model = DistributedDataParallel(network(), bucket_cap_mb=TINY_BUCKETS)
    train(step := whole(stepper(model, sgd(model.parameters()))), rank, size, (8,))
    names = [each.label.parts[0] for each in step._recordings._entries[0].variant.linked.executable.steps]
    assert "MatMul" in names[names.index("send bucket") : names.index("advance buckets")]


def check_no_sync(rank, size):
    for wrap in (lambda function: function, whole):
        model = DistributedDataParallel(network())
        optimizer, backward = (
            sgd(model.parameters()),
            wrap(lambda *batch, model=model: loss_of(model, *batch).backward()),
        )
        for x, y in batches((4 * size, 4 * size)):
            optimizer.zero_grad()
            for half, context in enumerate((model.no_sync(), contextlib.nullcontext())):
                rows = slice(4 * rank + 2 * half, 4 * rank + 2 * half + 2)
                with context:
                    backward(x[rows], y[rows], tenon.tensor(1 / 4, dtype=tenon.float64))
                dist.all_gather_object(grads := [None] * size, model.module[3].bias.grad[0].item())
                assert len(set(grads)) == (1 if half else size)
            optimizer.step()
        assert_alike(model.module, trained_alone(network(), counts=(4 * size, 4 * size)))


def check_which_backward_passes_are_averaged(rank, size):
    model = DistributedDataParallel(nn.Linear(1, 1, bias=False))
    weight, x, mean = model.module.weight, tenon.tensor([float(rank)]), (size - 1) / 2
    first, second = model(x), model(x) + (rank * weight).sum()
    first.backward()
    second.backward()
    assert weight.grad.item() == 3 * mean
    assert tenon.autograd.grad(model(x), weight)[0].item() == rank
    if rank == 0:  # The module within is this rank's own business.
        model.module(x + 1).backward()
        assert weight.grad.item() == 3 * mean + 1
    twin = copy.deepcopy(model)
    twin.zero_grad()
    twin(x).backward()
    assert twin.module.weight.grad.item() == mean


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        dtypes = tenon.float32, tenon.bfloat16, tenon.complex64, tenon.float32
        self.weights = nn.ParameterList(nn.Parameter(tenon.ones(2, dtype=dtype)) for dtype in dtypes)

    def forward(self, *chosen):
        return sum(self.weights[n].abs().float().sum() for n in chosen)


def check_unused_parameters(rank, size):
    chosen = (0, 1, 2) if rank == 0 else (0,)
    model = DistributedDataParallel(Branches(), find_unused_parameters=True)
    with warnings.catch_warnings(action="ignore", category=tenon.CompileWarning):
        for backward in (lambda: model(*chosen).backward(), tenon.compile(lambda: model(*chosen).backward())):
            model.zero_grad()
            backward()
            grads = [None if x.grad is None else x.grad[0].item() for x in model.parameters()]
            assert grads == [1, 1 / size, 1 / size, None]

    model = DistributedDataParallel(Branches())
    whole(lambda: (model(0) * rank).backward())()
    assert [None if x.grad is None else x.grad[0].item() for x in model.parameters()] == [(size - 1) / 2, *[None] * 3]
    with (
        pytest.raises(RuntimeError, match=r"weights\.1 .*find_unused_parameters") if rank else contextlib.nullcontext()
    ):
        model(*chosen[:2]).backward()


def check_buffers_follow_the_first_rank(rank, size):
    for wrap, is_shared in ((lambda x: x, True), (whole, True), (lambda x: x, False)):
        module = nn.Linear(1, 1)
        module.register_buffer("level", tenon.tensor(float(rank)))
        module.register_buffer("flags", tenon.tensor([rank == 0]))
        model = wrap(DistributedDataParallel(module, broadcast_buffers=is_shared))
        for is_training, is_due in ((True, True), (False, True), (False, False), (True, False), (True, True)):
            module.level.fill_(rank + 5)
            with tenon.set_grad_enabled(is_training):
                model(tenon.ones(1))
            assert module.level.item() == (5 if is_shared and is_due else rank + 5)
        assert module.flags.item() == (is_shared or rank == 0)


def check_sync_batch_norm(rank, size):
    for wrap, counts in ((lambda function: function, COUNTS), (whole, (8, 8))):
        model = DistributedDataParallel(nn.SyncBatchNorm.convert_sync_batchnorm(network(norm=nn.BatchNorm1d)))
        train(wrap(stepper(model, sgd(model.parameters()))), rank, size, counts)
        assert type(model.module[1]) is nn.SyncBatchNorm
        assert_alike(model.module, trained_alone(network(norm=nn.BatchNorm1d), counts=counts))

    tenon.manual_seed(0)
    images = tenon.randn(2 * size, 3, 4, 4) + 1000  # Squares of float32 would lose the variance.
    expected = nn.BatchNorm2d(3).double()(images.double())[rank::size]
    assert_close(nn.SyncBatchNorm(3)(images[rank::size]), expected.float(), rtol=1e-4, atol=1e-4)


def check_sharded_optimizer_state(rank, size):
    adam, counts = functools.partial(tenon.optim.Adam, lr=0.01), (8, 8, 8)
    alone = network()
    train(stepper(alone, plain := adam(alone.parameters())), counts=counts)
    for wrap in (lambda function: function, whole):
        model = DistributedDataParallel(network(), bucket_cap_mb=TINY_BUCKETS)
        optimizer = ZeroRedundancyOptimizer(model.parameters(), tenon.optim.Adam, lr=1.0)
        optimizer.param_groups[0]["lr"] = 0.01
        train(wrap(stepper(model, optimizer)), rank, size, counts)
        assert_alike(model.module, alone)
        dist.all_gather_object(held := [None] * size, len(optimizer.state))
        assert sum(held) == 4 and min(held) >= 1

    with pytest.raises(RuntimeError, match="consolidate_state_dict"):
        optimizer.state_dict()
    optimizer.consolidate_state_dict(size - 1)
    if rank == size - 1:
        assert_close(optimizer.state_dict()["state"], plain.state_dict()["state"])
    optimizer = ZeroRedundancyOptimizer(model.parameters(), tenon.optim.Adam)
    optimizer.load_state_dict(plain.state_dict())
    assert len(optimizer.state) == held[rank]
    train(stepper(model, optimizer), rank, size)
    train(stepper(alone, plain))
    assert_alike(model.module, alone)


def check_models_that_differ_are_refused_on_every_rank(rank, size):
    if size == 1:
        return
    last = size - 1
    with pytest.raises(RuntimeError, match=rf"rank 0 has weight \(2, 3\) .* rank {last} has weight \(3, 2\)"):
        DistributedDataParallel(nn.Linear(2, 3) if rank == last else nn.Linear(3, 2))
    with pytest.raises(RuntimeError, match=r"rank 0 has no further tensor, where rank 1 has bias \(2,\)"):
        DistributedDataParallel(nn.Linear(3, 2, bias=rank > 0))
