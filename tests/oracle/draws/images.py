import math
import re

from hypothesis import strategies as st

from tests.ops.cases import Data, uniform
from tests.oracle.strategies import ANY, FLOATS, call, draws, filled, shapes, sizes, tensors


def each_rank(*patterns, ranks=(1, 2, 3)):
    return [pattern.format(rank) for pattern in patterns for rank in ranks]


def rank_of(name):
    return int(re.search(r"\d", name).group())


def per_axis(rank, low, high):
    return st.tuples(*[sizes(low, high)] * rank)


def planes(rank, low=1, batches=((), (1,), (2,)), dtypes=FLOATS, **bounds):
    parts = st.tuples(st.sampled_from(batches), sizes(1, 3), per_axis(rank, low, 7))
    return tensors(parts.map(lambda part: (*part[0], part[1], *part[2])), dtypes, **bounds)


def window(draw, x, rank):
    kernel = tuple(draw(sizes(1, min(size + 1, 4))) for size in x.shape[-rank:])
    return kernel, draw(st.none() | per_axis(rank, 1, 3)), tuple(draw(sizes(0, taps // 2)) for taps in kernel)


@draws(*each_rank("max_pool{}d", "max_pool{}d_with_indices"))
def sliding_max(draw, name):
    # From three elements up no dilated window misses the input, which sends PyTorch's gradient out of bounds.
    x = draw(planes(rank := rank_of(name), low=3))
    return call(name, x, *window(draw, x, rank), draw(per_axis(rank, 1, 2)), draw(st.booleans()), draw(st.booleans()))


@draws(*each_rank("avg_pool{}d"))
def sliding_mean(draw, name):
    x = draw(planes(rank := rank_of(name), dtypes=(*FLOATS, "int64")))
    divisor = [draw(st.none() | sizes())] * (rank > 1)
    return call(name, x, *window(draw, x, rank), draw(st.booleans()), draw(st.booleans()), *divisor)


@draws(*each_rank("lp_pool{}d"))
def sliding_norm(draw, name):
    x = draw(planes(rank := rank_of(name)))
    kernel, stride, _ = window(draw, x, rank)
    settings = draw(st.sampled_from([1, 2, 2.5, math.inf])), kernel if rank > 1 else kernel[0], stride
    return call(name, uniform(*x.shape, dtype=x.dtype), *settings, draw(st.booleans()))


@draws(*each_rank("adaptive_avg_pool{}d", "adaptive_max_pool{}d", "adaptive_max_pool{}d_with_indices"))
def adaptive(draw, name):
    rank, flags = rank_of(name), [draw(st.booleans())] * ("max" in name)
    return call(name, draw(planes(rank)), draw(sizes() | per_axis(rank, 1, 8)), *flags)


@draws(*each_rank("fractional_max_pool{}d", "fractional_max_pool{}d_with_indices", ranks=(2, 3)))
def fractional(draw, name):
    x = draw(planes(rank := rank_of(name), low=4))
    kernel = draw(per_axis(rank, 1, 3))
    # Over three axes PyTorch refuses the largest count that fits.
    counts = tuple(
        draw(sizes(1, size - taps + (rank == 2))) for size, taps in zip(x.shape[-rank:], kernel, strict=True)
    )
    offsets = uniform(*(1, *x.shape[:-rank])[-2:], rank, low=0, high=1, dtype=x.dtype).constant()
    return call(name, x, kernel, counts, None, draw(st.booleans()), offsets)


@draws(*each_rank("max_unpool{}d"))
def unpooling(draw, name):
    x = draw(planes(rank := rank_of(name)))
    count = math.prod(x.shape[-rank:])
    # Distinct indices, since PyTorch does not say which of two writes stays.
    places = Data(lambda random: random.rand(*x.shape).reshape(-1, count).argsort().reshape(x.shape), "int64", x.shape)
    return call(name, x, places, draw(per_axis(rank, 1, 3)), draw(st.none() | per_axis(rank, 1, 2)))


@draws("pad")
def padding(draw, name):
    x = draw(planes(rank := draw(sizes(1, 3)), low=3, dtypes=(*FLOATS, "int32", "complex64")))
    mode = draw(st.sampled_from(["constant", "reflect", "replicate", "circular"]))
    return call(name, x, draw(per_axis(2 * rank, -1, 3)), mode)


@draws("interpolate", "upsample", "upsample_nearest", "upsample_bilinear")
def resizing(draw, name):
    rank = 2 if name == "upsample_bilinear" else draw(sizes(1, 3))
    x = draw(planes(rank, low=3, batches=[(1,), (2,)]))
    # These factors change every size: where one stays, PyTorch's kernels disagree with their own gradients.
    factors = st.tuples(*[st.sampled_from([0.5, 0.7, 1.4, 1.7, 3.0])] * rank)
    target = {"size": draw(per_axis(rank, 1, 9))} if draw(st.booleans()) else {"scale_factor": draw(factors)}
    if "_" in name:
        return call(name, x, **target)
    blending = [["linear"], ["bilinear", "bicubic"], ["trilinear"]][rank - 1]
    mode = draw(st.sampled_from(["nearest", "nearest-exact", "area", *blending, *blending]))
    options = {"align_corners": draw(st.booleans())} if mode in blending else {}
    if name == "interpolate":
        options["recompute_scale_factor"] = "scale_factor" in target and draw(st.booleans())
        # Antialiased to a single column, PyTorch gives every row the first one's value.
        width = target["size"][-1] if "size" in target else x.shape[-1] * target["scale_factor"][-1]
        options["antialias"] = mode.startswith("bi") and width >= 2 and draw(st.booleans())
    return call(name, x, **target, mode=mode, **options)


@draws("pixel_shuffle", "pixel_unshuffle", "channel_shuffle")
def shuffling(draw, name):
    factor, (channels, height, width) = draw(sizes(1, 3)), draw(per_axis(3, 1, 3))
    image = (channels, height * factor, width * factor) if "un" in name else (channels * factor**2, height, width)
    batch = draw(shapes(1, 1, low=1) if "channel" in name else shapes(0, 2, low=1, high=2))
    return call(name, filled((*batch, *image), draw(st.sampled_from(ANY))), factor)


@draws("grid_sample")
def sampling(draw, name):
    x = draw(planes(rank := draw(sizes(2, 3)), batches=[(1,), (2,)]))
    grid = filled((x.shape[0], *draw(per_axis(rank, 1, 3)), rank), x.dtype, -2.5, 2.5)
    mode = draw(st.sampled_from(["bilinear", "nearest", "bicubic"][: 5 - rank]))
    padding = draw(st.sampled_from(["zeros", "border", "reflection"]))
    return call(name, x, grid, mode, padding, draw(st.booleans()))


@draws("affine_grid")
def affine(draw, name):
    rank = draw(sizes(2, 3))
    size = draw(per_axis(rank + 2, 1, 4))
    return call(name, filled((size[0], rank, rank + 1), draw(st.sampled_from(FLOATS))), size, draw(st.booleans()))
