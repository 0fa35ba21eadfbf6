"""What each rank checks of the collectives. It can work out every other rank's input, and so the right result."""

import functools
import math
import os
from datetime import timedelta

import numpy as np
import pytest

import tenon
from tenon import distributed as dist
from tenon.distributed import ReduceOp

WHOLE = [tenon.int8, tenon.int16, tenon.int32, tenon.int64, tenon.uint8, tenon.uint16, tenon.uint32, tenon.uint64]
FLOATS = [tenon.float16, tenon.bfloat16, tenon.float32, tenon.float64]
COMPLEX = [tenon.complex64, tenon.complex128]
DTYPES = [tenon.bool, *WHOLE, *FLOATS, *COMPLEX]
REDUCTIONS = {
    ReduceOp.SUM: (np.add, DTYPES),
    ReduceOp.PRODUCT: (np.multiply, [tenon.bool, *WHOLE, *FLOATS]),
    ReduceOp.MIN: (np.minimum, [tenon.bool, *WHOLE, *FLOATS]),
    ReduceOp.MAX: (np.maximum, [tenon.bool, *WHOLE, *FLOATS]),
    ReduceOp.BAND: (np.bitwise_and, [tenon.bool, *WHOLE]),
    ReduceOp.BOR: (np.bitwise_or, [tenon.bool, *WHOLE]),
    ReduceOp.BXOR: (np.bitwise_xor, [tenon.bool, *WHOLE]),
}


def of(rank, dtype=tenon.float32, shape=(2, 3)):
    """Return a rank's input, which is not contiguous. Its -1 is an unsigned dtype's largest value."""
    values = np.random.default_rng(rank).integers(-1, 3, shape[::-1])
    values = values + 1j * values[::-1] if dtype.is_complex else values
    return tenon.from_numpy(values.astype(tenon.empty(0, dtype=dtype).numpy().dtype).T)


def same(got, expected):
    got, expected = (x.numpy() if isinstance(x, tenon.Tensor) else x for x in (got, expected))
    assert (got.dtype, got.tolist()) == (expected.dtype, expected.tolist())


def check_every_reduction_of_every_dtype(rank, size):
    for op, (combine, dtypes) in REDUCTIONS.items():
        for dtype in dtypes:
            expected = functools.reduce(combine, [of(each, dtype).numpy() for each in range(size)])
            everywhere, at_last, part = of(rank, dtype), of(rank, dtype).contiguous(), of(0, dtype)
            works = [
                dist.all_reduce(everywhere, op, async_op=True),
                dist.reduce(at_last, size - 1, op, async_op=True),
                dist.reduce_scatter(part, [of(rank, dtype)] * size, op, async_op=True),
            ]
            assert all(work.wait() for work in reversed(works))
            same(everywhere, expected)
            same(at_last, expected if rank == size - 1 else of(rank, dtype))
            same(part, expected)


def check_averages_and_special_floats(rank, size):
    dist.all_reduce(mean := tenon.tensor(60000.0 - 64 * rank, dtype=tenon.float16), ReduceOp.AVG)
    assert mean.item() == 60000 - 32 * (size - 1)
    for op in (ReduceOp.MIN, ReduceOp.MAX):
        dist.all_reduce(x := tenon.tensor([math.nan if each == rank else 1.0 for each in range(size)]), op)
        assert x.isnan().all()
    dist.all_reduce(nothing := tenon.zeros(0, 3))
    dist.all_reduce(large := tenon.full((300_000,), rank + 1.0, requires_grad=True))
    assert nothing.shape == (0, 3) and large.is_leaf and (large == size * (size + 1) / 2).all()


def check_moving_every_dtype(rank, size):
    last = size - 1
    for dtype in DTYPES:
        inputs = [of(each, dtype) for each in range(size)]
        dist.broadcast(x := of(rank, dtype), last)
        same(x, inputs[last])
        dist.all_gather(parts := [of(9, dtype) for _ in inputs], inputs[rank])
        same(tenon.stack(parts), tenon.stack(inputs))
        dist.all_gather_into_tensor(whole := of(9, dtype, (2 * size, 3)), inputs[rank])
        same(whole, tenon.cat(inputs))
        dist.gather(inputs[rank], parts := [of(9, dtype) for _ in inputs] if rank == last else None, last)
        if parts:
            same(tenon.stack(parts), tenon.stack(inputs))
        dist.scatter(x, inputs if rank == 0 else None)
        same(x, inputs[rank])


def check_parts_of_uneven_sizes(rank, size):
    dist.all_gather(parts := [tenon.empty(n) for n in range(size)], tenon.full((rank,), float(rank)))
    assert [part.tolist() for part in parts] == [[n] * n for n in range(size)]
    dist.reduce_scatter(total := tenon.empty(rank), parts)
    assert total.tolist() == [rank * size] * rank
    got = [tenon.empty(rank) for _ in range(size)]
    dist.all_to_all(got, [tenon.full((n,), 10.0 * rank + n) for n in range(size)])
    assert [part.tolist() for part in got] == [[10 * n + rank] * rank for n in range(size)]
    rows = tenon.empty(size * (size - 1) // 2, 2)
    dist.all_to_all_single(rows, tenon.full((rank * size, 2), float(rank)), list(range(size)))
    assert rows.tolist() == [[n, n] for n in range(size) for _ in range(n)]


def check_outputs_that_overlap_inputs(rank, size):
    whole = tenon.arange(2.0 * size) * (rank + 1)
    dist.reduce_scatter_tensor(whole[:2], whole, ReduceOp.MAX)
    assert whole[:2].tolist() == [2 * rank * size, (2 * rank + 1) * size]
    dist.all_gather_into_tensor(whole, whole[:2])
    assert whole.tolist() == [n * size for n in range(2 * size)]


def check_handles(rank, size):
    doubled = dist.all_reduce(tenon.ones(2), async_op=True).get_future().then(lambda done: done.value()[0] * 2)
    dist.all_reduce(dropped := tenon.ones(100_000)[::2], async_op=True)
    assert dist.barrier() is None
    assert (dropped == size).all() and doubled.done() and doubled.wait().tolist() == [2 * size] * 2
    work = dist.barrier(async_op=rank == 0)  # The two forms match each other.
    assert work is None or (work.wait() and work.is_completed())


def check_messages(rank, size):
    after, before, got = (rank + 1) % size, (rank - 1) % size, of(9, tenon.bfloat16)
    ring = [dist.P2POp(dist.isend, of(rank, tenon.bfloat16), after), dist.P2POp(dist.irecv, got, before)]
    assert all(work.wait() for work in dist.batch_isend_irecv(ring))
    same(got, of(before, tenon.bfloat16))
    if rank:
        dist.send(tenon.tensor(rank), 0, tag=7)
    else:
        assert all(dist.recv(sender := tenon.tensor(0), tag=7) == sender.item() for _ in range(size - 1))
    for length in (1, 3):
        work = dist.isend(tenon.ones(2), after)
        with pytest.raises(tenon.ShapeError, match=r"recv: .* but 8 were sent"):
            dist.recv(tenon.empty(length), before)
        work.wait()
    order = tenon.zeros(3)
    works = [dist.irecv(x, source, tag=8) for x, source in zip(order, (None, before, None), strict=True)]
    works += [dist.isend(x, after, tag=8) for x in tenon.arange(3.0)]
    assert all(work.wait() for work in reversed(works)) and order.tolist() == [0, 1, 2]
    with pytest.raises(dist.DistError, match=r"recv: timed out after 0\.05 s"):
        (late := dist.irecv(got, before, tag=9)).wait(timedelta(seconds=0.05))
    dist.barrier()
    assert dist.isend(got.clone(), after, tag=9).wait() and late.source_rank() == before


def check_objects(rank, size):
    last, expected = size - 1, [{"rank": "x" * n} for n in range(size)]
    dist.all_gather_object(objects := [None] * size, expected[rank])
    assert objects == expected
    dist.gather_object(expected[rank], objects := [None] * size if rank == last else None, last)
    assert objects == (expected if rank == last else None)
    dist.broadcast_object_list(objects := [of(rank), rank], last)
    assert objects[0].equal(of(last)) and objects[1] == last
    dist.scatter_object_list(objects := [None], expected if rank == 0 else None)
    assert objects == [expected[rank]]
    if rank == 1:
        dist.send_object_list(expected, 0)
    elif rank == 0 and size > 1:
        assert dist.recv_object_list(objects := [None] * size) == 1 and objects == expected


def check_groups(rank, size):
    members = list(range(size - 1, -1, -2))[::-1]
    group = dist.new_group(members[::-1])
    dist.all_reduce(total := tenon.tensor(rank), group=group)
    dist.broadcast(last := tenon.tensor(rank), size - 1, group)
    if rank in members:
        assert (total.item(), last.item()) == (sum(members), size - 1)
        assert (dist.get_rank(group), dist.get_world_size(group)) == (members.index(rank), len(members))
        assert dist.get_process_group_ranks(group) == members
        assert dist.get_global_rank(group, dist.get_group_rank(group, rank)) == rank
        dist.destroy_process_group(group)
        with pytest.raises(ValueError, match="barrier: the group has been destroyed"):
            dist.barrier(group)
    else:
        assert (total.item(), last.item(), dist.get_rank(group), dist.get_world_size(group)) == (rank, rank, -1, -1)
    assert dist.get_process_group_ranks(dist.new_subgroups(1)[0]) == [rank]
    assert dist.get_world_size(dist.group.WORLD) == size == int(os.environ["WORLD_SIZE"])


def check_the_ranks_divide_the_cores(rank, size):
    assert tenon.get_num_threads() <= math.ceil(os.cpu_count() / int(os.environ["LOCAL_WORLD_SIZE"]))


def check_bad_calls_are_refused(rank, size):
    x = tenon.ones(3)
    refusals = [
        (TypeError, "all_reduce: expected a tensor", lambda: dist.all_reduce([1.0])),
        (TypeError, "op must be a ReduceOp", lambda: dist.all_reduce(x, "sum")),
        (RuntimeError, "BAND is not defined for .*float32", lambda: dist.all_reduce(x, ReduceOp.BAND)),
        (ValueError, "MAX is not defined for .*complex64", lambda: dist.all_reduce(x + 1j, ReduceOp.MAX)),
        (RuntimeError, "all_reduce: several elements", lambda: dist.all_reduce(x.expand(2, 3))),
        (ValueError, f"broadcast: src is {size}", lambda: dist.broadcast(x, size)),
        (RuntimeError, "a tensor for each of", lambda: dist.all_gather([x] * (size + 1), x)),
        (RuntimeError, "must have one dtype", lambda: dist.all_gather([x.double()] * size, x)),
        (RuntimeError, r"is not \d parts", lambda: dist.all_gather_into_tensor(tenon.ones(13), x)),
        (ValueError, "new_group: ranks must be distinct", lambda: dist.new_group([0, 0])),
        (ValueError, "would wait for itself", lambda: dist.send(x, rank)),
        (ValueError, "twice", dist.init_process_group),
    ]
    if size > 1:
        refusals += [
            (dist.DistError, f"on rank {rank} it is all_reduce of", lambda: dist.all_reduce(tenon.ones(rank + 1))),
            (dist.DistError, "calls differ", lambda: dist.broadcast(x, 0) if rank else dist.barrier()),
            (dist.DistError, "must fit", lambda: dist.all_to_all([x[: rank + 1]] * size, [x[:1]] * size)),
        ]
    for kind, message, call in refusals:
        with pytest.raises(kind, match=message):
            call()


def check_compiled_collectives_run_on_every_call(rank, size):
    weight, groups = tenon.ones(2), [dist.new_group(), dist.new_subgroups(1)[0]]

    def function(x, group):
        dist.all_reduce(weight.clone())  # It reads only weights, and nothing reads it.
        dist.all_reduce(x, group=group, async_op=True).wait()
        dist.barrier()
        dist.all_gather(parts := [tenon.empty(2) for _ in range(size)], x)
        return parts

    run = function if rank == 1 else tenon.compile(function, fullgraph=True)  # One rank's eager calls must match.
    for group, total in 2 * [(groups[0], size), (groups[1], 1)]:
        parts = run(x := tenon.ones(2), group)
        assert [part.tolist() for part in parts] == [[total] * 2] * size == [x.tolist()] * size
