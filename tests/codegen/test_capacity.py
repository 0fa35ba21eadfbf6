"""A tensor that cannot fit is refused before its memory is touched, however it is asked for."""

import numpy as np
import pytest

import tenon
from tenon import mx, nn
from tenon.codegen import capacity, pages
from tenon.kernels import memory


@pytest.fixture(autouse=True)
def _a_small_container(monkeypatch):
    memory.empty_pool()
    for module in (capacity, memory):
        monkeypatch.setattr(module, "available_bytes", lambda: 100e6)


def wide(count):
    return tenon.ones(1).expand(count)


ROUTES = {
    "empty": lambda n: tenon.empty(n),
    "zeros": lambda n: tenon.zeros(n),
    "complex": lambda n: tenon.ones(n, dtype=tenon.complex64),
    "randn": lambda n: tenon.randn(n),
    "randperm": lambda n: tenon.randperm(n),
    "arange": lambda n: tenon.arange(n),
    "linspace": lambda n: tenon.linspace(0, 1, n),
    "empty_strided": lambda n: tenon.empty_strided((2,), (n,)),
    "window": lambda n: tenon.hann_window(n),
    "tril_indices": lambda n: tenon.tril_indices(n, 1),
    "tensor": lambda n: tenon.tensor(np.broadcast_to(np.float32(1), n)),
    "clone": lambda n: wide(n).clone(),
    "arithmetic": lambda n: wide(n) + 1,
    "cat": lambda n: tenon.cat([wide(n), wide(1)]),
    "repeat": lambda n: tenon.ones(1).repeat(n),
    "pad": lambda n: nn.functional.pad(tenon.ones(1), (0, n)),
    "sort": lambda n: wide(n).sort(),
}
EAGER_ROUTES = {
    "Tensor": lambda n: tenon.Tensor(n),
    "resize_": lambda n: tenon.ones(1).resize_(n),
    "bincount": lambda n: tenon.bincount(tenon.tensor([n])),
    "a layer": lambda n: nn.Linear(n, 1),
    "mx.nd.empty": lambda n: mx.nd.empty(n),
    "mx.nd.zeros": lambda n: mx.nd.zeros(n),
    "mx.nd.array": lambda n: mx.nd.array(np.broadcast_to(np.float32(1), n)),
}


@pytest.mark.parametrize("count", [10**8, 2**56])
@pytest.mark.parametrize("route", ROUTES | EAGER_ROUTES)
def test_an_eager_call_is_refused(route, count):
    with pytest.raises(tenon.OutOfMemoryError, match=r"cannot allocate .* only 0\.10 GB"):
        (ROUTES | EAGER_ROUTES)[route](count)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("route", ROUTES)
def test_a_compiled_call_is_refused(route, dynamic):
    with pytest.raises(tenon.OutOfMemoryError):
        tenon.compile(ROUTES[route], dynamic=dynamic)(10**8)


def test_temporaries_count():
    with pytest.raises(tenon.OutOfMemoryError):
        tenon.compile(lambda x: x.cumsum(0)[-1].clone())(wide(10**8))


def test_views_and_meta_tensors_need_no_memory():
    on_meta = tenon.ones(10**12, dtype=tenon.complex64, device="meta")
    assert wide(10**12)[1:].shape == (on_meta + on_meta)[1:].shape == (10**12 - 1,)


def test_a_refusal_by_the_system_is_the_same_error():
    with pytest.raises(tenon.OutOfMemoryError, match="the system refuses"):
        pages.aligned_block(2**60)
