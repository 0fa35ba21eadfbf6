import collections
import copy

import numpy as np
import pytest

import tenon
from tenon import mx
from tenon.utils import data
from tenon.utils.data import DataLoader, default_collate
from tests.data.samples import Computed, Lazy, Shared, draws, noisy, plain, seed_everything

Point = collections.namedtuple("Point", "x y")


def test_collation_keeps_the_structure():
    samples = [{"p": Point(n, n / 2), "t": (np.uint8(n), "ab"[n]), "a": np.ones(2, ">f4"), "b": True} for n in (0, 1)]
    batch = default_collate(samples)
    assert (batch["p"].x.dtype, batch["p"].y.dtype, batch["p"].y.tolist()) == (tenon.int64, tenon.float64, [0, 0.5])
    assert (type(batch["t"]), batch["t"][0].dtype, batch["t"][1]) == (list, tenon.uint8, ("a", "b"))
    assert (batch["a"].tolist(), batch["b"].dtype) == ([[1, 1], [1, 1]], tenon.bool)
    assert default_collate([tenon.ones(1, requires_grad=True)] * 2).grad_fn is not None


@pytest.mark.parametrize(
    ("samples", "error"),
    [
        ([None], TypeError),
        ([np.array(["a"])], TypeError),
        ([[1], [1, 2]], RuntimeError),
        ([np.ones(1), np.ones(2)], RuntimeError),
    ],
)
def test_what_cannot_be_collated(samples, error):
    with pytest.raises(error, match="default_collate"):
        default_collate(samples)


@pytest.mark.parametrize("workers", [0, 2])
def test_batches_of_tensors_and_their_subsets(workers):
    whole = data.TensorDataset(tenon.arange(14).reshape(2, 7).T, tenon.arange(7.0))
    loader = DataLoader(data.Subset(whole, [6, 0, -2]), 2, num_workers=workers)
    assert (len(loader), plain(list(loader))) == (2, [[[[6, 13], [0, 7]], [6, 0]], [[[5, 12]], [5]]])
    joined = DataLoader(whole + whole, 4, drop_last=True, num_workers=workers)
    assert [labels.tolist() for _, labels in joined] == [[0, 1, 2, 3], [4, 5, 6, 0], [1, 2, 3, 4]]
    assert plain(list(DataLoader(np.eye(2), None, sampler=[1, 0], num_workers=workers))) == [[0, 1], [1, 0]]


def test_splits_and_samplers_cover_what_they_should():
    parts = data.random_split(range(11), [0.3, 0.3, 0.4], tenon.Generator().manual_seed(0))
    assert ([*map(len, parts)], sorted(sum(map(list, parts), []))) == ([4, 3, 4], [*range(11)])  # noqa: RUF017
    assert sorted(collections.Counter(data.RandomSampler(range(4), num_samples=10)).values()) == [2, 2, 3, 3]
    assert set(data.WeightedRandomSampler([0, 1, 0, 3], 200)) == {1, 3}
    assert sorted(data.SubsetRandomSampler([7, 3, 5])) == [3, 5, 7]


def test_ranks_share_the_indices():
    def shares(epoch=0, **options):
        samplers = [data.DistributedSampler(range(7), 3, rank, **options) for rank in range(3)]
        return [sampler.set_epoch(epoch) or list(sampler) for sampler in samplers]

    assert shares(shuffle=False) == [[0, 3, 6], [1, 4, 0], [2, 5, 1]]
    assert shares(shuffle=False, drop_last=True) == [[0, 3], [1, 4], [2, 5]]
    assert set().union(*shares()) == set(range(7))
    assert shares() == shares() != shares(epoch=1)


@pytest.mark.parametrize("order", [lambda: {"shuffle": True}, lambda: {"sampler": Lazy()}], ids=["shuffled", "lazy"])
def test_a_seed_fixes_batches_and_the_callers_draws_whatever_the_workers(order):
    def run(seed=0, **options):
        seed_everything(seed)
        loader = DataLoader(noisy(), 2, **order(), **options)
        return [(plain(batch), draws()) for _ in range(2) for batch in loader]

    alone = run()
    assert alone == run(num_workers=1) == run(num_workers=3, persistent_workers=True, prefetch_factor=1) != run(1)
    noise = np.array([batch[1:] for batch, _ in alone])
    assert np.unique(noise).size == noise.size


def test_gluons_loader_is_fixed_by_mxnets_seed():
    def run(workers):
        mx.random.seed(3)
        return [batch[2].asnumpy().tolist() for batch in mx.gluon.data.DataLoader(noisy(), 4, num_workers=workers)]

    assert run(1) == run(3)


def test_streams_take_turns_and_each_has_its_own_last_batch():
    def numbers(**options):
        return [batch[0].tolist() for batch in DataLoader(Shared(), 3, **options)]

    assert numbers() == [[0, 1, 2], [3, 4, 5], [6, 7, 8], [9, 10]]
    assert numbers(num_workers=2) == [[0, 2, 4], [1, 3, 5], [6, 8, 10], [7, 9]]
    assert numbers(num_workers=4, drop_last=True) == [[0, 4, 8], [1, 5, 9], [2, 6, 10]]


def test_a_streams_workers_keep_the_seed_that_worker_init_fn_gave():
    loader = DataLoader(Shared(), None, num_workers=2, worker_init_fn=lambda _: np.random.seed(5))
    assert [sample[2] for sample in loader][:2] == [np.random.RandomState(5).randn()] * 2


def test_persistent_workers_start_once_and_forget_a_pass_that_was_left():
    def mark(worker):
        info = data.get_worker_info()
        info.dataset.function = lambda index: (index, worker, info.seed)

    loader = DataLoader(Computed(None, 6), None, num_workers=2, persistent_workers=True, worker_init_fn=mark)
    first = list(loader)
    assert [sample[:2] for sample in first] == [[index, index % 2] for index in range(6)]
    assert next(iter(loader)) == first[0]
    assert list(loader) == first
    assert [(a[0], b[0]) for a, b in zip(loader, loader, strict=True)] == [(n, n) for n in range(6)]
    assert len(list(copy.deepcopy(loader))) == 6


def test_large_batches_stay_intact_whether_kept_or_dropped():
    images = Computed(lambda index: (np.full(5000 + 3000 * (index // 20), index), index), 120)
    kept = [batch for batch in DataLoader(images, 2, num_workers=2) if batch[1][0] % 8]
    assert len(kept) == 45
    assert all((pixels == labels[:, None]).all() for pixels, labels in kept)


def test_any_result_crosses_from_a_worker():
    whole = tenon.arange(60000.0).reshape(2, 3, 100, 100)
    turned = whole.contiguous(memory_format=tenon.channels_last)
    things = [turned, whole[:, 1, ::2], whole.bfloat16(), tenon.tensor(2), whole[:0], whole.numpy(), "x" * 99999]
    (result,) = DataLoader([0], collate_fn=lambda _: things, num_workers=1)
    assert all(tenon.equal(*pair) and pair[0].dtype == pair[1].dtype for pair in zip(result[:5], things, strict=False))
    assert (result[0].stride(), result[5].tolist(), result[6]) == (turned.stride(), whole.tolist(), things[6])


def test_a_worker_that_keeps_its_batch_cannot_change_the_callers():
    kept = []

    def collate(samples):
        for batch in kept:
            batch.zero_()
        kept.append(default_collate(samples))
        return kept[-1]

    batches = list(DataLoader(np.ones((6, 9999)), 2, collate_fn=collate, num_workers=1))
    assert [batch.min().item() for batch in batches] == [1, 1, 1]


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 0},
        {"num_workers": -1},
        {"shuffle": True, "sampler": [0]},
        {"batch_size": 2, "batch_sampler": [[0]]},
        {"batch_size": None, "drop_last": True},
        {"persistent_workers": True},
        {"prefetch_factor": 2},
        {"timeout": -1},
    ],
    ids=str,
)
def test_settings_that_contradict_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        DataLoader([0], **options)
