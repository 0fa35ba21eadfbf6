"""Uses of hooks, reparametrisations and lazy layers that go alike on Tenon and on PyTorch. Each yields what it sees."""

import copy


def wave(torch, *shape):
    return (torch.arange(torch.Size(shape).numel()).reshape(shape) * 1.7 + 0.3).sin()


def filled(torch, module):
    module.load_state_dict({key: wave(torch, *x.shape) + 1.1 for key, x in module.state_dict().items()})
    return module


def forward_hooks(torch):
    layer, x = filled(torch, torch.nn.Linear(3, 2)), wave(torch, 2, 3)
    layer.register_forward_pre_hook(lambda module, args: args[0] * 2)
    layer.register_forward_pre_hook(
        lambda module, args, kwargs: ((kwargs["x"] + 1,), {}), prepend=True, with_kwargs=True
    )
    layer.register_forward_hook(lambda module, args, output: output + args[0].sum())
    with layer.register_forward_hook(lambda module, args, kwargs, output: -output, with_kwargs=True):
        yield layer(x=x), copy.deepcopy(layer)(x=x)
    yield layer(x=x)


def backward_hooks(torch):
    class Mix(torch.nn.Module):
        def forward(self, x, scale, y):
            return x * y * scale, x.exp()

    seen, x = [], wave(torch, 2, 3).requires_grad_()
    first, mix = filled(torch, torch.nn.Linear(3, 3)), Mix()
    for module in first, mix:
        module.register_full_backward_hook(lambda module, inputs, outputs: seen.append((inputs, outputs)))
    mix.register_full_backward_pre_hook(lambda module, grads: (grads[0] * 2, grads[1]))
    mix.register_full_backward_hook(lambda module, inputs, outputs: (inputs[0] + 1, None, inputs[2]))
    sum(mix(x, 3, first(x.detach()))).sum().backward()
    yield seen, x.grad, first.weight.grad


def state_hooks(torch):
    class Counting(torch.nn.Linear):
        def get_extra_state(self):
            return 3

        def set_extra_state(self, state):
            self.count = state

    net = torch.nn.Sequential(Counting(1, 1))
    net[0].scale, net[0].scratch = torch.nn.Buffer(torch.ones(1)), torch.nn.Buffer(torch.ones(1), persistent=False)
    net[0].register_state_dict_post_hook(lambda module, state, prefix, _: state.update(old=state.pop(prefix + "bias")))
    net.register_load_state_dict_pre_hook(lambda module, state, *_: state.update({"0.bias": state.pop("old") * 0}))
    net.register_load_state_dict_post_hook(lambda module, keys: keys.unexpected_keys.clear())
    net.load_state_dict(net.state_dict() | {"stray": 1})
    yield list(net.state_dict()), net[0].count, net.get_parameter("0.bias"), net.get_buffer("0.scratch")


def reparametrised(torch):
    utils, x = torch.nn.utils, wave(torch, 1, 2, 4)

    def unparametrize(module):
        return utils.parametrize.remove_parametrizations(module, "weight")

    for apply, remove, options in [
        (utils.weight_norm, utils.remove_weight_norm, {}),
        (utils.weight_norm, utils.remove_weight_norm, {"dim": None}),
        (utils.parametrizations.weight_norm, unparametrize, {"dim": 1}),
        (utils.spectral_norm, utils.remove_spectral_norm, {"n_power_iterations": 2}),
        (utils.parametrizations.spectral_norm, unparametrize, {}),
    ]:
        layer = filled(torch, apply(torch.nn.ConvTranspose1d(2, 3, 2), **options))
        (layer(x) * layer(x)).sum().backward()
        yield type(layer).__name__, layer.state_dict(), [parameter.grad for parameter in layer.parameters()]
        yield remove(layer.eval())(x), list(layer.state_dict()), type(layer).__name__


def own_parametrization(torch):
    class Doubled(torch.nn.Module):
        def forward(self, x):
            return 2 * x

        def right_inverse(self, x):
            return x / 2

    parametrize, layer = torch.nn.utils.parametrize, filled(torch, torch.nn.Linear(2, 2))
    for _ in range(2):
        parametrize.register_parametrization(layer, "bias", Doubled())
        yield layer.bias, layer.state_dict()
    layer.bias = torch.ones(2)
    with parametrize.cached():
        yield layer.bias is layer.bias, copy.deepcopy(layer).bias
    yield parametrize.remove_parametrizations(layer, "bias", leave_parametrized=False).state_dict()


def orthogonal(torch):
    for kind, shape in ("matrix_exp", (3, 3)), ("cayley", (2, 3)), (None, (3, 2)):
        for has_base in False, True:
            layer = torch.nn.Linear(*shape, bias=False)
            start = wave(torch, *shape[::-1]) + torch.eye(*shape[::-1])
            layer.weight.data = start
            torch.nn.utils.parametrizations.orthogonal(layer, "weight", kind, use_trivialization=has_base)
            yield layer.weight, list(layer.state_dict())


def lazy(torch):
    nn = torch.nn

    def make():
        convolutions = nn.LazyConv1d(4, 2, groups=2), nn.LazyConvTranspose1d(3, 2)
        return nn.Sequential(*convolutions, nn.LazyBatchNorm1d(), nn.Flatten(), nn.LazyLinear(2)).double()

    net, twin, x = make(), make(), wave(torch, 2, 6, 3).double()
    held = list(net.parameters())
    net(x)
    twin.load_state_dict(filled(torch, net).state_dict())
    yield twin(x), [type(layer).__name__ for layer in net], [parameter.shape for parameter in held], net[4].in_features
    yield (norm := nn.LazyInstanceNorm1d())(x.float()), norm.running_var


def utilities(torch):
    nn = torch.nn
    conv, norm = filled(torch, nn.Conv2d(2, 3, 2)).eval(), filled(torch, nn.BatchNorm2d(3)).eval()
    yield nn.utils.fuse_conv_bn_eval(conv, norm).state_dict(), nn.utils.get_total_norm(conv.parameters(), 3)
    nn.utils.vector_to_parameters(nn.utils.parameters_to_vector(conv.parameters()).flip(0), conv.parameters())
    yield (
        conv.bias,
        conv.to(memory_format=torch.channels_last).weight.stride(),
        list(nn.DataParallel(conv).state_dict()),
    )
    yield nn.init.dirac_(torch.empty(4, 3, 2), groups=2), (nn.init.sparse_(torch.empty(5, 3), 0.3) == 0).sum(0)
    held = nn.ParameterDict({"b": torch.ones(1), "a": torch.zeros(1)})
    yield held.state_dict(), held.popitem(), len(nn.Sequential(conv) * 3), nn.modules.utils._pair(3)
    yield isinstance(norm, nn.modules.batchnorm._BatchNorm), isinstance(conv, nn.modules.conv._ConvNd)


SCENARIOS = [
    forward_hooks,
    backward_hooks,
    state_hooks,
    reparametrised,
    own_parametrization,
    orthogonal,
    lazy,
    utilities,
]


def flat(seen):
    """Return every key, shape and value in `seen`, in order."""
    if hasattr(seen, "detach"):
        return [str(tuple(seen.shape)), *(float(f"{x:.7g}") for x in seen.detach().flatten().tolist())]
    if isinstance(seen, dict):
        seen = list(seen.items())
    return [x for part in seen for x in flat(part)] if isinstance(seen, list | tuple) else [seen]


def run(torch, scenario):
    return [x for seen in scenario(torch) for x in flat(seen)]


def record(torch):
    return {scenario.__name__: run(torch, scenario) for scenario in SCENARIOS}
