from hypothesis import strategies as st

from tests.ops.cases import Named, uniform
from tests.oracle.strategies import FLOATS, INEXACT, NUMERIC, REAL, axes, call, draws, filled, shapes, sizes, tensors

KINDS = ("", "i", "r", "ir", "h", "ih")
NORMS = st.sampled_from([None, "backward", "ortho", "forward"])
FLOAT = st.sampled_from(FLOATS).map(Named)


def signals(name, min_dims):
    return tensors(shapes(min_dims, 3, low=1, high=6), REAL if name.startswith(("fft.r", "fft.ih")) else NUMERIC)


@draws(*(f"fft.{kind}fft" for kind in KINDS))
def one_dimension(draw, name):
    x = draw(signals(name, 1))
    return call(name, x, draw(st.none() | sizes(1, 8)), draw(axes(x)), draw(NORMS))


@draws(*(f"fft.{kind}fft{rank}" for kind in KINDS for rank in "2n"))
def several_dimensions(draw, name):
    x = draw(signals(name, 2))
    dims = draw(st.permutations(range(len(x.shape))))[: draw(sizes(1, 3))]
    s = draw(st.none() | st.tuples(*[sizes(1, 6) | st.just(-1)] * len(dims)))
    return call(name, x, s, dims, draw(NORMS)) if draw(st.booleans()) else call(name, x)


@draws("fft.fftshift", "fft.ifftshift")
def shifts(draw, name):
    x = draw(tensors(shapes(1, 3), NUMERIC))
    return call(name, x, draw(st.none() | axes(x)))


@draws("fft.fftfreq", "fft.rfftfreq")
def frequencies(draw, name):
    return call(name, draw(sizes(1, 9)), draw(st.sampled_from([1.0, 0.01, 3.0])), dtype=draw(FLOAT))


@draws("bartlett_window", "blackman_window", "hamming_window", "hann_window", "kaiser_window")
def tapers(draw, name):
    settings = [draw(st.floats(0, 9)) for _ in range({"hamming_window": 2, "kaiser_window": 1}.get(name, 0))]
    return call(name, draw(sizes(0, 12)), draw(st.booleans()), *settings, dtype=draw(FLOAT))


def framing(draw, dtype):
    n_fft = draw(sizes(2, 8))
    width = draw(sizes(n_fft // 2 + 1, n_fft))
    real = "float64" if dtype in ("float64", "complex128") else "float32"
    return n_fft, draw(sizes(1, width)), width, draw(st.sampled_from([uniform(width, dtype=real), None]))


@draws("stft")
def analysis(draw, name):
    x = filled((*draw(shapes(0, 1, low=1, high=2)), draw(sizes(8, 14))), draw(st.sampled_from(INEXACT)))
    padding = draw(st.booleans()), draw(st.sampled_from(["reflect", "constant", "replicate", "circular"]))
    flags = draw(st.booleans()), draw(st.none() | st.booleans()), draw(st.booleans())
    return call(name, x, *framing(draw, x.dtype), *padding, *flags)


@draws("istft")
def synthesis(draw, name):
    dtype, is_onesided = draw(st.sampled_from(["complex64", "complex128"])), draw(st.booleans())
    n_fft, *frames = framing(draw, dtype)
    shape = *draw(shapes(0, 1, low=1, high=2)), n_fft // 2 + 1 if is_onesided else n_fft, draw(sizes(2, 5))
    flags = draw(st.booleans()), draw(st.booleans()), is_onesided
    length, is_complex = draw(st.none() | sizes(1, 20)), not is_onesided and draw(st.booleans())
    return call(name, filled(shape, dtype), n_fft, *frames, *flags, length, is_complex)
