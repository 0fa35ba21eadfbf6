import collections
import os

import pytest

from tenon.codegen.target import runnable_targets

TARGETS = runnable_targets()


@pytest.fixture(params=TARGETS, ids=lambda target: target.name)
def target(request):
    return request.param


@pytest.fixture(params=[True, False], ids=["exact sizes", "any size"])
def specialise(request):
    return request.param


def pytest_collection_modifyitems(config, items):
    """Let each case meet every target and both kinds of kernel, but not every pair: nearly all its time is LLVM's.

    `make guard-pages` runs every pair, and so does naming a test.
    """
    if os.environ.get("TENON_TEST_THOROUGH") or len(TARGETS) == 1 or any("::" in name for name in config.args):
        return
    tests = collections.defaultdict(lambda: collections.defaultdict(list))
    for item in items:
        settings = dict(item.callspec.params) if hasattr(item, "callspec") else {}
        if "specialise" in settings and settings.pop("target", None) in TARGETS:
            del settings["specialise"]
            tests[item.function][*map(id, settings.values())].append(item)
    left_out = {
        item
        for cases in tests.values()
        for number, pairs in enumerate(cases.values())
        if len(pairs) == 2 * len(TARGETS)
        for item in pairs
        if (number + TARGETS.index(item.callspec.params["target"]) + item.callspec.params["specialise"]) % 2 == 0
    }
    items[:] = [item for item in items if item not in left_out]
    config.hook.pytest_deselected(items=list(left_out))
