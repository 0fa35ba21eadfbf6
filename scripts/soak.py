"""Checks that memory stays flat over many training steps, and over many functions that are compiled and dropped.

python -m scripts.soak [--steps 100000] [--functions 1000]
"""

import argparse
import gc
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import tenon
from tenon import nn

SLACK_BYTES = 3 << 20
"""What the allocators' own bookkeeping may add to a run of any length: it can come a huge page at a time."""

BYTES_PER_KERNEL = 2048
"""llvmlite never frees a part of each pass builder, and a builder cannot serve twice."""

WARM_UP = 2500
"""Enough calls to fill the bounded caches, of which the largest holds the source of 2,048 kernels."""


def resident_bytes() -> int:
    """Return the memory that this process occupies, which includes LLVM's and the machine code."""
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def growth(action: Callable[[int], object], count: int, warm_up: int = WARM_UP) -> int:
    """Return the bytes gained over `count` calls of `action`, after `warm_up` others."""
    for number in range(count, count + warm_up):
        action(number)
    before = resident_bytes()
    for number in range(count):
        action(number)
    return resident_bytes() - before


def training(decorator: Callable) -> Callable[[int], object]:
    """Return one step of training a tiny model on a new batch."""
    model = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 3))
    optimizer = tenon.optim.Adam(model.parameters())

    @decorator
    def step(x, labels):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    x, labels = tenon.randn(6, 4), tenon.randint(0, 3, (6,))
    return lambda number: step(x.clone(), labels).item()


def compile_and_drop(number: int) -> None:
    """Run a function whose constant, and so whose machine code, no other has."""
    result = tenon.compile(lambda x: x * 2 + number, fullgraph=True)(tenon.ones(8))
    assert result.tolist() == [2 + number] * 8


def main() -> int:
    """Print each run's growth, and fail if any is more than its allowance."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--functions", type=int, default=1_000)
    options = parser.parse_args()
    runs = {
        "compiled steps": (training(tenon.compile(fullgraph=True)), options.steps, 0),
        "eager steps": (training(lambda step: step), options.steps, 0),
        "functions compiled and dropped": (compile_and_drop, options.functions, BYTES_PER_KERNEL),
    }
    is_flat = True
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TENON_CACHE_DIR"] = folder  # An empty one, so that LLVM does all its work.
        for name, (action, count, allowance) in runs.items():
            gained = growth(action, count)
            is_flat &= gained <= SLACK_BYTES + count * allowance
            print(f"{count:,} {name}: {gained / 1e6:+.2f} MB", flush=True)
    return 0 if is_flat else 1


if __name__ == "__main__":
    sys.exit(main())
