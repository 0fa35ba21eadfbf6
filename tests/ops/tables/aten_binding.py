"""The bindings' helpers, which PyTorch does not have: each row says what it means in PyTorch's terms."""

import numpy as np

from tests.ops.cases import Named, integers, normal, values
from tests.ops.tables.aten_shape import on_an_array, row

MATRIX, IMAGES, CLASSES = normal(2, 3), normal(1, 1, 2, 4), values(2, 0)
FIXED = MATRIX.constant()


def ranked(name, rank):
    def meaning(torch, shape):
        found = tuple(getattr(torch.from_numpy(np.zeros(shape, order="F")), name)())
        return found if rank > 1 else found[0]

    return on_an_array(f"{name}{rank}", (2, 3, 4, 2, 3, 2)[:rank]).like(meaning)


def copied_out(library, x, count):
    target = library.zeros(5)
    library.aten.copy_data(x, target.numpy(), count)
    return target


def zeroed_gradient(library, x):
    leaf = x.clone()
    leaf.grad = x.clone()
    library.aten.zero_grad(leaf)
    return leaf.grad


def squares_gradient(library, x):
    with library.enable_grad():
        leaf = x.detach().requires_grad_()
        return library.aten.run_backward([leaf * leaf], [leaf])


CASES = [
    *(ranked(name, rank) for name in ("size", "stride") for rank in range(1, 7)),
    row("cross_entropy_for_logits", MATRIX, CLASSES).like(lambda torch, x, y: torch.nn.functional.cross_entropy(x, y)),
    row("accuracy_for_logits", normal(4, 2), integers(4, high=2)).like(
        lambda torch, x, y: (x.argmax(-1) == y).float().mean()
    ),
    row("onehot", values([2], [0], dtype="uint8"), 4).like(lambda torch, x, n: torch.eye(n)[x.long()]),
    row("flat_view", IMAGES).like(lambda torch, x: x.flatten(1)).contiguous_only(),
    row("max_pool2d_default", IMAGES, 2).like(lambda torch, x, size: torch.max_pool2d(x, size)),
    row("avg_pool2d_default", IMAGES, 2).like(lambda torch, x, size: torch.nn.functional.avg_pool2d(x, size)),
    row("random_batch", MATRIX, 5).like(lambda torch, x, n: x[[0] * n]).random(),
    row("random_batch2", MATRIX, CLASSES, 3).like(lambda torch, x, y, n: (x[[0] * n], y[[0] * n])).random(),
    row("get", MATRIX, -1).like(lambda torch, x, index: x[index]),
    row("double_value", FIXED, [1, 2]).like(lambda torch, x, at: float(x[tuple(at)])).reading_values(),
    row("int64_value", values(0.5, -2.5), [1]).like(lambda torch, x, at: int(x[tuple(at)])).reading_values(),
    row("kind", CLASSES)
    .through(lambda lib, x: lib.ones(1, dtype=lib.aten.kind(x)))
    .like(lambda torch, x: x.new_ones(1)),
    row("totype", MATRIX, Named("float16")).like(lambda torch, x, dtype: x.to(dtype)),
    row("to_kind", MATRIX, Named("int32")).like(lambda torch, x, dtype: x.to(dtype)),
    row("to_device", MATRIX, "cpu").like(lambda torch, x, device: x.to(device)),
    row("from_slice", [1.5, 2]).like(lambda torch, data: torch.tensor(data)),
    row("copy", MATRIX).through(lambda lib, x: lib.aten.copy(x)).like(lambda torch, x: x.clone()),
    row("copy", FIXED, integers(3)),
    row("copy_", MATRIX, normal(3, dtype="float64")),
    row("copy_data", FIXED, 4)
    .through(copied_out)
    .like(lambda torch, x, count: torch.cat([x.flatten()[:count], torch.zeros(1)]))
    .reading_values(),
    row("shallow_clone", MATRIX).like(lambda torch, x: x),
    row("defined", None).like(lambda torch, x: False),
    row("set_requires_grad", FIXED, False).like(lambda torch, x, flag: x.requires_grad_(flag)),
    row("zero_grad", FIXED).through(zeroed_gradient).like(lambda torch, x: torch.zeros_like(x)),
    row("run_backward", FIXED).through(squares_gradient).like(lambda torch, x: 2 * x),
    row("print", CLASSES).like(lambda torch, x: None).reading_values(),
    row("to_tensor_list", [MATRIX, None, CLASSES]).like(lambda torch, tensors: tensors[:1]),
]
