from tests.ops.cases import INF, NAN, Case, Named, Refusal, normal, scalar, uniform, values
from tests.ops.old_torch import old

FLOAT32 = Named("float32")
# What follows the gradient and the saved tensor.
BACKWARD = {
    "hardshrink_backward": (0.3,),
    "softshrink_backward": (0.3,),
    "hardtanh_backward": (-0.5, 0.25),
    "infinitely_differentiable_gelu_backward": (),
    "leaky_relu_backward": (0.2, False),
    "logit_backward": (0.1,),
    "sigmoid_backward": (),
    "tanh_backward": (),
    "softplus_backward": (2.0, 1.0),
    "threshold_backward": (0.2,),
    "_softmax_backward_data": (-1, FLOAT32),
    "_log_softmax_backward_data": (0, FLOAT32),
}


def with_its_buffer(torch, grad, x):
    return torch.ops.aten.log_sigmoid_backward(grad, x, torch.ops.aten.log_sigmoid_forward(x.detach())[1])


CASES = [
    *(Case(f"aten.{name}", "ordinary", normal(4)) for name in ("relu", "selu", "sigmoid", "tanh", "log_sigmoid")),
    *(Case(f"aten.{name}", "setting", normal(4), 0.3) for name in ("celu", "hardshrink", "softshrink", "leaky_relu")),
    *(Case(f"aten.{name}", "first axis", normal(2, 3), 0) for name in ("softmax", "log_softmax", "glu")),
    Case("aten.elu", "three settings", normal(6), 0.5, 2.0, 1.5),
    Case("aten.hardtanh", "bounds", normal(4), -0.5, 0.25),
    Case("aten.hardtanh", "bounds the wrong way round", normal(4), 0.5, -0.5),
    Case("aten.softplus", "settings", normal(4), 2.0, 1.0),
    Case("aten.threshold", "settings", normal(4), 0.1, 7.0),
    Case("aten.prelu", "channels", normal(2, 3), normal(3)),
    Case("aten.rrelu", "evaluation", normal(4), 0.1, 0.5),
    Case("aten.rrelu", "training", normal(4), 0.1, 0.5, True, None).random(),
    Case("aten.rrelu_with_noise", "evaluation", normal(4), normal(4).constant(), 0.1, 0.5),
    Case("aten.rrelu_with_noise", "writes the slopes", normal(4), normal(4).constant(), 0.5, 0.5, True),
    Refusal("aten.rrelu_with_noise", "noise of another shape", normal(4), normal(2), 0.1, 0.5, True),
    Case("aten._add_relu", "tensors", normal(2, 2).constant(), normal(2).constant(), alpha=2),
    Case("aten._add_relu", "a number", normal(4).constant(), 0.25, 2),
    Case("aten._log_softmax", "last axis", normal(2, 3), 1, False),
    Refusal("aten._log_softmax", "half_to_float", normal(2, dtype="float16"), 0, True),
    Case("aten.elu_backward", "from the input", normal(6), 0.5, 2.0, 1.5, False, normal(6)),
    Case("aten.elu_backward", "from the result", normal(6), 0.5, 2.0, 1.5, True, normal(6)),
    Refusal("aten.elu_backward", "the result hides the sign", normal(2), -0.5, 1.0, 1.0, True, normal(2)),
    Refusal("aten.leaky_relu_backward", "the result hides the sign", normal(2), normal(2), -0.5, True),
    Case("aten.glu_backward", "first axis", normal(2, 3), normal(4, 3), 0),
    Refusal("aten.glu_backward", "odd size", normal(1), normal(3), 0),
    Case("aten.log_sigmoid_backward", "ordinary", normal(4), normal(4), normal(4).constant()).like(
        lambda torch, grad, x, buffer: with_its_buffer(torch, grad, x)
    ),
    Case("aten.logit_backward", "no eps", normal(5).constant(), values(-1.0, 0.0, 0.3, 1.0, 2.0).constant()),
    Case("aten.tanh_backward", "complex", normal(2, dtype="complex64"), normal(2, dtype="complex64")),
    Case("aten.threshold_backward", "special values", normal(4), values(NAN, INF, -INF, 0.0), 0),
    Case(
        "aten.rrelu_with_noise_backward", "training", normal(4), normal(4), uniform(4).constant(), 0.1, 0.5, True, False
    ),
    Case(
        "aten.rrelu_with_noise_backward",
        "evaluation",
        normal(4),
        normal(4),
        uniform(4).constant(),
        0.1,
        0.5,
        False,
        True,
    ),
]
for slopes in (1, 3):
    arguments = (each.constant() for each in (normal(2, 3, 2), normal(2, 3, 2), normal(slopes)))
    CASES += [Case("aten.prelu_backward", f"{slopes} slopes", *arguments).like(old("1.8.1", "ops.aten.prelu_backward"))]
for name, settings in BACKWARD.items():
    CASES += [
        Case(f"aten.{name}", "ordinary", normal(2, 3), uniform(2, 3, low=-1, high=1), *settings),
        Case(f"aten.{name}", "0-dim", scalar(2.0), scalar(0.4), *settings),
        Case(f"aten.{name}", "empty", normal(0, 2), normal(0, 2), *settings),
    ]
