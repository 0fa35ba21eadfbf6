"""ATen's rows of the families shape, index, creation and meta."""

import numpy as np

from tests.ops.cases import INF, NAN, Case, Named, Refusal, find, integers, mask, normal, scalar, values
from tests.ops.old_torch import old
from tests.ops.tables.memory import on_a_copy

VECTOR, MATRIX, BLOCK = normal(4), normal(2, 3), normal(2, 1, 3)
FIXED, PLACES, CHOSEN = MATRIX.constant(), values([2, 0], [1, 0]), values(True, False, True)


def row(name, /, *args, **kwargs):
    return Case(
        f"aten.{name}",
        ", ".join([*(getattr(each, "name", None) or repr(each) for each in args), *kwargs]),
        *args,
        **kwargs,
    )


def on_an_array(name, shape, *args):
    """A row that reads strides, which a tensor has only if it has data: here a NumPy array's, in column-major order."""

    def call(library, shape, *args):
        return find(library, f"aten.{name}")(library.from_numpy(np.zeros(shape, order="F")), *args)

    return row(name, shape, *args).through(call)


def through_a_batch(library, x):
    batched = find(library, "aten._add_batch_dim")(x, 2, 1)
    return find(library, "aten._remove_batch_dim")(batched, 1, 3, 1)


def gradient_of(call):
    def run(library, x):
        leaf = x.detach().requires_grad_()
        with library.enable_grad():
            call(library, leaf * leaf, library.ones_like(x))
        return leaf.grad

    return run


CASES = [
    row("alias", MATRIX),
    row("as_strided", VECTOR, [2, 2], [1, 1], 1).contiguous_only(),
    on_a_copy("aten.as_strided_", "windows", VECTOR, [2, 2], [1, 1]),
    row("broadcast_tensors", [BLOCK, normal(2, 1)]),
    row("cartesian_prod", [normal(2), normal(2)]),
    row("cat", [MATRIX, integers(2, 1)], -1),
    row("chunk", VECTOR, 3),
    row("combinations", normal(3), 2, True),
    row("contiguous", MATRIX),
    row("diag", MATRIX, 1),
    row("diag_embed", normal(1, 2), -1, 0, 2),
    row("diagflat", normal(1, 2), 1),
    row("diagonal", BLOCK, 1, 0, 2),
    row("expand", BLOCK, [2, 2, -1], implicit=True),
    row("flatten", BLOCK, 1),
    row("flip", MATRIX, [0, 1]),
    row("meshgrid", [normal(2), normal(3)], indexing="xy"),
    row("narrow", MATRIX, 1, -2, 1),
    row("narrow_copy", MATRIX, 1, 1, 0),
    row("permute", BLOCK, dims=[2, 0, 1]),
    row("repeat", normal(), [2, 1]),
    row("repeat_interleave", MATRIX, 2, 1),
    row("repeat_interleave", repeats=values(1, 2), output_size=3),
    row("reshape", MATRIX, [3, -1]),
    row("roll", MATRIX, [1], []),
    row("rot90", MATRIX, 3, [1, 0]),
    row("select", MATRIX, -1, 0),
    row("slice", MATRIX, 1, -9, 2**63 - 1, 2),
    row("slice", VECTOR),
    Refusal("aten.slice", "0-dim", normal()),
    row("split", VECTOR, split_size=3),
    row("split_with_sizes", MATRIX, [2, 1], 1),
    row("squeeze", BLOCK, [0, 1]),
    row("stack", [MATRIX, MATRIX], 2),
    row("t", MATRIX),
    row("tensor_split", VECTOR, sections=3),
    row("transpose", BLOCK, 0, -1),
    row("tril", values([NAN, INF], [1.0, 2.0]), -1),
    row("triu", BLOCK, 1),
    row("unbind", MATRIX, 1),
    row("unfold", VECTOR, 0, 2, 1),
    row("unsafe_split", MATRIX, 2, 1),
    row("unsafe_split_with_sizes", VECTOR, [1, 3]),
    row("unsqueeze", MATRIX, -1),
    row("view", MATRIX, [-1]).contiguous_only(),
    row("view", FIXED, Named("int32")),
    row("_index_copy", FIXED, 1, values(2), normal(2, 1).constant()).like(old("1.8.1", "ops.aten._index_copy_")),
    row("_index_put_impl", MATRIX, [values(0, 0)], normal(3).constant(), True, True).up_to_order(0, "PyTorch has none"),
    row("_index_put_impl_", MATRIX, [None, values(1)], normal(2, 1)),
    row("fill_diagonal", MATRIX, INF).like(lambda torch, x, value: x.clone().fill_diagonal_(value)),
    row("fill_diagonal_", integers(4, 1), 0, True),
    row("gather", MATRIX, 1, PLACES),
    row("gather_backward", normal(2, 2), FIXED, 1, values([0, 0], [1, 2]), False),
    row("gather_backward", normal(), normal().constant(), 0, scalar(0), False),
    row("index", BLOCK, [None, values(0, -1), values([2], [1])]),
    row("index", MATRIX, [None, CHOSEN]).reading_values(),
    row("index_add", MATRIX, 1, values(0, 0), normal(2, 2), alpha=2),
    row("index_copy", MATRIX, 0, values(1), normal(1, 3)),
    row("index_fill", MATRIX, 1, values(0, 2), NAN),
    row("index_put", MATRIX, [None, values(2, 2)], normal(2), True),
    row("index_put", MATRIX, [None, CHOSEN], normal()),
    row("index_reduce", VECTOR, 0, values(1, 1), normal(2), "mean"),
    row("index_select", MATRIX, 1, values(2, 2)),
    row("masked_fill", MATRIX, CHOSEN, -INF),
    row("masked_scatter", MATRIX, CHOSEN, VECTOR),
    row("masked_select", MATRIX, CHOSEN).reading_values(),
    row("masked_select_backward", VECTOR, normal(2, 1).constant(), CHOSEN),
    row("nonzero", mask(2, 1, 3)).reading_values(),
    row("put", MATRIX, values(5, 5), normal(2), True),
    row("scatter", MATRIX, 1, PLACES, normal(2, 2)),
    row("scatter", integers(2, 3), 1, PLACES, 3, reduce="add"),
    row("scatter_add", MATRIX, 1, PLACES, normal(2, 2)),
    row("scatter_reduce", MATRIX, 1, PLACES, normal(2, 2), "amin", include_self=False),
    row("take", MATRIX, values([-1], [1])),
    row("arange", 1, 2, 0.25, layout=Named("strided")),
    row("empty", [2, 0], dtype=Named("int8"), pin_memory=False),
    row("empty_like", MATRIX, memory_format=Named("contiguous_format")).random(),
    row("empty_strided", [2, 2], [1, 2]).random(),
    row("eye", 2, 3, dtype=Named("bool")),
    row("fill", MATRIX, NAN),
    row("fill_", integers(2), scalar(2.5)),
    row("full", [2], True),
    row("full_like", MATRIX, 2, dtype=Named("complex64")),
    row("linspace", 0, scalar(1.0).constant(), 3),
    row("logspace", 0, 2, 3, 3.0),
    row("new_empty", MATRIX, [0]),
    row("new_empty_strided", MATRIX, [2], [3]).random(),
    row("new_full", integers(1), [], 7),
    row("new_ones", MATRIX, [1]),
    row("new_zeros", MATRIX, [1], dtype=Named("uint8")),
    row("ones", [], dtype=Named("float16")),
    row("ones_like", mask(2)),
    row("range", 0, 1, 0.5),
    row("scalar_tensor", INF, dtype=Named("float64")),
    row("tril_indices", 2, 3, 1),
    row("triu_indices", 3, 2, -1),
    row("zero", MATRIX),
    row("zero_", values(NAN, INF)),
    row("zeros", [1, 2]),
    row("zeros_like", integers(2)),
    row("_add_batch_dim", BLOCK.constant()).through(through_a_batch),
    row("_remove_batch_dim", MATRIX, 1, 2, 0),
    row("_copy_from", FIXED, integers(2, 2, 3)).like(lambda torch, x, target: target.copy_(x)),
    row("s_copy_", integers(2), integers(2, dtype="int32")).like(lambda torch, x, source: x.copy_(source)),
    row("backward", FIXED)
    .through(gradient_of(lambda lib, y, grad: lib.aten.backward(y, grad)))
    .like(gradient_of(lambda torch, y, grad: y.backward(grad))),
    row("clone", MATRIX),
    row("detach", MATRIX),
    on_a_copy("aten.detach_", "drops the history", MATRIX),
    row("pin_memory", MATRIX).like(lambda torch, x: x.clone()),
    row("requires_grad", FIXED).like(lambda torch, x: x.requires_grad),
    row("requires_grad_", FIXED, False),
    row("resize", FIXED, [4]).contiguous_only(),
    row("resize_as", FIXED, normal(1, 2).constant()).contiguous_only(),
    row("set", FIXED),
    row("size", BLOCK),
    row("size", BLOCK, -1),
    Refusal("aten.size", "0-dim", normal(), 0),
    on_an_array("stride", (2, 1, 3)),
    on_an_array("stride", (2, 1, 3), -1),
    row("to", MATRIX, Named("float64"), False, False, Named("contiguous_format")),
    row("to", MATRIX, other=integers(1)),
    row("to", MATRIX, layout=Named("strided"), copy=True),
]
