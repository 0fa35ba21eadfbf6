import gc

import pytest


@pytest.fixture
def no_collector():
    """Turn the cycle collector off, so that whatever is freed was freed by its reference count."""
    gc.disable()
    yield
    gc.enable()
