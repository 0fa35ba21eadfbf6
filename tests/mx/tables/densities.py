from tests.mx.cases import Case, integers, uniform, values

REALS, COUNTS = uniform(0.1, 3, 2, 3), integers(0, 6, 2, 3)
FIRST, SECOND = values(0.5, 2), values(0.75, 0.25)
INPUTS = {
    "uniform": (REALS, FIRST, FIRST + SECOND),
    "normal": (REALS, FIRST, SECOND),
    "gamma": (REALS, FIRST, SECOND),
    "exponential": (REALS, FIRST),
    "poisson": (COUNTS, FIRST),
    "negative_binomial": (COUNTS, FIRST, SECOND),
    "generalized_negative_binomial": (COUNTS, FIRST, SECOND),
    "dirichlet": (values([[0.2, 0.8], [0.5, 0.5]], [[0.9, 0.1], [0.3, 0.7]]), values([1, 2], [0.5, 3])),
}

CASES = [
    *(
        Case(f"random_pdf_{name}", f"is_log {is_log}", *inputs, is_log=is_log)
        for name, inputs in INPUTS.items()
        for is_log in (False, True)
    ),
    Case("random_pdf_normal", "one sample each", values(1, 2), FIRST, SECOND),
    Case("random_pdf_normal", "rows clash", uniform(0, 1, 3, 2), FIRST, SECOND).refused(),
]
