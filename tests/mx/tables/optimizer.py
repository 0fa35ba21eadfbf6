from tests.mx.cases import Case, normal, uniform, values

WEIGHT, GRAD, MEAN, MOVE = (normal(2, 3, seed=seed) for seed in range(4))
SQUARE, TOTAL = (uniform(4, 9, 2, 3, seed=seed) for seed in range(2))
HALVES = WEIGHT.astype("float16"), GRAD.astype("float16")
CLIPPED = {"lr": 0.3, "wd": 0.2, "rescale_grad": 1.5, "clip_gradient": 0.9}
BETAS = {"beta1": 0.7, "beta2": 0.8, "epsilon": 0.1}


def update(path, label, *inputs, **settings):
    return Case(path, label, *inputs, **settings).only("nd").forward_only()


def both_ways(path, inputs, **settings):
    return [update(path, "defaults", *inputs, lr=0.1), update(path, "clipped", *inputs, **CLIPPED, **settings)]


CASES = [
    *both_ways("sgd_update", [WEIGHT, GRAD]),
    *both_ways("sgd_mom_update", [WEIGHT, GRAD, MEAN], momentum=0.8),
    # In MXNet the decay of `mom` depends on `out`. The scenarios check it with `out=weight`.
    update("nag_mom_update", "clipped", WEIGHT, GRAD, MEAN, lr=0.3, momentum=0.8, rescale_grad=2, clip_gradient=0.9),
    *both_ways("mp_sgd_update", [*HALVES, WEIGHT]),
    *both_ways("mp_sgd_mom_update", [*HALVES, MEAN, WEIGHT], momentum=0.8),
    *both_ways("mp_nag_mom_update", [*HALVES, MEAN, WEIGHT], momentum=0.8),
    *both_ways("signsgd_update", [WEIGHT, GRAD]),
    *both_ways("signum_update", [WEIGHT, GRAD, MEAN], momentum=0.8, wd_lh=0.1),
    *both_ways("adam_update", [WEIGHT, GRAD, MEAN, SQUARE], **BETAS),
    *both_ways("rmsprop_update", [WEIGHT, GRAD, SQUARE], gamma1=0.7, epsilon=0.1, clip_weights=0.6),
    *both_ways("rmspropalex_update", [WEIGHT, GRAD, SQUARE, MEAN, MOVE], gamma1=0.7, gamma2=0.6, clip_weights=0.6),
    *both_ways("ftrl_update", [WEIGHT, GRAD, MEAN, SQUARE], lamda1=0.7, beta=0.5),
    update("sgd_update", "float64", WEIGHT.astype("float64"), GRAD.astype("float64"), lr=0.25, wd=0.5),
    update("sgd_update", "a limit of 0 clips", WEIGHT, GRAD, lr=0.1, clip_gradient=0),
    update("sgd_update", "a gradient of another shape", WEIGHT, GRAD[:1], lr=0.1).refused(),
    update("sgd_update", "no rate", WEIGHT, GRAD).refused(),
    update("signsgd_update", "the rescaling plays no part", WEIGHT, GRAD, lr=0.1, rescale_grad=-1),
    update("adam_update", "a state of another shape", WEIGHT, GRAD, MEAN, SQUARE[:1], lr=0.1).refused(),
    update("ftml_update", "defaults", WEIGHT, GRAD, TOTAL, SQUARE, MEAN, lr=0.1, t=2),
    update("ftml_update", "clipped", WEIGHT, GRAD, TOTAL, SQUARE, MEAN, lr=0.3, t=3, wd=0.2, clip_grad=0.9, **BETAS),
    update("lamb_update_phase1", "corrected", WEIGHT, GRAD, MEAN, SQUARE, t=3, wd=0.2, clip_gradient=0.9, **BETAS),
    update("lamb_update_phase1", "uncorrected", WEIGHT, GRAD, MEAN, SQUARE, t=3, wd=0.2, bias_correction=False),
    update("lamb_update_phase2", "bounded above", WEIGHT, GRAD, values(3), values(4), lr=0.3, upper_bound=2),
    update("lamb_update_phase2", "bounded below", WEIGHT, GRAD, values(3), values(4), lr=0.3, lower_bound=5),
    update("lamb_update_phase2", "a norm of 0", WEIGHT, GRAD, values(0), values(4), lr=0.3),
]
