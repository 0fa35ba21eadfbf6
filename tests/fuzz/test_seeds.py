"""The fuzzer's seeds are valid, and each parser refuses them cleanly when they are cut short."""

import pytest

from tests.fuzz.parsers import PARSERS, attempt


@pytest.mark.parametrize("name", PARSERS)
def test_seeds_parse_and_their_beginnings_do_no_harm(name):
    for seed in PARSERS[name].seeds():
        PARSERS[name].parse(seed)
        for size in range(0, len(seed), len(seed) // 12 + 1):
            attempt(name, seed[:size])


def test_an_empty_idx_file_of_a_vast_shape_is_refused():
    with pytest.raises(PARSERS["idx"].refusal, match="is damaged: it claims the shape"):
        PARSERS["idx"].parse(b"\0\0\x08\x03" + bytes(4) + b"\xff" * 8)
