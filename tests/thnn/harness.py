"""Runs a case's passes in order, on Tenon or on an old PyTorch. The recorder imports this under Python 3.7.

kernels.tsv lists each pass, its arguments, and the release of PyTorch that it is checked against.
"""

import collections
import csv
import zlib
from pathlib import Path

import numpy as np

EXPECTED = Path(__file__).parent / "expected"
SCRATCH = {"finput", "fgradInput", "columns", "ones", "buffer"}

PASSES = collections.defaultdict(dict)
with open(Path(__file__).parent / "kernels.tsv", encoding="utf-8") as table:
    for row in csv.DictReader(table, delimiter="\t"):
        PASSES[row["kernel"]][row["pass"]] = row

# What each gradient is taken by, and so has the shape of.
GRADIENTS = {"gradInput": "input", "gradGrid": "grid", "gradWeight": "weight", "gradBias": "bias"}
GRADIENTS.update(gradInInput="input", gradInHidden="hidden", gradInputHx="hx", gradInGates="input", gradInputCx="cell")
ACCUMULATED = ("gradWeight", "gradBias")
SEEDS = {"gradOutput": "output", "gradOutputCell": "outputCell"}


def noise(name, shape, low=-2.0, high=2.0):
    """Return distinct numbers in a fixed random order, so that no maximum is a tie."""
    count = int(np.prod(shape))
    steps = (np.random.RandomState(zlib.crc32(name.encode())).permutation(count) + 0.37) / count
    return (low + (high - low) * steps).reshape(shape)


class Case:
    """Arguments for a kernel, by name. A tuple is the shape of a tensor of noise; what is left out starts empty.

    `modern` is the forward pass in today's PyTorch, for a kernel that no old release has: `(torch, F, arguments)` to
    the output, or to a dict of outputs. `names` says which tensor another name stands for.
    """

    def __init__(self, kernel, label="", *, modern=None, passes=None, names=None, **arguments):
        self.kernel, self.label, self.modern, self.names = kernel, label, modern, names or {}
        self.passes = passes or list(PASSES[kernel])
        self.oracle = "2.13" if modern else PASSES[kernel][self.passes[0]]["oracle"]
        self.given = dict({"scale": 0.7, "generator": None, "inplace": False}, **arguments)

    def __str__(self):
        return f"{self.kernel} {self.label}".strip()

    def arguments(self):
        values = {name: noise(name, x) if isinstance(x, tuple) else x for name, x in self.given.items()}
        for name in ACCUMULATED:
            source = values.get(GRADIENTS[name])
            values.setdefault(name, None if source is None else noise(name, source.shape))
        return values

    def calls(self, tensor, column="arguments"):
        """Yield each pass and its arguments by name, with arrays made into `tensor`s. The caller runs it."""
        values = {name: tensor(x.copy()) if isinstance(x, np.ndarray) else x for name, x in self.arguments().items()}
        for title in self.passes:
            row = PASSES[self.kernel][title]
            names = (row["arguments"] if row[column] == "same" else row[column]).split()
            for name in names:
                if name in self.names:
                    values[name] = values[self.names[name]]
                elif name in SEEDS and name not in values:
                    values[name] = tensor(noise(name, tuple(values[SEEDS[name]].shape)))
                elif name not in values:
                    values[name] = tensor(np.zeros(0, np.int64 if name == "indices" else np.float64))
            yield title, {name: values[name] for name in names}

    def run(self, tensor, call, column="arguments"):
        """Return, for each pass, the arrays that `call(name, *arguments)` changed."""
        changes = {}
        for title, arguments in self.calls(tensor, column):
            before = snapshot(arguments)
            call(f"{self.kernel}_{title}", *arguments.values())
            after = snapshot(arguments)
            changes[title] = {name: x for name, x in after.items() if not np.array_equal(x, before[name])}
        return changes


def snapshot(arguments):
    return {name: x.clone().numpy() for name, x in arguments.items() if hasattr(x, "numpy") and name not in SCRATCH}
