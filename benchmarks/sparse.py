"""Sparse matrices times dense ones, embedding bags, and training steps on very long embeddings."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from benchmarks import markdown
from benchmarks.kinds import Workload, floats, indices
from benchmarks.library import F, nn, torch

_CONTENDERS = ("tenon-eager", "torch", "scipy")


@dataclass(frozen=True)
class SparseProduct(Workload):
    """A sparse matrix times a dense matrix or vector. The inputs are a SciPy array and a NumPy one."""

    needs_grad = False

    def tensors(self):
        """Return the matrix in its layout, with the narrowest indices that this allows, and the dense factor."""
        matrix, dense = self.arrays()
        if matrix.format == "csr":
            parts = (torch.from_numpy(part).clone() for part in (matrix.indptr, matrix.indices, matrix.data))
            tensor = torch.sparse_csr_tensor(*parts, matrix.shape, check_invariants=True)
        else:
            tensor = torch.sparse_coo_tensor(np.stack(matrix.coords), matrix.data, matrix.shape, check_invariants=True)
            tensor = tensor.coalesce()
        return [tensor, torch.from_numpy(dense).clone()]

    def function(self):
        """Return the product."""
        return lambda matrix, dense: matrix @ dense


@dataclass(frozen=True)
class Bags(Workload):
    """The sums of bags of a table's rows."""

    needs_grad = False

    def function(self):
        """Return the call."""
        return lambda table, rows: F.embedding_bag(rows, table, mode="sum")


@dataclass(frozen=True)
class EmbeddingStep(Workload):
    """A training step on an embedding with sparse gradients. The input holds batches, which are taken in turn."""

    rows: int
    optimizer: str

    def function(self):
        """Return the step, which returns its loss."""
        weight = torch.from_numpy(floats(self.rows, 16)(np.random.default_rng(1)))
        table = nn.Embedding.from_pretrained(weight, freeze=False, sparse=True)
        optimizer, taken = getattr(torch.optim, self.optimizer)(table.parameters(), lr=0.01), [0]

        def step(batches):
            taken[0] += 1
            optimizer.zero_grad()
            loss = table(batches[taken[0] % len(batches)]).square().mean()
            loss.backward()
            optimizer.step()
            return loss.detach()

        return step


def _matrix(size, per_row, layout="csr", is_skewed=False):
    """Return an input that is a square matrix. A skewed one has the few full rows and columns of a social graph."""

    def draw(random):
        places = random.random((2, size * per_row)) ** (3 if is_skewed else 1)
        coordinates = random.permutation(size).astype(np.int32)[(places * size).astype(np.int64)]
        matrix = sparse.coo_array((floats(size * per_row)(random), tuple(coordinates)), (size, size))
        return matrix.tocsr().asformat(layout)

    return draw


def _product(name, size, per_row, *width, **form):
    factor = f"{width[0]} columns" if width else "a vector"
    description = f"{size:,} rows of {per_row} entries, times {factor}"
    return SparseProduct(f"sparse-{name}", description, [_matrix(size, per_row, **form), floats(size, *width)])


WORKLOADS = [
    _product("csr-16", 10_000, 50, 16),
    _product("csr-64", 10_000, 100, 64),
    _product("csr-256", 4_000, 40, 256),
    _product("csr-large", 100_000, 10, 64),
    _product("csr-skewed", 50_000, 20, 128, is_skewed=True),
    _product("csr-vector", 100_000, 10),
    _product("coo-64", 10_000, 100, 64, layout="coo"),
    _product("coo-vector", 100_000, 10, layout="coo"),
    Bags("sparse-bags", "4,096 bags of 32 among 100,000 rows of 64", [floats(100_000, 64), indices(100_000, 4096, 32)]),
    *(
        EmbeddingStep(
            f"sparse-{optimizer.lower()}-{title}",
            f"{optimizer} step, 4,096 of {rows:,} rows of 16",
            [indices(rows, 64, 4096)],
            rows,
            optimizer,
        )
        for optimizer in ("SGD", "SparseAdam")
        for title, rows in (("100k", 10**5), ("10m", 10**7))
    ),
]


def table(race, names, options):
    """Return each workload's time in Tenon, PyTorch and SciPy, and the speed-up over the faster of those two."""
    by_name, rows = {workload.name: workload for workload in WORKLOADS}, []
    for workload in map(by_name.get, names):
        seconds = race.run(workload, _CONTENDERS)
        times = [markdown.duration(seconds[name]) if name in seconds else "" for name in _CONTENDERS]
        ours = seconds.pop("tenon-eager")
        rows.append([f"`{workload.name}`", workload.description, *times, markdown.ratio(min(seconds.values()) / ours)])
    return markdown.table(["Workload", "", "Tenon", "PyTorch", "SciPy", "Speed-up"], rows)
