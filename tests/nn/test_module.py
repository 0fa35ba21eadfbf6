"""`Module` and the containers keep track of their parameters, buffers and children."""

import copy
import pickle

import pytest

import tenon
from tenon import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
        self.register_buffer("offset", tenon.ones(2))
        self.register_buffer("scratch", tenon.zeros(1), persistent=False)
        self.scale = nn.Parameter(tenon.ones(2))
        self.head = nn.Linear(2, 2, bias=False)
        self.head.weight = self.body[0].weight

    def forward(self, x):
        return self.head(self.body(x)) * self.scale + self.offset


def names(pairs):
    return [name for name, _ in pairs]


def contents(module):
    return {key: tensor.tolist() for key, tensor in module.state_dict().items()}


def test_members_come_in_order_and_shared_ones_once():
    net = Net()
    parameters = ["scale", "body.0.weight", "body.0.bias", "body.1.weight", "body.1.bias"]
    statistics = ["body.1.running_mean", "body.1.running_var", "body.1.num_batches_tracked"]
    assert names(net.named_parameters()) == parameters
    assert names(net.named_parameters(remove_duplicate=False)) == [*parameters, "head.weight"]
    assert names(net.named_parameters("net", recurse=False)) == ["net.scale"]
    assert names(net.named_buffers()) == ["offset", "scratch", *statistics]
    assert names(net.named_modules()) == ["", "body", "body.0", "body.1", "head"]
    assert list(net.children()) == [net.body, net.head]
    assert list(net.state_dict()) == ["scale", "offset", *parameters[1:], *statistics, "head.weight"]
    assert net.get_submodule("body.1") is net.body[1]


def test_assignment_registers_replaces_and_removes():
    net = Net()
    net.offset = tenon.zeros(2)
    net.plain = tenon.zeros(2)
    assert dict(net.named_buffers())["offset"] is net.offset
    assert "plain" not in net.state_dict()
    net.plain = net.offset = nn.Parameter(tenon.ones(1))
    net.scale = None
    del net.body
    assert list(net.state_dict()) == ["plain", "offset", "head.weight"]
    assert not hasattr(net, "body")


@pytest.mark.parametrize(
    ("change", "error"),
    [
        (lambda net: setattr(net, "scale", tenon.ones(2)), TypeError),
        (lambda net: setattr(net, "scale", nn.ReLU()), TypeError),
        (lambda net: setattr(net, "head", 3), TypeError),
        (lambda net: setattr(net, "offset", 3), TypeError),
        (lambda net: net.register_buffer("scale", tenon.ones(1)), KeyError),
        (lambda net: net.register_buffer("a.b", tenon.ones(1)), KeyError),
        (lambda net: net.add_module("train", nn.ReLU()), KeyError),
        (lambda net: net.body.insert(0, "relu"), TypeError),
        (lambda net: net.body[2], IndexError),
        (lambda net: net.train("yes"), ValueError),
        (lambda net: net.to(tenon.int64), TypeError),
        (lambda net: net.to("cuda", tenon.float64), RuntimeError),
    ],
)
def test_a_refused_change_leaves_the_module_as_it_was(change, error):
    net = Net()
    before = contents(net), repr(net)
    with pytest.raises(error):
        change(net)
    assert (contents(net), repr(net)) == before


def test_forgetting_init_or_forward_is_explained():
    class Early(nn.Module):
        def __init__(self):
            self.layer = nn.ReLU()

    with pytest.raises(AttributeError, match=r"before Module.__init__\(\)"):
        Early()
    with pytest.raises(NotImplementedError, match="ModuleList has no forward"):
        nn.ModuleList()(1)


def test_state_dict_shares_memory_but_not_history():
    net = Net()
    net.state_dict()["scale"].fill_(3)
    assert net.scale.tolist() == [3, 3]
    assert net.state_dict(keep_vars=True)["scale"] is net.scale


def test_loading_copies_into_the_same_tensors():
    net, other = Net(), Net().double()
    other(tenon.randn(4, 2).double())
    weight = net.head.weight
    assert repr(net.load_state_dict(other.state_dict())) == "<All keys matched successfully>"
    assert net.head.weight is weight
    assert contents(net) == contents(other.float())


def test_loading_with_assign_takes_the_tensors():
    net, state = Net(), Net().double().state_dict()
    net.load_state_dict(state, assign=True)
    state["scale"].fill_(7)
    assert (net.scale.tolist(), net.scale.dtype, net.scale.requires_grad) == ([7, 7], tenon.float64, True)


def test_lenient_loading_reports_the_keys():
    net = Net()
    state = net.state_dict() | {"scale": tenon.zeros(2), "extra": tenon.ones(1)}
    del state["offset"], state["body.1.num_batches_tracked"]
    assert net.load_state_dict(state, strict=False) == (["offset"], ["extra"])
    assert net.scale.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("change", "strict", "message"),
    [
        (lambda state: state.pop("head.weight"), True, "Missing keys: 'head.weight'"),
        (lambda state: state.update(scratch=tenon.ones(1)), True, "Unexpected keys: 'scratch'"),
        (lambda state: state.update({"head.weight": tenon.ones(2)}), False, r"has \(2,\), but the module has \(2, 2\)"),
        (lambda state: state.update({"head.weight": [1.0]}), False, "must be a tensor"),
    ],
)
def test_a_refused_load_changes_nothing(change, strict, message):
    net, state = Net(), Net().state_dict()
    before = contents(net)
    change(state)
    with pytest.raises(RuntimeError, match=message):
        net.load_state_dict(state, strict)
    assert contents(net) == before


def test_conversion_keeps_the_objects_and_spares_integers():
    net = Net()
    scale = net.scale
    net(tenon.randn(3, 2)).sum().backward()
    assert net.to("cpu", tenon.float64).cpu() is net
    assert net.scale is scale
    assert {scale.dtype, scale.grad.dtype, net.scratch.dtype} == {tenon.float64}
    assert net.body[1].num_batches_tracked.dtype is tenon.int64
    assert net.to(tenon.ones(1).half()).scale.dtype is tenon.float16


def test_modes_flags_and_gradients_reach_every_module():
    net, visited = Net(), []
    assert not any(module.training for module in net.eval().modules())
    net.apply(visited.append)
    assert visited == [*net.body, net.body, net.head, net]
    net(tenon.randn(3, 2)).sum().backward()
    net.zero_grad(set_to_none=False)
    assert net.scale.grad.tolist() == [0, 0]
    net.zero_grad()
    assert all(parameter.grad is None for parameter in net.parameters())
    assert not net.requires_grad_(False)(tenon.randn(3, 2)).requires_grad


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_copy_is_independent_and_keeps_its_ties(duplicate):
    net = Net()
    twin = duplicate(net)
    assert contents(twin) == contents(net)
    assert twin.head.weight is twin.body[0].weight
    assert type(twin.scale) is nn.Parameter
    assert next(twin.parameters()) is twin.scale
    nn.init.zeros_(twin.scale)
    assert net.scale.tolist() == [1, 1]


def test_a_parameter_is_a_leaf_on_its_data():
    data = tenon.ones(2, requires_grad=True) * 2
    parameter = nn.Parameter(data)
    data.detach().zero_()
    assert parameter.is_leaf
    assert repr(parameter) == "Parameter containing:\ntensor([0., 0.], requires_grad=True)"
    assert type(parameter + 1) is tenon.Tensor
    with pytest.raises(RuntimeError):
        nn.Parameter(tenon.arange(2))


@pytest.mark.parametrize("make", [lambda items: nn.Sequential(*items), nn.ModuleList])
def test_lists_of_modules_act_as_lists(make):
    a, b, c, d = (nn.Linear(1, 1, bias=False) for _ in range(4))
    held = make([a, b])
    held.insert(1, c)
    held += [d]
    assert list(held) == [a, c, b, d]
    assert (held[-1], list(held[1:3]), type(held[:1])) == (d, [c, b], type(held))
    assert held.pop(0) is a
    held[1] = a
    assert list(held + make([b])) == [c, a, d, b]
    assert list(held.state_dict()) == ["0.weight", "1.weight", "2.weight"]


def test_a_slice_of_a_sequential_keeps_its_names():
    tail = Net().body[1:].append(nn.ReLU())
    assert names(tail.named_children()) == ["1", "2"]


def test_module_dict():
    held = nn.ModuleDict({"b": nn.Linear(1, 1), "a": nn.ReLU()})
    held.update([("c", nn.Tanh())])
    assert (list(held), len(held), "a" in held, held["b"]) == (["b", "a", "c"], 3, True, held.b)
    del held["a"]
    assert names(held.items()) == ["b", "c"]
    assert list(held.state_dict()) == ["b.weight", "b.bias"]
    held.clear()
    assert not list(held.parameters())


def test_parameter_list():
    first = nn.Parameter(tenon.ones(1))
    held = nn.ParameterList([first, tenon.zeros(2)])
    assert held[0] is first
    assert held[1].requires_grad
    assert names(held.named_parameters()) == ["0", "1"]
