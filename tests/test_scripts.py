"""What ordinary scripts call around their models."""

import copy
import io
import math
import pickle

import numpy as np
import pytest

import tenon
from tenon.testing import assert_close, make_tensor


@pytest.mark.parametrize(
    ("actual", "expected", "message"),
    [
        (tenon.tensor([1.0, 2.0]), tenon.tensor([1.0, 2.001]), r"1 / 2\n.* at index \(1,\)"),
        (tenon.tensor(2**60), tenon.tensor(2**60 + 1), "not close"),
        (tenon.ones(1), tenon.ones(1).double(), "dtypes"),
        (np.ones(1), np.ones(()), "shapes"),
        ({"a": [1, math.nan]}, {"a": [1, math.nan]}, r"at \['a'\]\[1\]"),
        ([1], [1, 2], "lengths"),
    ],
)
def test_assert_close_finds_differences(actual, expected, message):
    assert_close(expected, expected, equal_nan=True)
    with pytest.raises(AssertionError, match=message):
        assert_close(actual, expected)


@pytest.mark.parametrize("dtype", [tenon.bool, tenon.uint8, tenon.int64, tenon.bfloat16, tenon.float64], ids=str)
def test_make_tensor(dtype):
    x = make_tensor((20, 9), dtype=dtype, device="cpu", low=0, high=3, noncontiguous=True, exclude_zero=True)
    assert (x.shape, x.dtype, x.is_contiguous()) == ((20, 9), dtype, False)
    assert 0 < x.double().min() <= x.double().max() <= 3


def test_settings_are_honoured_or_refused():
    assert not (tenon.backends.mps.is_available() or tenon.accelerator.is_available())
    tenon.set_default_tensor_type("torch.DoubleTensor")
    dtype = tenon.ones(1).dtype
    tenon.set_default_tensor_type(tenon.FloatTensor)
    assert (dtype, tenon.ones(1).dtype) == (tenon.float64, tenon.float32)
    with pytest.raises(RuntimeError, match="runs on 'cpu'"):
        tenon.set_default_device("cuda")
    with tenon.random.fork_rng():
        first = tenon.rand(2)
    assert_close(tenon.compile(tenon.rand, mode="max-autotune", dynamic=True)(2), first)


def test_a_nested_checkpoint_comes_back():
    model = tenon.nn.Linear(2, 1)
    optimizer = tenon.optim.Adam(model.parameters())
    scheduler = tenon.optim.lr_scheduler.MultiStepLR(optimizer, [2])
    model(tenon.ones(2)).backward()
    optimizer.step()
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "scheduler": scheduler.state_dict()}
    state["notes"] = [
        3,
        -math.inf,
        None,
        "a",
        (1j, b"x", {2}),
        np.arange(2),
        tenon.bfloat16,
        tenon.Size([1]),
        {"a.b": tenon.ones(1), "a": {"b": tenon.zeros(1)}},
    ]
    tenon.save(state, file := io.BytesIO())
    assert repr(tenon.load(io.BytesIO(file.getvalue()), lambda storage, place: storage)) == repr(state)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
@pytest.mark.parametrize("size", [3, 600])
def test_copies_of_tensors_that_shared_memory_still_do(duplicate, size):
    base = tenon.ones(size, size) * 2
    whole, column, empty = duplicate([base, base.T[1], base[:0]])
    column.zero_()
    assert (whole[0, :3].tolist(), base[0, :3].tolist(), empty.shape) == ([2, 0, 2], [2, 2, 2], (0, size))


def test_the_pickle_of_a_borrowed_row_leaves_out_the_rest_of_the_array():
    row = tenon.from_numpy(np.arange(100_000.0).reshape(-1, 2)[7])
    pickled = pickle.dumps([row, row[1:]])
    assert len(pickled) < 2000
    whole, part = pickle.loads(pickled)
    part.zero_()
    assert whole.tolist() == [14, 0]
