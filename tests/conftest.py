"""Keeps test runs repeatable, quick, and out of the user's kernel cache."""

import atexit
import gc
import os
import shutil
import tempfile

import pytest
from hypothesis import settings

# Set before any test imports Tenon. Workers and subprocesses inherit it, and so share what they compile.
if not os.environ.get("TENON_CACHE_DIR"):
    os.environ["TENON_CACHE_DIR"] = _cache = tempfile.mkdtemp(prefix="tenon-test-cache-")
    _owner = os.getpid()
    atexit.register(lambda: os.getpid() == _owner and shutil.rmtree(_cache, ignore_errors=True))

# Without bytecode, each process that a test starts would take four times as long to import Tenon.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# OpenBLAS's threads would spin for a while in each new process, and after each call.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

# No deadline: an example that compiles a kernel is far slower than the next.
settings.register_profile("tenon", derandomize=True, deadline=None, database=None)
settings.load_profile("tenon")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The tests themselves are millions of objects that live to the end, and each full collection would visit them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown(item, nextitem):
    """So are the reports, modules and caches that a file's tests leave behind."""
    if nextitem is None or nextitem.path != item.path:
        gc.collect()
        gc.freeze()
