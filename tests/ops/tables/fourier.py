from tests.ops.cases import NAN, Case, Named, Refusal, each_dtype, normal, scalar, uniform, values
from tests.ops.old_torch import old

REAL, COMPLEX = normal(2, 3), normal(2, 3, dtype="complex64")
SIGNAL, WINDOW, PAIRS = normal(7), uniform(4), normal(2, 3, 2).constant()
HALF, WHOLE = normal(3, 3, dtype="complex64"), normal(1, 4, 2, dtype="complex64")

CASES = [
    Case("fft.fft", "real input, padded", REAL, 4),
    Case("fft.ifft", "real input", REAL),
    Case("fft.irfft", "real input, even by default", REAL),
    Case("fft.fft", "NaN spreads along its line", values([NAN, 1.0], [1.0, 2.0]).constant()),
    Case("fft.fftn", "s names the last dimensions", COMPLEX, [2]),
    Case("fft.fftn", "0-dim", scalar(2.0)),
    Case("fft.irfftn", "-1 keeps a size", COMPLEX, [-1, -1]),
    *each_dtype("fft.fft", (3,)),
    *each_dtype("fft.rfft", (4,)),
    Refusal("fft.fft", "no points", REAL, 0),
    Refusal("fft.fft", "empty signal", normal(2, 0)),
    Refusal("fft.fft", "0-dim", scalar(2.0)),
    Refusal("fft.fft", "unknown norm", REAL, norm="unit"),
    Refusal("fft.fftn", "repeated dimension", REAL, dim=(1, -1)),
    Refusal("fft.fftn", "too many sizes", REAL, (2, 2, 2)),
    Refusal("fft.rfftn", "no dimension", REAL, dim=()),
    Refusal("fft.irfft", "one frequency", normal(1, dtype="complex64")),
    Refusal("fft.fftfreq", "integers", 3, dtype=Named("int64")),
    Case("fft.fftfreq", "even", 4),
    Case("fft.fftfreq", "empty", 0),
    Case("stft", "centred", SIGNAL, 4, 2, window=WINDOW, return_complex=True),
    Case("stft", "short window, pairs", normal(2, 6), 5, 3, 4, WINDOW, False, "reflect", True, False, False),
    Case("stft", "aligned to the window", SIGNAL, 6, 2, 4, WINDOW, False, return_complex=True, align_to_window=True),
    Case("stft", "complex, no window", normal(5, dtype="complex64"), 4, 3, pad_mode="constant"),
    Refusal("stft", "return_complex is missing", SIGNAL, 4),
    Refusal("stft", "window of another length", SIGNAL, 5, window=WINDOW, return_complex=True),
    Refusal("stft", "short signal", SIGNAL, 8, center=False, return_complex=True),
    Case("istft", "centred", HALF, 4, 2, window=WINDOW),
    Case("istft", "short window, cut to a length", HALF, 4, 2, 3, uniform(3), normalized=True, length=3),
    Case("istft", "complex", WHOLE, 4, 3, center=False, length=9, return_complex=True),
    Case("istft", "two-sided but real", WHOLE, 4, 2, length=3),
    Refusal("istft", "windows leave a gap", HALF, 4, 4, window=values(0.0, 1.0, 1.0, 1.0)),
    Refusal("istft", "real input", normal(3, 3), 4),
    Refusal("istft", "frequencies of another n_fft", HALF, 8),
    Case("hamming_window", "coefficients", 4, True, 0.6, 0.3),
    Case("kaiser_window", "beta", 5, False, 3.0),
    Case("aten.stft", "does not centre", SIGNAL, 4, 2, None, WINDOW, True, True, True),
    Case("aten.stft", "centring overload", SIGNAL, 4, 2, None, WINDOW, True, "constant", False, True, True),
    Case("aten.istft", "plain", HALF, 4, 2),
    Case("aten._fft_c2c", "inverse, unscaled", COMPLEX, [0, 1], 0, False),
    Case("aten._fft_r2c", "two-sided", REAL, [1], 2, False),
    Case("aten._fft_r2c", "one-sided", REAL, [1, 0], 1, True),
    Case("aten._fft_c2r", "odd", COMPLEX, [0, 1], 0, 5),
    Case("aten.fft", "two dimensions", PAIRS, 2, True).like(old("1.1.0", "fft")),
    Case("aten.ifft", "batched", PAIRS, 1).like(old("1.1.0", "ifft")),
    Case("aten.rfft", "one-sided", REAL.constant(), 2).like(old("1.1.0", "rfft")),
    Case("aten.rfft", "two-sided", REAL.constant(), 1, True, False).like(old("1.1.0", "rfft")),
    Case("aten.irfft", "odd by default", PAIRS, 1).like(old("1.1.0", "irfft")),
    Case("aten.irfft", "signal_sizes", PAIRS, 1, True, True, [4]).like(old("1.1.0", "irfft")),
    Case("aten.irfft", "two-sided", PAIRS, 1, False, False).like(old("1.1.0", "irfft")),
]
for kind in ("", "i", "r", "ir", "h", "ih"):
    x = REAL if kind in ("r", "ih") else COMPLEX
    CASES += [
        Case(f"fft.{kind}fft", "along the first dimension", x, 3, 0, "forward"),
        Case(f"fft.{kind}fft2", "cut and padded", x, (1, 4), norm="ortho"),
        Case(f"fft.{kind}fftn", "dimensions reversed", x, dim=(1, 0)),
        *(Case(f"aten.fft_{kind}fft{rank}", "plain", x) for rank in ("", "2", "n")),
    ]
for prefix in ("fft.", "aten.fft_"):
    CASES += [
        Case(f"{prefix}fftfreq", "odd", 5, 0.1),
        Case(f"{prefix}rfftfreq", "float64", 4, 2.0, dtype=Named("float64")),
        Case(f"{prefix}fftshift", "all dimensions", REAL),
        Case(f"{prefix}ifftshift", "one dimension", COMPLEX, [1]),
    ]
for kind in ("bartlett", "blackman", "hamming", "hann", "kaiser"):
    CASES += [
        Case(f"{kind}_window", "periodic", 5),
        Case(f"{kind}_window", "symmetric", 4, False, dtype=Named("float64")),
        Case(f"{kind}_window", "one element", 1),
        Case(f"{kind}_window", "empty", 0),
        Refusal(f"{kind}_window", "negative length", -1),
        Case(f"aten.{kind}_window", "symmetric", 5, False),
    ]
