import pytest

from tenon.codegen.target import runnable_targets


@pytest.fixture(params=runnable_targets(), ids=lambda target: target.name)
def target(request):
    return request.param


@pytest.fixture(params=[True, False], ids=["exact sizes", "any size"])
def specialise(request):
    return request.param
