"""Arrays cross to and from other libraries on the same memory, and a read-only one is never written."""

import copy
import gc
import importlib.util
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest

import tenon
from tenon import mx, nn, optim
from tenon.core.dtypes import ALL_DTYPES
from tenon.nn import functional as F
from tenon.utils import dlpack


def frozen(*shape):
    array = np.random.RandomState(0).rand(*shape).astype(np.float32)
    array.flags.writeable = False
    return array


@pytest.mark.parametrize("dtype", ALL_DTYPES, ids=str)
def test_a_capsule_shares_memory_and_keeps_it_alive(dtype):
    x = tenon.zeros(3, 4, dtype=dtype)[:, ::2].t()
    y = dlpack.from_dlpack(dlpack.to_dlpack(x))
    y[1, 2] = 1
    assert (y.dtype, y.stride(), x[1, 2].item()) == (dtype, x.stride(), 1)
    del x
    gc.collect()
    tenon.ones(3, 4, dtype=dtype)
    assert y.tolist() == [[0, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize("dtype", ALL_DTYPES, ids=str)
def test_pytorch_shares_memory_both_ways(dtype):
    torch = pytest.importorskip("torch")
    theirs = torch.from_dlpack(ours := tenon.zeros(2, 3, dtype=dtype).t())
    for back in (tenon.from_dlpack(theirs), tenon.as_tensor(theirs), tenon.from_dlpack(torch.to_dlpack(theirs))):
        assert (back.dtype, back.stride(), back.data_ptr()) == (dtype, (1, 3), ours.data_ptr())
        back[2, 1] = 1
    assert (str(theirs.dtype), theirs[2, 1].item()) == (f"torch.{dtype._name}", 1)
    assert ours.data_ptr() not in (tenon.tensor(theirs).data_ptr(), tenon.from_dlpack(theirs, copy=True).data_ptr())


def test_pytorch_gets_a_copy_of_what_it_would_mishandle():
    torch = pytest.importorskip("torch")
    torch.from_dlpack(tenon.from_numpy(array := frozen(3))).zero_()
    assert array.all()
    backwards = tenon.from_numpy(np.arange(3)[::-1])
    assert torch.from_dlpack(backwards).tolist() == [2, 1, 0]
    assert np.shares_memory(np.from_dlpack(backwards), backwards.numpy())


WITH_JAX = """
import jax.numpy as jnp, pytest, tenon
for name in "float32", "bfloat16", "int32":
    ours = tenon.from_dlpack(theirs := jnp.arange(4, dtype=name))
    assert (ours.dtype, ours.data_ptr()) == (getattr(tenon, name), theirs.unsafe_buffer_pointer())
    with pytest.raises(RuntimeError, match="read-only"):
        ours.add_(1)
    assert jnp.from_dlpack(ours).tolist() == [0, 1, 2, 3]
    assert jnp.from_dlpack(ours * 2).dtype == name
"""


@pytest.mark.skipif(importlib.util.find_spec("jax") is None, reason="JAX is not installed")
def test_jax_arrays_arrive_read_only():
    subprocess.run([sys.executable, "-c", WITH_JAX], check=True)  # JAX would warn at every later fork of this process.


def test_what_dlpack_refuses():
    tenon.from_dlpack(capsule := tenon.to_dlpack(tenon.ones(1)))
    with pytest.raises(RuntimeError, match="used already"):
        tenon.from_dlpack(capsule)
    with pytest.raises(RuntimeError, match="list does not support"):
        tenon.from_dlpack([1])
    with pytest.raises(BufferError, match="detach"):
        np.from_dlpack(tenon.ones(1, requires_grad=True))


def test_read_only_memory_leaves_read_only_or_as_a_copy():
    x = tenon.from_dlpack(array := frozen(3))
    for outside in (np.from_dlpack(x), np.asarray(x), x[1:].numpy()):
        assert np.shares_memory(outside, array)
        assert not outside.flags.writeable
    assert tenon.from_dlpack(tenon.to_dlpack(x)).data_ptr() != x.data_ptr()
    with pytest.raises(BufferError):
        x.__dlpack__(copy=False)


@pytest.mark.parametrize("trip", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)), tenon.clone])
def test_a_copy_of_a_read_only_reversed_array_is_writable(trip):
    array = frozen(3, 4)[::-1, ::-2]
    np.testing.assert_array_equal(trip(tenon.from_numpy(array)).add_(1), array + 1)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x * 2).exp().sum((0, 2)),
        lambda x: x @ x.mT,
        lambda x: F.max_pool2d(F.conv2d(x, x[:, :, :3, :3], padding=1), 2),
        lambda x: x.softmax(-1).cumsum(2)[:, [1, 0]],
    ],
)
def test_kernels_follow_negative_strides(function):
    array = frozen(4, 8, 32, 40)[::-1, :, ::-1, ::-1]
    wanted = function(tenon.tensor(array))
    for run in (function, tenon.compile(function, fullgraph=True)):
        tenon.testing.assert_close(run(tenon.from_numpy(array)), wanted, rtol=1e-4, atol=1e-4)


def descend(x, make):
    parameter = nn.Parameter(x)
    optimizer = make([parameter], lr=0.1)
    parameter.sum().backward()
    optimizer.step()


def accumulate(x):
    leaf = tenon.ones_like(x, requires_grad=True)
    leaf.grad = x
    leaf.sum().backward()


WRITES = {
    "in place": lambda x: x.add_(1),
    "through a view": lambda x: x.t()[1:].mul_(2),
    "through data": lambda x: x.data.zero_(),
    "through detach": lambda x: x.detach().view(-1).view(tenon.int32).fill_(1),
    "out": lambda x: tenon.exp(x * 2, out=x),
    "out of a product": lambda x: tenon.mm(x * 2, x * 3, out=x),
    "subscript": lambda x: x.__setitem__(0, 5),
    "mask": lambda x: x.__setitem__(x > 0.5, 5),
    "index_add_": lambda x: x.index_add_(0, tenon.arange(len(x)), x * 2),
    "scatter_": lambda x: x.scatter_(0, tenon.zeros(x.shape, dtype=tenon.int64), x * 2),
    "random": lambda x: x.normal_(),
    "activation": lambda x: F.leaky_relu(x, inplace=True),
    "running statistics": lambda x: F.batch_norm(x * 2, x[0], x[1], training=True),
    "max_norm": lambda x: F.embedding(tenon.arange(2), x, max_norm=0.1),
    "SGD": lambda x: descend(x, optim.SGD),
    "Adam": lambda x: descend(x, optim.Adam),
    "gradient": accumulate,
    "MXNet": lambda x: mx.nd.sgd_update(w := mx.nd.NDArray(x), mx.nd.ones(x.shape), lr=0.1, out=w),
}


@pytest.mark.parametrize("how", ["eager", "compiled", "compiled for a writable one"])
@pytest.mark.parametrize("name", WRITES)
def test_a_read_only_array_is_never_written(name, how):
    array = frozen(72, 72)
    write = WRITES[name] if how == "eager" else tenon.compile(WRITES[name])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tenon.CompileWarning)
        if how == "compiled for a writable one":
            write(tenon.from_numpy(array.copy()))
        with pytest.raises(RuntimeError, match="read-only"):
            write(tenon.from_numpy(array))
    np.testing.assert_array_equal(array, frozen(72, 72))
