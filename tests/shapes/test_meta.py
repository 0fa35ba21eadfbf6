"""The "meta" device: tensors and models that have shapes but no memory."""

import copy

import pytest

import tenon
from tenon import nn

HUGE = 1 << 20


def test_factories_and_operators_give_shapes_without_memory():
    x = tenon.randn(HUGE, HUGE, device="meta")
    y = tenon.cat([(2 * x @ x.T + 1).softmax(-1)[:5], tenon.ones_like(x)])
    assert (y.shape, y.dtype, y.device, y.is_meta) == ((HUGE + 5, HUGE), tenon.float32, tenon.device("meta"), True)
    assert repr(x[:2, :3]) == "tensor(..., device='meta', size=(2, 3))"


def test_the_block_moves_new_tensors_and_leaves_real_work_alone():
    real, state = tenon.ones(3), tenon.get_rng_state()
    with tenon.device("meta"):
        made = [tenon.rand(2), tenon.tensor([1, 2]), tenon.arange(3), tenon.Tensor(2, 2)]
        kept = [real.add_(1), real.cumsum(0), tenon.ones(3, device="cpu")]
        assert tenon.get_default_device().type == "meta"
    assert [x.is_meta for x in made] == [True] * 4
    assert [x.tolist() for x in kept] == [[2, 2, 2], [2, 4, 6], [1, 1, 1]]
    assert tenon.get_rng_state().equal(state)
    assert not tenon.zeros(1).is_meta


def test_layers_are_built_copied_initialised_and_called():
    with tenon.device("meta"):
        model = nn.TransformerEncoder(nn.TransformerEncoderLayer(1 << 15, 8, HUGE), 2)
    head = nn.Linear(1 << 15, HUGE, device="meta")
    nn.init.orthogonal_(nn.init.trunc_normal_(head.weight))
    assert all(x.is_meta for x in [*model.parameters(), *copy.deepcopy(head).half().parameters()])
    assert head(model(tenon.empty(7, 2, 1 << 15, device="meta"))).shape == (7, 2, HUGE)


def test_a_model_moves_to_meta_and_gets_memory_again():
    source = nn.Linear(3, 2)
    model = copy.deepcopy(source).to("meta")
    assert model.weight.is_meta
    model.to_empty(device="cpu").load_state_dict(source.state_dict())
    assert model.weight.equal(source.weight)


@pytest.mark.parametrize(
    "read",
    [
        lambda x: x.item(),
        lambda x: x.numpy(),
        lambda x: bool(x),
        lambda x: x.to("cpu"),
        lambda x: x.nonzero(),
        lambda x: tenon.zeros(1).copy_(x),
        lambda x: tenon.zeros(1).add_(x),
        lambda x: tenon.Generator(x.device),
    ],
)
def test_whatever_needs_values_is_refused(read):
    with pytest.raises(RuntimeError, match="meta"):
        read(tenon.zeros(1).to("meta"))
