"""The suite that loads checkpoints: `tenon.load` against `torch.load`, on files that PyTorch wrote."""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import markdown, memory
from benchmarks.race import RaceError

FILES = {
    # The suffix, whether it is the legacy form, the number of tensors, and the elements in each.
    "zip-2GB": (".pt", False, 250, 2_000_000),
    "legacy-2GB": (".pt", True, 250, 2_000_000),
    "safetensors-2GB": (".safetensors", False, 250, 2_000_000),
    "zip-100MB": (".pt", False, 250, 100_000),
    "zip-20MB": (".pt", False, 250, 20_000),
    "legacy-20MB": (".pt", True, 250, 20_000),
    "zip-many": (".pt", False, 5000, 64),
}
_PAIR = ("tenon-eager", "torch")


def table(race, names, options):
    """Return a table of the time to open each file, the time with every value read too, and the peak memory."""
    rows = []
    for name in names:
        with tempfile.TemporaryDirectory() as folder, race.anew() as fresh:
            path = str(Path(folder, name + FILES[name][0]))
            fresh.ask("torch", "call", write, name, path)
            turns = [[fresh.ask(each, "call", timed, path) for each in _PAIR] for _ in range(options.rounds + 1)]
            peaks = [fresh.ask(each, "call", peak, path) for each in _PAIR]
        opened, read, totals = np.transpose(turns[1:])  # The first turn imports the readers.
        if len(set(totals.flat)) != 1:
            raise RaceError(f"{name}: Tenon and PyTorch load different values")
        cells = []
        for ours, theirs in (map(statistics.median, times) for times in (opened, read)):
            cells += [markdown.duration(ours), markdown.ratio(theirs / ours)]
        rows.append([name, *cells, *map(markdown.mebibytes, peaks)])
    header = ["File", "Open", "Speed-up", "Open and read", "Speed-up", "Peak to open", "PyTorch's peak"]
    caption = "Median time of `tenon.load` on a file in the page cache, and speed-ups over `torch.load`."
    return f"{caption}\n\n{markdown.table(header, rows, text_columns=1)}"


def write(torch, name, path):
    """Write the file called `name`."""
    suffix, is_legacy, count, size = FILES[name]
    state = {f"layers.{number}.weight": torch.arange(size, dtype=torch.float32) + number for number in range(count)}
    if suffix == ".safetensors":
        import safetensors.torch

        safetensors.torch.save_file(state, path)
    else:
        torch.save(state, path, _use_new_zipfile_serialization=not is_legacy)


def timed(torch, path):
    """Return the seconds to load a file, the seconds until every value has been read too, and a sum of the values."""
    start = time.perf_counter()
    state = torch.load(path)
    opened = time.perf_counter()
    total = sum(int(np.bitwise_xor.reduce(tensor.numpy().view(np.uint32))) for tensor in state.values())
    return opened - start, time.perf_counter() - start, total


def peak(torch, path):
    """Return how far the resident memory rises while a file is loaded."""
    return memory.growth(lambda: torch.load(path))
