"""PyTorch has the parts of batch normalisation only on a GPU, so those rows record what the whole does on a CPU."""

from tests.ops.cases import Case, Refusal, find, normal, uniform

X, AFFINE, RUNNING = normal(2, 3, 2), (normal(3), normal(3)), (normal(3).constant(), uniform(3).constant())
FIXED, WEIGHT, ALL, EPS = X.constant(), normal(3).constant(), [True] * 3, 0.1


def native(torch, *args):
    return torch.native_batch_norm(*args)


def whole(torch, x, *running):
    return torch.native_batch_norm(x, None, None, *(running or (None, None)), True, 0.3, EPS)[1:]


def whole_backward(torch, x, grad, weight, running_mean, running_var, mean, invstd, eps, reserve=None):
    return torch.ops.aten.native_batch_norm_backward(grad, x, weight, None, None, mean, invstd, True, eps, ALL)


def gradients(torch, grad, x, weight):
    return whole_backward(torch, x, grad, weight, None, None, *whole(torch, x), EPS)


def gathered(sizes):
    def call(torch, x, *running):
        pieces = x.split([sizes] * 2 if isinstance(sizes, int) else sizes)
        parts = [torch.batch_norm_stats(part, EPS) for part in pieces]
        statistics = (torch.stack(each) for each in zip(*parts, strict=True))
        if isinstance(sizes, int):
            return torch.batch_norm_gather_stats(x, *statistics, *running, 0.3, EPS, sizes * 2)
        return torch.batch_norm_gather_stats_with_counts(x, *statistics, *running, 0.3, EPS, torch.tensor(sizes) * 2)

    return call


def reduced(torch, grad, x, weight):
    return torch.batch_norm_backward_reduce(grad, x, *whole(torch, x), weight, True, True, True)


def reduced_from_the_whole(torch, grad, x, weight):
    _, by_weight, by_bias = gradients(torch, grad, x, weight)
    return by_bias, by_weight / whole(torch, x)[1], by_weight, by_bias


def first_sample(torch, grad, x, weight):
    sums = reduced(torch, grad, x, weight)[:2]
    return torch.batch_norm_backward_elemt(grad[:1], x[:1], *whole(torch, x), weight, *sums, torch.tensor([2, 2]))


def layer_backward(torch, grad, x, weight):
    _, *saved = torch.native_layer_norm(x, [3, 2], weight, weight, EPS)
    return find(torch, "aten.native_layer_norm_backward")(grad, x, [3, 2], *saved, weight, weight, ALL)


def group_backward(torch, grad, x, weight):
    _, *saved = torch.native_group_norm(x, weight, weight, 2, 4, 2, 2, EPS)
    return find(torch, "aten.native_group_norm_backward")(grad, x, *saved, weight, 2, 4, 2, 2, ALL)


CASES = [
    Case("instance_norm", "plain", normal(2, 2, 2, 2), eps=EPS),
    Case("instance_norm", "running statistics", normal(2, 3, 3), *RUNNING, *AFFINE, momentum=0.5),
    Case("instance_norm", "evaluation", X, *RUNNING, *AFFINE, False),
    Refusal("instance_norm", "one value per channel", normal(2, 3, 1)),
    Refusal("instance_norm", "evaluation without statistics", X, use_input_stats=False),
    *(Case("local_response_norm", f"size {size}", normal(1, 4, 2), size, 0.5, 0.6, 2.0) for size in (1, 2, 3, 9)),
    Case("local_response_norm", "empty", normal(0, 3, 2), 2),
    Refusal("local_response_norm", "a matrix", normal(2, 3), 2),
    Case("aten.rms_norm", "ordinary", X, [2], normal(2)),
    Case("aten.instance_norm", "ordinary", X, *AFFINE, *RUNNING, True, 0.3, EPS, False),
    Case("aten.layer_norm", "ordinary", X, [3, 2], normal(3, 2), None, EPS),
    Case("aten.group_norm", "ordinary", X, 1, *AFFINE),
    Case("aten.native_layer_norm", "ordinary", X, [3, 2], normal(3, 2), None, EPS),
    Case("aten.native_layer_norm", "float16", normal(2, 3, dtype="float16").constant(), [3], None, None, EPS),
    Case("aten.native_group_norm", "ordinary", X, *AFFINE, 2, 3, 2, 3, EPS).up_to_order(
        0, "saved statistics carry no gradient here"
    ),
    Case("aten.native_group_norm", "the gradient of the output", X, *AFFINE, 2, 3, 2, 1, EPS).through(
        lambda torch, *args: torch.native_group_norm(*args)[0]
    ),
    Case("aten.native_layer_norm_backward", "ordinary", FIXED, FIXED, normal(3, 2).constant()).through(layer_backward),
    Case(
        "aten.native_group_norm_backward", "ordinary", *[normal(2, 4, 2).constant()] * 2, normal(4).constant()
    ).through(group_backward),
    Case("aten.batch_norm_update_stats", "ordinary", FIXED, *RUNNING, 0.3),
    Case("aten.batch_norm_stats", "ordinary", FIXED, EPS).like(lambda torch, x, eps: whole(torch, x)),
    Case("aten.batch_norm_elemt", "ordinary", X, *AFFINE, *RUNNING, EPS).like(
        lambda torch, x, w, b, mean, invstd, eps: torch.batch_norm(x, w, b, mean, invstd**-2, False, 0.0, 0.0, False)
    ),
    Case("aten.batch_norm_gather_stats", "halves", FIXED, *RUNNING).through(gathered(1)).like(whole),
    Case("aten.batch_norm_gather_stats_with_counts", "uneven", normal(3, 3, 2).constant(), *RUNNING)
    .through(gathered([1, 2]))
    .like(whole),
    Case("aten.batch_norm_backward_reduce", "ordinary", FIXED, FIXED, WEIGHT)
    .through(reduced)
    .like(reduced_from_the_whole),
    Case("aten.batch_norm_backward_elemt", "one of two parts", FIXED, FIXED, WEIGHT)
    .through(first_sample)
    .like(lambda *args: gradients(*args)[0][:1]),
    Case("aten.miopen_batch_norm_backward", "ordinary", FIXED, FIXED, WEIGHT, None, None, *RUNNING, EPS).like(
        whole_backward
    ),
    Case("aten.cudnn_batch_norm_backward", "ordinary", FIXED, FIXED, WEIGHT, None, None, *RUNNING, EPS, None).like(
        whole_backward
    ),
]
for training in (True, False):
    note, arguments = "training" if training else "evaluation", (X, *AFFINE, *RUNNING, training, 0.3, EPS)
    CASES += [
        Case("aten.batch_norm", note, *arguments, False),
        Case("aten.native_batch_norm", note, *arguments),
        Case("aten.miopen_batch_norm", note, *arguments).like(native),
        Case("aten.cudnn_batch_norm", note, *arguments).like(
            lambda torch, *args: (*native(torch, *args), torch.zeros(0, dtype=torch.uint8))
        ),
        Case("aten.native_batch_norm_backward", note, FIXED, FIXED, WEIGHT, *RUNNING, *RUNNING, training, EPS, ALL),
    ]
