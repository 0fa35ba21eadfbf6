"""The modules of losses, normalisations and embeddings, each called on a row's tensors with fixed parameters."""

import math

from tests.ops.cases import Case, integers, normal, uniform, values

X, CHANCES, LABELS, SIGNS = normal(2, 3), uniform(2, 3, low=0.1, high=0.9), values(2, 0), values(1, -1)
INDICES, FEATURES, TARGETS = values(1, 2, 1, 4), normal(4, 4), values(0, 5, 3, 1)


def module(name, *args, method="forward", is_training=True, **kwargs):
    """Return a function that makes a row for `nn.<name>(*args, **kwargs)`, whose results include the state after."""

    def call(torch, *inputs):
        layer = getattr(torch.nn, name)(*args, **kwargs).train(is_training).requires_grad_(False)
        for phase, (key, parameter) in enumerate(layer.named_parameters()):
            angles = [math.sin(phase + len(key) + 2 * at) for at in range(parameter.numel())]
            parameter.copy_(torch.tensor(angles).reshape(parameter.shape))
        return [getattr(layer, method)(*inputs), *(state.clone() for state in layer.state_dict().values())]

    return lambda *inputs: Case(f"nn.{name}", f"{method}{args}{kwargs}, {is_training}", *inputs).through(call)


CASES = [
    module("MSELoss", False)(X, X),
    module("L1Loss", None, False)(X, X),
    module("HuberLoss", "sum", 0.5)(X, X),
    module("KLDivLoss", reduction="batchmean", log_target=True)(X, X),
    module("PoissonNLLLoss", False, True, eps=0.1)(CHANCES, uniform(2, 3)),
    module("GaussianNLLLoss", full=True, eps=0.5)(X, X, CHANCES),
    module("CTCLoss", 2, "sum", True)(normal(3, 2, 3), values([0, 0], [1, 0]), values(2, 3), values(2, 2)),
    module("LinearCrossEntropyLoss", 3, 3, out_features=(2,), bias=True)(X, integers(2, 2, high=3)),
    module("SoftMarginLoss")(X, X),
    module("HingeEmbeddingLoss", 2.0)(normal(2), SIGNS),
    module("MarginRankingLoss", 2.0)(normal(2), normal(2), SIGNS),
    module("CosineEmbeddingLoss", -0.9)(X, X, SIGNS),
    module("MultiMarginLoss", 2, 3.0)(X, LABELS),
    module("MultiLabelMarginLoss")(X, values([0, 2, -1], [1, -1, 0])),
    module("MultiLabelSoftMarginLoss")(X, CHANCES),
    module("TripletMarginLoss", 2.0, 1.0, 0.1, True)(X, X, X),
    module("TripletMarginWithDistanceLoss", margin=2.0)(X, X, X),
    module("CosineSimilarity", 0)(X, X),
    module("PairwiseDistance", 1.0, keepdim=True)(X, X),
    module("Unflatten", 1, (2, -1))(FEATURES),
    module("BatchNorm3d", 2)(normal(2, 2, 1, 2, 1)),
    module("InstanceNorm1d", 2, affine=True)(X),
    module("InstanceNorm2d", 2, track_running_stats=True)(normal(2, 2, 2, 2)),
    module("InstanceNorm3d", 2, track_running_stats=True, is_training=False)(normal(2, 1, 2, 1)),
    module("LocalResponseNorm", 2, 0.5)(normal(1, 3, 2)),
    # PyTorch's own never drops channel 0 from the window, though its documented formula does.
    module("CrossMapLRN2d", 3, 0.5)(normal(1, 4, 1, 2)).like(lambda torch, x: torch.nn.LocalResponseNorm(3, 0.5)(x)),
    module("Embedding", 5, 2, 1, 0.5)(INDICES),
    module("EmbeddingBag", 5, 2, mode="max", padding_idx=1)(INDICES, values(0, 1)),
    module("AdaptiveLogSoftmaxWithLoss", 4, 6, [2, 4], 2.0, True)(FEATURES, TARGETS),
    module("AdaptiveLogSoftmaxWithLoss", 4, 6, [3], 2.0)(normal(4), integers(high=6)),
    *(
        module("AdaptiveLogSoftmaxWithLoss", 4, 6, [2, 4], 2.0, method=name)(FEATURES)
        for name in ("log_prob", "predict")
    ),
]
