from tests.ops.cases import Case, Named, integers, normal, uniform, values

X = normal(3).constant()
DIRECTIONS = integers(2, 30, high=2**30)

CASES = [
    *(Case(f"aten.{name}", "dtype", [2, 3], dtype=Named("float64")).random() for name in ("rand", "randn")),
    *(Case(f"aten.{name}", "plain", X).random() for name in ("rand_like", "randn_like")),
    *(
        case
        for form in ("", "_")
        for case in (
            Case(f"aten.cauchy{form}", "narrow", X, 2.0, 1e-20),
            Case(f"aten.exponential{form}", "fast", X, 1e20),
            Case(f"aten.geometric{form}", "all but certain", X, 1 - 1e-12),
            Case(f"aten.log_normal{form}", "narrow", X, 0.5, 1e-12),
            Case(f"aten.random{form}", "one choice", X, 4, 5),
            Case(f"aten.uniform{form}", "no width", X, 2.0, 2.0),
            Case(f"aten.bernoulli{form}", "tensor p", X, values(0.0, 1.0, 1.0).constant()),
        )
    ),
    Case("aten.normal", "no width", X, 0.0),
    Case("aten.normal_", "no width", X, 2.0, 0.0),
    Case("aten.binomial", "certain", values(4.0).constant(), values(1.0).constant()),
    Case("aten.poisson", "rate zero", values(0.0).constant()),
    Case("aten.multinomial", "certain", values(0.0, 2.0), 3, True),
    Case("aten.randint", "one choice", 3, 4, [2]),
    Case("aten.randint_like", "one choice", X, 3, 4),
    Case("aten.randperm", "ordinary", 4).random(),
    Case("aten._standard_gamma", "ordinary", uniform(3)).random(),
    Case("aten._standard_gamma_grad", "ordinary", uniform(4).constant(), uniform(4).constant()).loosely(
        100, "PyTorch's is a fitted approximation"
    ),
    Case("aten._sobol_engine_initialize_state_", "four dimensions", integers(4, 30, high=1), 4),
    Case("aten._sobol_engine_scramble_", "triangles", DIRECTIONS, integers(2, 30, 30, high=2), 2).like(
        lambda torch, state, matrices, count: torch._sobol_engine_scramble_(state, matrices.tril(), count)
    ),
    Case("aten._sobol_engine_ff_", "from the middle", integers(2, high=2**30), 37, DIRECTIONS, 2, 5),
]
# PyTorch has only their in-place forms.
CASES += [
    Case(case.name[:-1], case.note, *case.args).like(
        lambda torch, state, *args, case=case: (
            case.stand_in(torch, state.clone(), *args)
            if case.stand_in
            else getattr(torch.ops.aten, case.name[5:])(state.clone(), *args)
        )
    )
    for case in CASES[-3:]
]
