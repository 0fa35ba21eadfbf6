"""Keeps test runs repeatable, and out of the user's kernel cache."""

import atexit
import os
import shutil
import tempfile

from hypothesis import settings

# Set before any test imports Tenon. Workers and subprocesses inherit it, and so share what they compile.
if not os.environ.get("TENON_CACHE_DIR"):
    os.environ["TENON_CACHE_DIR"] = _cache = tempfile.mkdtemp(prefix="tenon-test-cache-")
    _owner = os.getpid()
    atexit.register(lambda: os.getpid() == _owner and shutil.rmtree(_cache, ignore_errors=True))

# No deadline: an example that compiles a kernel is far slower than the next.
settings.register_profile("tenon", derandomize=True, deadline=None, database=None)
settings.load_profile("tenon")
