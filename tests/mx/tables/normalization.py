import numpy as np

from tests.mx.cases import Case, normal, uniform

X, IMAGE = normal(2, 3, 2), normal(1, 4, 2, 2)
AFFINE = {size: (normal(size), normal(size, seed=1)) for size in (2, 3)}
STATES = (*AFFINE[3], normal(3, seed=2), uniform(0.5, 2, 3))
NAMED = {name: STATES[n] for n, name in enumerate(("gamma", "beta", "moving_mean", "moving_var"))}
MAPS = normal(2, 3, 2, 1)
MOVING = {"eps": 0.1, "momentum": 0.7, "fix_gamma": False}


def _normalized(x, gamma, beta, mean, variance):
    return (x - mean) / np.sqrt(variance + MOVING["eps"]) * gamma + beta


CASES = [
    Case("BatchNorm_v1", "training", MAPS, **NAMED, **MOVING).training().constant(3, 4).only("sym"),
    Case("BatchNorm_v1", "statistics", MAPS, **NAMED, output_mean_var=True, **MOVING)
    .training()
    .constant(3, 4)
    .only("sym"),
    Case("BatchNorm_v1", "inference", MAPS, **NAMED, **MOVING).forward_only().only("sym"),
    Case("contrib.SyncBatchNorm", "training", MAPS, *STATES, key="a", **MOVING).training().constant(3, 4),
    Case("contrib.SyncBatchNorm", "inference", MAPS, *STATES, key="b", **MOVING).forward_only(),
    Case("contrib.BatchNormWithReLU", "inference", MAPS, *STATES, **MOVING)
    .forward_only()
    .defined_by(lambda x, *states: np.maximum(_normalized(x, *(each[:, None, None] for each in states)), 0)),
    Case("InstanceNorm", "ordinary", normal(2, 3, 4), *AFFINE[3], eps=0.1).training(),
    Case("InstanceNorm", "no plane", normal(2, 3), *AFFINE[3]).refused(),
    Case("LayerNorm", "last axis", normal(2, 2, 3), *AFFINE[3], eps=0.1),
    Case("LayerNorm", "statistics", X, *AFFINE[3], axis=1, output_mean_var=True),
    Case("LayerNorm", "gamma of another axis", X, *AFFINE[3]).refused(),
    Case("GroupNorm", "statistics", IMAGE, *AFFINE[2], num_groups=2, eps=0.1, output_mean_var=True),
    Case("GroupNorm", "uneven groups", X, *AFFINE[2], num_groups=2).refused(),
    *(Case("L2Normalization", mode, X, mode=mode, eps=0.1) for mode in ("instance", "channel", "spatial")),
    Case("LRN", "ordinary", IMAGE, nsize=3, alpha=0.5, beta=0.6, knorm=1.5).training(),
    Case("LRN", "even window", IMAGE, nsize=2).refused(),
]
