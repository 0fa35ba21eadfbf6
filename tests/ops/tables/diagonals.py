from tests.ops.cases import NAN, Case, Refusal, each_dtype, integers, normal

MATRIX, BLOCK = normal(2, 3), normal(2, 3, 2)


def writing(view):
    def write(library, x, value):
        view(x).mul_(value)
        return x

    return write


CASES = [
    Case("diagonal", "above", MATRIX, 1),
    Case("diagonal", "dimensions reversed", BLOCK, -1, 2, 1),
    Case("diagonal", "past the corner", MATRIX, 5),
    Case("diagonal", "written through", MATRIX, normal(2)).through(writing(lambda x: x.diagonal(1))),
    *each_dtype("diagonal", (2, 2)),
    Refusal("diagonal", "one dimension twice", MATRIX, 0, 1, -1),
    Refusal("diagonal", "a vector", normal(3)),
    Case("diag_embed", "batch", normal(2, 2), 1),
    Case("diag_embed", "other dimensions", normal(2, 1), -1, 2, 0),
    Case("diag_embed", "empty", normal(0), 2),
    Refusal("diag_embed", "0-dim", normal()),
    Case("diagflat", "below", normal(1, 2), -1),
    Case("diagflat", "0-dim", integers()),
    Case("trace", "wide", MATRIX),
    Case("trace", "int8 widens", integers(2, 2, low=100, high=120, dtype="int8")),
    Case("trace", "empty", normal(0, 2)),
    Refusal("trace", "a batch", BLOCK),
    Case("fill_diagonal_", "wide", MATRIX, NAN),
    Case("fill_diagonal_", "a cube", integers(2, 2, 2), -1),
    Case("fill_diagonal_", "wrapping", normal(7, 2), 5.0, True),
    Refusal("fill_diagonal_", "uneven", BLOCK, 1.0),
    Case("Tensor.unfold", "overlapping", normal(2, 5), 1, 3, 1),
    Case("Tensor.unfold", "with gaps", normal(6, 2), 0, 2, 3),
    Case("Tensor.unfold", "few long windows", normal(6), -1, 5, 1),
    Case("Tensor.unfold", "0-dim", normal(), 0, 1, 1),
    Case("Tensor.unfold", "empty windows", integers(2), 0, 0, 1),
    Case("Tensor.unfold", "written through", normal(5), normal(2)).through(writing(lambda x: x.unfold(0, 2, 3))),
    Refusal("Tensor.unfold", "too long", normal(2), 0, 3, 1),
    Refusal("Tensor.unfold", "no step", normal(2), 0, 1, 0),
    Case("adjoint", "real", BLOCK),
    Case("adjoint", "complex", normal(2, 3, dtype="complex64")).through(lambda lib, x: x.adjoint() + x.mH + x.H),
    Refusal("adjoint", "a vector", normal(2)),
]
