from tests.ops.cases import INF, NAN, Case, Refusal, each_dtype, integers, normal, scalar, uniform, values


def wave(*shape):
    return normal(*shape, dtype="complex64")


def write_to_a_part(torch, z, x):
    z = z * 2
    z.imag.mul_(x)
    z.real = x
    return z


def write_through_the_complex_view(torch, x, z):
    x = x.contiguous() * 2
    torch.view_as_complex(x)[1].mul_(z)
    return x


def gradient_at_an_odd_offset(torch, z, x):
    return torch.cat([x, torch.view_as_real(z).flatten()]).exp()


CASES = [
    Case("complex", "broadcasts", normal(2, 1), normal(3)),
    Case("complex", "an infinite part leaves the other alone", values(1.0, NAN), values(INF, 2.0)),
    Case("polar", "broadcasts", uniform(2, 1), normal(3)),
    Case("view_as_real", "ordinary", wave(2, 3)),
    Case("view_as_real", "0-dim", scalar(1 + 2j, "complex128")),
    Case("view_as_real", "empty", wave(0, 2)),
    Case("view_as_real", "a gradient at an odd offset", wave(2), normal(1)).through(gradient_at_an_odd_offset),
    Refusal("view_as_real", "real", normal(2)),
    Case("view_as_complex", "ordinary", normal(2, 3, 2)).contiguous_only(),
    Case("view_as_complex", "one number", normal(2, dtype="float64")).contiguous_only(),
    Case("view_as_complex", "empty", normal(1, 2)).through(lambda torch, x: torch.view_as_complex(x.contiguous()[:0])),
    Case("view_as_complex", "written through", normal(3, 2), wave()).through(write_through_the_complex_view),
    Refusal("view_as_complex", "three parts", normal(2, 3)),
    Refusal("view_as_complex", "0-dim", normal()),
    Refusal("view_as_complex", "integers", integers(2, 2)),
    Refusal("view_as_complex", "parts apart", normal(2, 2)).through(lambda torch, x: torch.view_as_complex(x.T)),
    Refusal("view_as_complex", "odd stride", normal(2, 3)).through(lambda torch, x: torch.view_as_complex(x[:, :2])),
    Refusal("view_as_complex", "odd offset", normal(3)).through(lambda torch, x: torch.view_as_complex(x[1:])),
    Case("real", "real", normal(2)),
    Case("real", "complex", wave(2)),
    Case("imag", "complex", wave(2)),
    Case("imag", "written through", wave(3), normal(3)).through(write_to_a_part),
    Refusal("imag", "real", normal(2)),
    Case("conj", "real", normal(2)),
    # PyTorch's is a view with a pending conjugation.
    Case("conj", "complex", wave(2)).like(lambda torch, z: torch.conj_physical(z)),
    Case("angle", "special values", values(NAN, INF, -INF, 0.0, -0.0, -1.0)),
    Case("angle", "zero", values(0j, -1 + 0j)).up_to_order(1, "PyTorch's second is NaN at 0"),
    Case("sgn", "zero", values(0j, 3 + 4j)).up_to_order(1, "PyTorch's second is NaN at 0"),
    Case("isreal", "some", values(1 + 0j, 1j, complex(NAN, 0))),
    Case("nan_to_num", "each part", values(complex(NAN, INF), complex(1, -INF)).constant(), posinf=2.0),
]
for name in ("complex", "polar"):
    CASES += [
        Case(name, "0-dim", scalar(2.0, "float64"), scalar(0.5, "float64")),
        Case(name, "empty", normal(0, 2), normal(2)),
        Refusal(name, "two dtypes", normal(2), normal(2, dtype="float64")),
        Refusal(name, "integers", integers(2), integers(2)),
    ]
for name in ("angle", "sgn", "conj_physical", "resolve_conj", "is_conj", "isreal"):
    CASES += [Case(name, "0-dim", scalar(1 - 2j)), Case(name, "empty", wave(0, 2)), *each_dtype(name, (2,))]
