import numpy as np

from tests.mx.cases import Case, normal, uniform, values

X = normal(2, 3, 2)
NORM = X, uniform(0.5, 2, 3), normal(3), normal(3, seed=1), uniform(0.5, 2, 3, seed=1)
ONES = np.ones((40, 50), "float32")


def batch_norm(label, *inputs, **settings):
    return Case("BatchNorm", label, *inputs, **settings).constant(3, 4)


CASES = [
    Case("FullyConnected", "flattens", X, normal(2, 6), normal(2), num_hidden=2).compiled(),
    Case("FullyConnected", "last axis", X, weight=normal(3, 2), num_hidden=3, no_bias=True, flatten=False),
    Case("FullyConnected", "weight does not fit", X, normal(2, 5), normal(2), num_hidden=2).refused(),
    *(Case("Activation", kind, X, act_type=kind) for kind in ("relu", "sigmoid", "softrelu", "softsign", "tanh")),
    Case("Activation", "unknown", X, act_type="swish").refused(),
    Case("softmax", "tempered", X, axis=1, temperature=2.0),
    Case("softmax", "widened", X, dtype="float64"),
    Case("softmax", "lengths", normal(3, 3), values(1, 3, 0, dtype="int32"), use_length=True),
    Case("log_softmax", "tempered", X, axis=0, temperature=0.5),
    Case("Dropout", "inference", X, p=0.3),
    Case("Dropout", "training", ONES, p=0.75)
    .training()
    .only("sym")
    .satisfying(lambda y: set(np.unique(y)) == {0, 4} and abs(y.mean() - 1) < 0.2)
    .compiled(),
    Case("Dropout", "shared draws", ONES, mode="always", axes=(0,)).satisfying(
        lambda y: (y == y[0]).all() and set(np.unique(y)) == {0, 2}
    ),
    batch_norm("inference", *NORM, fix_gamma=False, eps=0.1),
    batch_norm("training", *NORM, fix_gamma=False, momentum=0.7).training().compiled(),
    batch_norm("gamma is fixed by default", *NORM).training().compiled(),
    batch_norm("global statistics", *NORM, fix_gamma=False, use_global_stats=True).training(),
    batch_norm("channels last", normal(2, 2, 3), *NORM[1:], axis=-1, fix_gamma=False).training(),
    batch_norm("statistics", *NORM, output_mean_var=True, fix_gamma=False).forward_only(),
    *(Case("LeakyReLU", kind, normal(2, 3), act_type=kind, slope=0.4) for kind in ("leaky", "elu", "gelu")),
    Case("LeakyReLU", "selu", normal(2, 3), act_type="selu").differenced(),
    Case("LeakyReLU", "prelu", normal(2, 3, 2), normal(3), act_type="prelu").compiled(),
    Case("LeakyReLU", "one slope", normal(2, 3), normal(1), act_type="prelu"),
    Case("LeakyReLU", "a row of slopes", normal(2, 3, 2), normal(1, 3), act_type="prelu"),
    Case("LeakyReLU", "too few slopes", normal(4, 3), normal(2), act_type="prelu").refused(),
    Case("LeakyReLU", "rrelu", normal(2, 3), act_type="rrelu", lower_bound=0.2, upper_bound=0.4).defined_by(
        lambda x: [x.clip(0.3 * x), 0 * x + 0.3]
    ),
    Case("softmin", "tempered", normal(2, 3), axis=0, temperature=2),
    Case("SoftmaxActivation", "instance", normal(2, 3, 2)).differenced(),
    Case("SoftmaxActivation", "channel", normal(2, 3, 2), mode="channel"),
]
