from tests.ops.cases import Case, Refusal, normal

LAYERS = {
    "SELU": (),
    "CELU": (0.5, True),
    "Mish": (),
    "Softsign": (),
    "Tanhshrink": (),
    "Hardshrink": (0.3,),
    "Softshrink": (0.3,),
    "Threshold": (0.1, 2.0),
    "PReLU": (2, 0.1),
    "RReLU": (0.1, 0.3),
    "GLU": (1,),
    "Softmin": (0,),
    "Softmax2d": (),
}


def evaluating(name):
    return lambda torch, x: getattr(torch.nn, name)(*LAYERS[name]).eval()(x)


def described(name):
    return lambda torch: repr(getattr(torch.nn, name)(*LAYERS[name]))


CASES = [
    *(Case(name, "evaluates", normal(2, 2, 3)).through(evaluating(name)) for name in LAYERS if name != "PReLU"),
    *(Case(name, "describes itself").through(described(name)) for name in LAYERS),
    Case("PReLU", "evaluates", normal(2, 2, 3)).through(
        lambda torch, x: torch.nn.PReLU(*LAYERS["PReLU"]).requires_grad_(False)(x)
    ),
    Refusal("Softmax2d", "a matrix", normal(2, 2)).through(evaluating("Softmax2d")),
]
for name in ("celu_", "elu_", "hardtanh_", "leaky_relu_", "relu_", "rrelu_", "selu_"):
    CASES += [Case(name, "writes", normal(4))]
CASES += [Case("threshold_", "writes", normal(4), 0.0, 2.0)]
