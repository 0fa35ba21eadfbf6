"""Well-conditioned matrix arguments, and the invariants of decompositions whose signs or order are arbitrary."""

import numpy as np

from tests.ops.cases import Data, find, normal


def _orthonormal(random, shape, dtype):
    return np.linalg.qr(normal(*shape, dtype=dtype).draw(random))[0]


def regular(*shape, dtype="float32", rank=None):
    """Matrices whose singular values lie well apart between 0.5 and 2, but for those past `rank`, which are 0."""
    *batch, height, width = shape
    size = min(height, width) if rank is None else rank

    def draw(random):
        u, v = (_orthonormal(random, (*batch, side, size), dtype) for side in (height, width))
        return (u * np.linspace(2, 0.5, size + 1)[1:]) @ v.mT.conj() * random.uniform(1, 1.2)

    return Data(draw, dtype, shape)


def definite(*shape, dtype="float32"):
    """Hermitian matrices with distinct positive eigenvalues."""

    def draw(random):
        root = regular(*shape, dtype=dtype).draw(random)
        return root @ root.mT.conj()

    return Data(draw, dtype, shape)


def dominant(*shape, dtype="float32"):
    """Matrices near a diagonal of distinct positive numbers, so that each triangle is well conditioned too."""
    diagonal = np.eye(*shape[-2:]) * np.linspace(1, 3, shape[-1])
    return Data(lambda random: diagonal + normal(*shape, dtype=dtype).draw(random) * 0.1, dtype, shape)


def pivots(*shape, rows):
    """Row exchanges, as `lu_factor` lists them."""
    return Data(lambda random: random.randint(1, max(rows, 1) + 1, shape), "int32", shape)


def eigenpairs(name):
    """Return a call of `name` that gives the eigenvalues and the sizes of the vectors' elements, by ascending value."""

    def call(library, *args, **kwargs):
        result = find(library, name)(*args, **kwargs)
        values, *vectors = result if isinstance(result, tuple) else [result]
        if values.dtype.is_complex:
            order = (values.real + values.imag / 3).argsort(-1)
            values, vectors = (
                values.gather(-1, order),
                [v.gather(-1, order[..., None, :].expand_as(v)) for v in vectors],
            )
        return values, *map(squared, vectors)

    return call


def singular_triples(name):
    """Return a call of `name` that gives the singular values, and what no choice of phases changes in the vectors."""

    def call(library, *args, **kwargs):
        u, values, v = find(library, name)(*args, **kwargs)
        vh, size = v if "linalg" in name else v.mH, values.shape[-1]
        thin_u, thin_vh = u[..., :size], vh[..., :size, :]
        return values, squared(thin_u), thin_u @ thin_vh, (u.mH @ u).detach(), (vh @ vh.mH).detach()

    return call


def squared(x):
    return (x * x.conj()).real if x.dtype.is_complex else x * x
