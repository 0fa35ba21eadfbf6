"""The fuzzer's seeds are valid, and each parser refuses them cleanly when they are cut short."""

import pytest

from tests.fuzz.parsers import PARSERS, attempt


@pytest.mark.parametrize("name", PARSERS)
def test_seeds_parse_and_their_beginnings_do_no_harm(name):
    for seed in PARSERS[name].seeds():
        PARSERS[name].parse(seed)
        for size in range(0, len(seed), len(seed) // 12 + 1):
            attempt(name, seed[:size])
