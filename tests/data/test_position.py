"""A loader's saved position."""

import io
import itertools

import pytest

import tenon
from tenon import mx
from tenon.data import randomness
from tenon.utils.data import DataLoader
from tests.data.samples import Lazy, Shared, noisy, plain, seed_everything


def as_lists(batch):
    return [part.asnumpy().tolist() for part in batch] if isinstance(batch[0], mx.nd.NDArray) else plain(batch)


LOADERS = {
    "shuffled": lambda workers: DataLoader(noisy(), 3, shuffle=True, num_workers=workers),
    "generator": lambda workers: DataLoader(noisy(), 3, True, generator=tenon.Generator(), num_workers=workers),
    "lazy sampler": lambda workers: DataLoader(noisy(), 3, sampler=Lazy(), num_workers=workers),
    "stream": lambda _: DataLoader(Shared(), 3, num_workers=2, persistent_workers=True),
    "gluon": lambda more: mx.gluon.data.DataLoader(noisy(14), 3, True, last_batch="rollover", num_workers=1 + more),
}


@pytest.mark.parametrize("make", LOADERS.values(), ids=LOADERS)
@pytest.mark.parametrize("taken", [0, 1, 4, 5], ids=["start", "middle", "last batch", "second pass"])
def test_a_new_loader_goes_on_from_any_position_with_any_workers(make, taken):
    def batches(loader):
        return map(as_lists, itertools.chain.from_iterable(itertools.repeat(loader)))

    seed_everything(0)
    stream, file = batches(first := make(1)), io.BytesIO()
    list(itertools.islice(stream, taken))
    tenon.save([first.state_dict(), randomness.snapshot()], file)
    expected = list(itertools.islice(stream, 6))

    seed_everything(1)
    position, generators = tenon.load(io.BytesIO(file.getvalue()))
    (second := make(0)).load_state_dict(position)
    randomness.restore(generators)
    assert list(itertools.islice(batches(second), 6)) == expected


def test_a_pass_that_was_left_resumes_unless_it_is_ended():
    first, second = DataLoader(range(3), None), DataLoader(range(3), None)
    next(iter(first))
    second.load_state_dict(first.state_dict())
    assert (list(second), list(second)) == ([1, 2], [0, 1, 2])
    first.end_pass()
    second.load_state_dict(first.state_dict())
    assert list(second) == [0, 1, 2]


def test_a_position_that_cannot_be_found_again_is_refused():
    next(iter(first := DataLoader(range(8), 2)))
    with pytest.raises(ValueError, match="over 8 samples, but this loader has 9"):
        DataLoader(range(9), 2).load_state_dict(first.state_dict())
    (other := DataLoader(range(8), 4)).load_state_dict(first.state_dict())
    with pytest.raises(RuntimeError, match="does not repeat the saved pass"):
        iter(other)
