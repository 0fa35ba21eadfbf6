from tests.mx.cases import Case, normal, uniform

UNARY = """abs arccos arcsin arcsinh arctan arctanh cbrt cos cosh degrees expm1 gamma gammaln log log10 log1p log2
radians rcbrt reciprocal relu rsqrt sigmoid sign sin sinh sqrt square tan tanh"""
HEAD, KEPT = normal(2, 2), uniform(0.1, 0.9, 2, 2)


def row(name, *inputs, **settings):
    return Case(f"_internal._backward_{name}", "ordinary", *inputs, **settings).forward_only()


CASES = [
    *(row(name, HEAD, KEPT) for name in UNARY.split()),
    *(
        row(f"{name}_scalar", HEAD, KEPT, scalar=0.45)
        for name in ("hypot", "maximum", "minimum", "mod", "power", "rdiv", "rmod", "rpower")
    ),
    row("arccosh", HEAD, KEPT + 1),
    row("mul_scalar", HEAD, scalar=2.5),
    row("smooth_l1", HEAD, KEPT - 0.3, scalar=2),
    row("softmax", HEAD, KEPT, axis=0, temperature=2).only("nd"),
    row("log_softmax", HEAD, -KEPT, axis=0).only("nd"),
]
