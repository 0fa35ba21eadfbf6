from hypothesis import strategies as st

from tests.ops.cases import Data, integers, normal, uniform
from tests.oracle.strategies import FLOATS, broadcasting_to, call, draws, shapes, sizes

DTYPES, FLAGS = st.sampled_from(FLOATS), st.booleans()
REDUCTIONS, MARGINS = st.sampled_from(["mean", "sum", "none"]), st.sampled_from([0.3, 1.0, 2.0])
LEGACY = st.sampled_from([None, None, None, True, False])


def reducing(draw):
    return {"size_average": draw(LEGACY), "reduce": draw(LEGACY), "reduction": draw(REDUCTIONS)}


def weights(draw, shape, dtype):
    return uniform(*shape, dtype=dtype).constant() if draw(FLAGS) else None


def signs(shape):
    return Data(lambda random: random.choice([-1, 1], shape), "int64", shape)


@draws("mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss", "soft_margin_loss")
def errors(draw, name):
    shape, dtype = draw(shapes()), draw(DTYPES)
    options = {"reduction": draw(REDUCTIONS), "delta": draw(MARGINS)} if name == "huber_loss" else reducing(draw)
    if name == "smooth_l1_loss":
        options["beta"] = draw(st.sampled_from([0.0, 0.5, 2.0]))
    elif name != "soft_margin_loss":
        options["weight"] = weights(draw, shape, dtype)
    target = draw(broadcasting_to(shape)) if name == "soft_margin_loss" else shape  # The others warn if they broadcast.
    return call(name, normal(*shape, dtype=dtype), normal(*target, dtype=dtype), **options)


@draws("binary_cross_entropy", "binary_cross_entropy_with_logits")
def binary(draw, name):
    shape, dtype, options = draw(shapes()), draw(DTYPES), reducing(draw)
    x = target = uniform(*shape, low=0.05, high=0.95, dtype=dtype)
    if name.endswith("logits"):
        x, options["pos_weight"] = normal(*shape, dtype=dtype), weights(draw, draw(broadcasting_to(shape)), dtype)
    return call(name, x, target, weights(draw, draw(broadcasting_to(shape)), dtype), **options)


@draws("kl_div", "poisson_nll_loss", "gaussian_nll_loss")
def likelihoods(draw, name):
    shape, dtype = draw(shapes()), draw(DTYPES)
    x = uniform(*shape, dtype=dtype)
    if name == "kl_div":
        return call(name, x, x, reduction=draw(REDUCTIONS | st.just("batchmean")), log_target=draw(FLAGS))
    if name == "poisson_nll_loss":
        return call(name, x, x, draw(FLAGS), draw(FLAGS), eps=draw(MARGINS), **reducing(draw))
    var = uniform(*draw(st.sampled_from([shape, shape[:-1], (*shape[:-1], 1)])), dtype=dtype)
    return call(name, x, x, var, draw(FLAGS), draw(MARGINS), draw(REDUCTIONS))


@draws("cross_entropy", "nll_loss")
def classes(draw, name):
    shape, dtype, options = draw(shapes(1, 4, low=1)), draw(DTYPES), reducing(draw)
    axis = min(1, len(shape) - 1)
    x, weight = normal(*shape, dtype=dtype), weights(draw, (shape[axis],), dtype)
    if name == "cross_entropy":
        options["label_smoothing"] = draw(st.sampled_from([0.0, 0.2]))
        if draw(FLAGS):
            return call(name, x, uniform(*shape, dtype=dtype), weight, **options)
    target = integers(*shape[:axis], *shape[axis + 1 :], high=shape[axis])
    ignored = draw(st.sampled_from([-100, 1]))
    case = call(name, x, target, weight, ignore_index=ignored, **options)
    return case if ignored < 0 else case.up_to_order(1, "if all are ignored, PyTorch's second is NaN by accident")


@draws("linear_cross_entropy")
def projected(draw, name):
    batch, (count, *more), features, dtype = (
        draw(shapes(0, 1, low=1)),
        draw(shapes(1, 2, low=1)),
        draw(sizes()),
        draw(DTYPES),
    )
    x, matrix = normal(*batch, features, dtype=dtype), normal(count, *more, features, dtype=dtype)
    bias = normal(count, *more, dtype=dtype) if draw(FLAGS) else None
    options = {"linear_bias": bias, "weight": weights(draw, (count,), dtype), "reduction": draw(REDUCTIONS)}
    return call(name, x, matrix, integers(*batch, *more, high=count), **options)


@draws("hinge_embedding_loss", "margin_ranking_loss")
def ranking(draw, name):
    shape = draw(shapes())
    scores = [normal(*shape, dtype=draw(DTYPES))] * (1 if name == "hinge_embedding_loss" else 2)
    return call(name, *scores, signs(shape), draw(MARGINS), **reducing(draw))


@draws("cosine_embedding_loss")
def cosines(draw, name):
    batch = draw(shapes(0, 1))
    x = normal(*batch, draw(sizes(3)), dtype=draw(DTYPES))
    case = call(name, x, x, signs(batch), draw(st.sampled_from([-0.5, 0.0, 0.5])), **reducing(draw))
    return case.loosely(5, "short vectors have steep cosines")


@draws("triplet_margin_loss", "triplet_margin_with_distance_loss")
def triplets(draw, name):
    x = normal(*draw(shapes(1, 3, low=2)), dtype=draw(DTYPES))
    options = {"p": draw(st.sampled_from([1, 2, 3])), "eps": 0.1} if name == "triplet_margin_loss" else {}
    return call(name, x, x, x, margin=draw(MARGINS), swap=draw(FLAGS), reduction=draw(REDUCTIONS), **options)


@draws("multi_margin_loss", "multilabel_margin_loss", "multilabel_soft_margin_loss")
def margins(draw, name):
    shape, dtype = draw(shapes(1, 2, low=1)), draw(DTYPES)
    x, weight = normal(*shape, dtype=dtype), weights(draw, shape[-1:], dtype)
    if name == "multi_margin_loss":
        return call(
            name, x, integers(*shape[:-1], high=shape[-1]), draw(sizes(1, 2)), draw(MARGINS), weight, **reducing(draw)
        )
    if name == "multilabel_margin_loss":
        return call(name, x, integers(*shape, low=-1, high=shape[-1]), **reducing(draw))
    return call(name, x, uniform(*shape, low=0, high=1, dtype=dtype), weight, **reducing(draw))


@draws("ctc_loss")
def alignments(draw, name):
    time, batch, count, longest = draw(sizes(1, 9)), draw(sizes(1, 3)), draw(sizes(2, 4)), draw(sizes(1, 4))
    steps, lengths = (tuple(draw(sizes(low, high)) for _ in range(batch)) for low, high in ((1, time), (0, longest)))
    blank = draw(st.sampled_from([0, count - 1]))
    shape = (batch, longest) if draw(FLAGS) else (sum(lengths),)
    targets = integers(*shape, low=int(blank == 0), high=count - (blank != 0))
    return call(
        name, normal(time, batch, count, dtype=draw(DTYPES)), targets, steps, lengths, blank, draw(REDUCTIONS), True
    )
