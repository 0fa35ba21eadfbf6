from hypothesis import strategies as st

from tests.ops.cases import integers, normal, values
from tests.oracle.strategies import call, draws, shapes, sizes, tensors

TABLES, FLAGS, INDEX_DTYPES = tensors(shapes(2, 2, low=1)), st.booleans(), st.sampled_from(["int64", "int32"])


def table_and_options(draw):
    table, max_norm = draw(TABLES), draw(st.sampled_from([None, None, 1.0]))
    padding = draw(st.none() | st.integers(-table.shape[0], table.shape[0] - 1))
    options = {"padding_idx": padding, "max_norm": max_norm, "norm_type": draw(st.sampled_from([1.0, 2.0]))}
    return table if max_norm is None else table.constant(), options


@draws("embedding")
def rows(draw, name):
    table, options = table_and_options(draw)
    indices = integers(*draw(shapes(0, 3)), high=table.shape[0], dtype=draw(INDEX_DTYPES))
    return call(name, indices, table, scale_grad_by_freq=draw(FLAGS), **options)


@draws("embedding_bag")
def bags(draw, name):
    # Not scale_grad_by_freq, for which PyTorch divides some rows by the count of another.
    (table, options), dtype, mode = (
        table_and_options(draw),
        draw(INDEX_DTYPES),
        draw(st.sampled_from(["sum", "mean", "max"])),
    )
    indices, offsets = integers(*draw(shapes(1, 2, low=1, high=6)), high=table.shape[0], dtype=dtype), None
    if len(indices.shape) == 1:
        starts = sorted(draw(st.lists(sizes(0, indices.shape[0]), max_size=3)))
        has_end = options["include_last_offset"] = draw(FLAGS)
        offsets = values(0, *starts, *indices.shape[:has_end], dtype=dtype)
    if mode == "sum" and draw(FLAGS):
        options["per_sample_weights"] = normal(*indices.shape, dtype=table.dtype)
    return call(name, indices, table, offsets, mode=mode, **options)


@draws("one_hot")
def indicators(draw, name):
    count = draw(sizes())
    classes = integers(*draw(shapes(0, 3)), high=count)
    return call(name, classes, count) if draw(FLAGS) else call(name, classes).reading_values()
