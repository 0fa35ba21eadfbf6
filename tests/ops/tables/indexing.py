import numpy as np

from tests.ops.cases import NAN, Case, Refusal, integers, mask, normal, scalar, values

S = np.s_
MATRIX, BLOCK = normal(2, 3), normal(2, 2, 3)
ROWS, COLUMNS = values(True, False), values(True, False, True)


def read(note, x, subscript, kind=Case):
    return kind("index", note, x, subscript).through(lambda library, x, subscript: x[subscript])


def write(note, x, subscript, value, kind=Case):
    def assign(library, x, subscript, value):
        x[subscript] = value
        return x

    return kind("index_assign", note, x, subscript, value).through(assign)


def add_at(library, x, subscript):
    x[subscript] += 1
    return x


CASES = [
    read("an int gives a 0-dim view", normal(3), -1),
    read("slices", MATRIX, S[1:, ::2]),
    read("slices past the ends", MATRIX, S[-9:9, 2:1]),
    read("None and ellipsis", BLOCK, S[None, ..., 0, None]),
    read("everything", MATRIX, ...),
    read("0-dim", normal(), ()),
    read("a NumPy int", MATRIX, np.int64(1)),
    read("a 0-dim tensor gives a view", MATRIX, scalar(1)).reading_values(),
    read("a list with repeats", MATRIX, [1, -1, 0]),
    read("a list of lists is a tuple", MATRIX, [[0, 1], [2, 0]]),
    read("an empty list", MATRIX, []),
    read("an array", MATRIX, S[:, np.array([[2], [0]])]),
    read("int32", MATRIX, values(1, dtype="int32")),
    read("tensors broadcast", MATRIX, (values([0], [1]), values(2, -3))),
    read("neighbours stay in place", BLOCK, S[:, [0, 1], [2, 0]]),
    read("others move to the front", BLOCK, S[[0], :, [2, 0, 1]]),
    read("ints are applied first", BLOCK, S[0, :, [0, 1, 2]]),
    read("a full mask", MATRIX, mask(2, 3)).reading_values(),
    read("a mask and a list", MATRIX, (ROWS, [0, 2])).reading_values(),
    read("a mask on a later dimension", BLOCK, (..., COLUMNS)).reading_values(),
    read("uint8 is a mask", MATRIX, values(0, 1, dtype="uint8")).reading_values(),
    read("False", MATRIX, False).reading_values(),
    read("an int out of range", MATRIX, S[0, 3], Refusal),
    read("a list out of range", MATRIX, [2], Refusal),
    read("too many", MATRIX, S[0, 0, 0], Refusal),
    read("a 0-dim tensor by an int", normal(), 0, Refusal),
    read("a negative step", MATRIX, S[::-1], Refusal),
    read("a float", MATRIX, 1.0, Refusal),
    read("a float tensor", MATRIX, values(1.0), Refusal),
    read("a mask of the wrong shape", MATRIX, COLUMNS, Refusal),
    read("tensors do not broadcast", MATRIX, ([0, 1], [0, 1, 2]), Refusal),
    write("a number", MATRIX, S[:, 1], 5),
    write("a tensor broadcasts and casts", MATRIX, S[:, 1:], normal(2, dtype="float64")),
    write("leading ones are dropped", MATRIX, 0, normal(1, 1, 3)),
    write("a list", MATRIX, S[:, [2, 0]], normal(2, 2)),
    write("a slice and two lists", normal(2, 3, 2), S[[1, 0], 1:, [0, 1]], normal(2)),
    write("a number under a mask", MATRIX, mask(2, 3), NAN),
    write("one value under a mask", BLOCK, (slice(None), ROWS), normal(1)),
    write("rows under a mask", MATRIX, ROWS, normal(3)).reading_values(),
    write("a float into integers", integers(3), [0], 2.7),
    write("wrong shape", MATRIX, 0, normal(2), Refusal),
    write("wrong shape for a list", MATRIX, [0], normal(2), Refusal),
    write("wrong dtype for a list", MATRIX, [0], integers(3), Refusal),
    write("out of range", MATRIX, [0, 2], 1.0, Refusal),
    write("a list as the value", MATRIX, 0, [1.0, 2.0, 3.0], Refusal),
    Case("index_assign", "a repeat adds once", normal(2).constant(), [0, 0]).through(add_at),
    Case("index_assign", "adding through a view", MATRIX, S[:, 1:]).through(add_at),
    Case("index_put", "replaces", MATRIX, (values(0, 1), values(2, 0)), normal(2)),
    Case("index_put", "accumulates", MATRIX, (values(0, 0),), normal(3), accumulate=True),
    Refusal("index_put", "wrong dtype", MATRIX, (values(0),), integers(3)),
    Case("index_select", "repeats", MATRIX, -1, values(2, 2, 0)),
    Case("index_select", "a 0-dim index", MATRIX, 0, scalar(1, "int32")),
    Case("index_select", "0-dim", normal(), 0, values(0)),
    Case("index_select", "nothing", MATRIX, 0, integers(0)),
    Refusal("index_select", "negative", MATRIX, 0, values(-1)),
    Refusal("index_select", "out of range", MATRIX, 1, values(3)),
    Refusal("index_select", "a matrix of indices", MATRIX, 0, values([0])),
    Refusal("index_select", "float index", MATRIX, 0, values(0.0)),
    Case("index_add", "repeats and alpha", MATRIX, 1, values(0, 0), normal(2, 2), alpha=-2),
    Refusal("index_add", "out of range", normal(3), 0, values(3), normal(1)),
    Refusal("index_add", "wrong shape", MATRIX, 0, values(0), normal(1, 2)),
    Case("gather", "ordinary", MATRIX, 1, integers(2, 4, high=3)),
    Case("gather", "a smaller index", BLOCK, 0, integers(3, 1, 2, high=2)),
    Case("gather", "0-dim", normal(), 0, scalar(0)),
    Case("gather", "nothing", MATRIX, 1, integers(2, 0)),
    Refusal("gather", "negative", MATRIX, 1, values([-1])),
    Refusal("gather", "out of range", MATRIX, 1, values([3])),
    Refusal("gather", "a larger index", MATRIX, 1, values([0], [0], [0])),
    Refusal("gather", "ranks differ", MATRIX, 1, values(0)),
    Case("scatter", "tensor", MATRIX, 1, values([2, 0], [1, 2]), normal(2, 2)),
    Case("scatter", "a larger source", MATRIX, 0, values([1, 0]), normal(2, 3).constant()),
    Case("scatter", "number", MATRIX, 1, values([2], [0]), 1),
    Case("scatter", "value by keyword", mask(3), 0, values(1), value=True),
    Case("scatter", "nothing", MATRIX, 1, integers(2, 0), normal(2, 0)),
    Refusal("scatter", "out of range", MATRIX, 0, values([2]), 1.0),
    Refusal("scatter", "a smaller source", MATRIX, 1, values([0, 1]), normal(1, 1)),
    Refusal("scatter", "wrong dtype", MATRIX, 1, values([0]), integers(1, 1)),
    Case("scatter_add", "repeats", MATRIX, 1, values([0, 0], [2, 2]), normal(2, 2)),
    Case("scatter_add", "integers", integers(3), 0, values(1, 1), integers(2)),
    Case("nonzero", "matrix", values([0.0, NAN], [2.0, 0.0])).reading_values(),
    Case("nonzero", "0-dim", scalar(1)).reading_values(),
    Case("nonzero", "as a tuple", mask(2, 3)).through(lambda lib, x: x.nonzero(as_tuple=True)).reading_values(),
    Case("masked_select", "broadcast", MATRIX, COLUMNS).reading_values(),
    Refusal("masked_select", "integer mask", MATRIX, integers(3)),
]
