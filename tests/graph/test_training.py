"""Whole training steps: each compiled call has the effect of one eager call."""

import copy
import gc
import sys
import tracemalloc

import numpy as np
import pytest

import tenon
from tenon import nn
from tenon.nn import functional as F
from tenon.optim import SGD, Adam, AdamW
from tests.graph.twins import as_eager, assert_as_eager, batch, mlp, snapshot, strict, training_step

OPTIMIZERS = {
    "SGD": lambda parameters: SGD(parameters, 0.1),
    "momentum": lambda parameters: SGD(parameters, 0.1, momentum=0.9, dampening=0.1, weight_decay=0.01),
    "Adam": lambda parameters: Adam(parameters, 0.01, amsgrad=True),
    "AdamW": lambda parameters: AdamW(parameters, 0.01),
}


def grads(model):
    return [parameter.grad for parameter in model.parameters()]


@pytest.mark.parametrize("number", [float, np.float64])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_changing_learning_rate_compiles_nothing_more(name, number):
    def program(compile):
        model = mlp()
        optimizer = OPTIMIZERS[name](model.parameters())
        step = compile(training_step(model, optimizer))
        for rate in (0.1, 0.05, 0.0, 0.02):
            optimizer.param_groups[0]["lr"] = number(rate)
            yield step(*batch()), model.state_dict(), grads(model), optimizer.state_dict()["state"]

    assert_as_eager(program, count=1)


@as_eager()
def test_a_learning_rate_that_the_step_reads_too(compile):
    model = mlp()
    optimizer = SGD(model.parameters(), 0.1)
    inner = training_step(model, optimizer)

    def current_rate():
        return optimizer.param_groups[0]["lr"]

    step = compile(lambda x, labels: inner(x, labels) * current_rate())
    for optimizer.param_groups[0]["lr"] in (0.1, 0.2, 0.3):
        yield step(*batch())


@as_eager(count=1)
def test_resuming_from_a_checkpoint(compile):
    model = mlp()
    optimizer = Adam(model.parameters(), 0.01)
    step, fresh = compile(training_step(model, optimizer)), batch()
    step(*fresh)
    checkpoint = copy.deepcopy((model.state_dict(), optimizer.state_dict()))
    for _ in range(2):
        yield step(*fresh), step(*fresh), model.state_dict()
        model.load_state_dict(checkpoint[0])
        optimizer.load_state_dict(checkpoint[1])


@as_eager(count=2)
def test_a_smaller_last_batch_with_dropout_and_batch_norm(compile):
    model = mlp(nn.BatchNorm1d(8), nn.Dropout(0.25))
    step = compile(training_step(model, SGD(model.parameters(), 0.1, momentum=0.9)))
    for size in (6, 6, 4, 6, 4):
        yield step(*batch(size)), model.state_dict()


@as_eager(count=2)
def test_frozen_and_thawed_parameters(compile):
    model = mlp()
    step = compile(training_step(model, SGD(model.parameters(), 0.1)))
    for is_trained in (False, True, False):
        model[0].requires_grad_(is_trained)
        yield step(*batch()), model.state_dict(), grads(model)


@as_eager(count=2)
def test_gradients_accumulate_in_place(compile):
    model = mlp()
    accumulate = compile(lambda x, labels: F.cross_entropy(model(x), labels).backward())
    for _ in range(2):
        accumulate(*batch())
        kept = grads(model)
        accumulate(*batch())
        yield kept, grads(model), [a is b for a, b in zip(kept, grads(model), strict=True)]
        model.zero_grad()


@pytest.mark.parametrize(("set_to_none", "count"), [(True, 1), (False, 2)])
def test_a_kept_gradient_and_clipping(set_to_none, count):
    def program(compile):
        model, kept = mlp(), []
        optimizer = SGD(model.parameters(), 0.1)

        @compile
        def step(x, labels):
            optimizer.zero_grad(set_to_none=set_to_none)
            loss = F.cross_entropy(model(x), labels)
            loss.backward()
            norm = nn.utils.clip_grad_norm_(model.parameters(), 0.1)
            optimizer.step()
            return loss, norm

        for _ in range(3):
            yield step(*batch()), kept, model.state_dict()
            kept.append(model[0].weight.grad)

    assert_as_eager(program, count)


@as_eager(count=1)
def test_random_draws_follow_the_seed(compile):
    f = compile(lambda x: (F.dropout(x), tenon.randn(5), tenon.randint(0, 9, (3,)), tenon.randperm(4)))
    for seed in (1, None, 1, 2):
        if seed is not None:
            tenon.manual_seed(seed)
        yield f(tenon.ones(16)), tenon.rand(2)


@as_eager(count=2)
def test_a_hand_written_update_and_a_moving_average(compile):
    model = mlp()
    average = copy.deepcopy(model)

    @compile
    def step(x, labels, rate):
        model.zero_grad()
        F.cross_entropy(model(x), labels).backward()
        with tenon.no_grad():
            for parameter, mean in zip(model.parameters(), average.parameters(), strict=True):
                parameter -= rate * parameter.grad
                mean.data.mul_(0.9).add_(parameter.data, alpha=0.1)

    for rate in (0.1, 0.2, 0.3):
        yield step(*batch(), rate), model.state_dict(), average.state_dict()


@as_eager(count=1)
def test_a_trainer_whose_other_state_changes(compile):
    class Trainer:
        def __init__(self):
            self.model, self.criterion = mlp(), nn.CrossEntropyLoss()
            self.optimizer = Adam(self.model.parameters(), 0.01)
            self.step, self.history, self.batches = 0, [], iter(batch, None)

        @property
        def smoothing(self):
            return getattr(self, "given_smoothing", 1)

        @compile
        def train_step(self, x, labels):
            self.model.train()
            self.optimizer.zero_grad()
            loss = self.criterion(self.model(x), labels) * self.smoothing
            loss.backward()
            self.optimizer.step()
            return {"loss": loss.detach()}

    trainer = Trainer()
    for _ in range(3):
        trainer.history.append(trainer.train_step(*batch()))
        trainer.step += 1
    yield trainer.history, trainer.model.state_dict()


class Attention(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.width, self.norm, self.project = width, nn.LayerNorm(width), nn.Linear(width, 3 * width)
        self.register_buffer("mask", tenon.tril(tenon.ones(6, 6)))

    def forward(self, x):
        length = x.size(1)
        assert length <= 6, f"{length} is too long"
        query, key, value = self.project(self.norm(x)).split(self.width, dim=2)
        scores = (query @ key.transpose(-2, -1)).masked_fill(self.mask[:length, :length] == 0, float("-inf"))
        return x + F.dropout(scores.softmax(-1), 0.1, self.training) @ value


@as_eager(count=1)
def test_a_language_model_with_tied_weights_and_parameter_groups(compile):
    model = nn.ModuleDict({"embed": nn.Embedding(10, 8), "blocks": nn.ModuleList([Attention(8), Attention(8)])})
    model.head = nn.Linear(8, 10, bias=False)
    model.embed.weight = model.head.weight
    matrices, others = ([p for p in model.parameters() if p.ndim == rank] for rank in (2, 1))
    optimizer = SGD([{"params": matrices, "weight_decay": 0.1}, {"params": others}], 0.01)

    @compile
    def step(tokens):
        x = model.embed(tokens).to(next(model.parameters()).device)
        for number in range(2):
            x = getattr(model.blocks, str(number))(x)
        loss = F.cross_entropy((logits := model.head(x)).view(-1, 10), tokens.view(-1))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss, logits

    for optimizer.param_groups[0]["lr"] in (0.01, 0.02, 0.03):
        yield step(tenon.randint(0, 10, (2, 5))), model.state_dict()


@as_eager(count=1)
def test_a_closure_passed_to_the_optimizer(compile):
    model = mlp()
    optimizer = SGD(model.parameters(), 0.1)

    @compile
    def step(x, labels):
        def closure():
            optimizer.zero_grad()
            (loss := F.cross_entropy(model(x), labels)).backward()
            return loss

        return optimizer.step(closure)

    for _ in range(2):
        yield step(*batch()), model.state_dict()


@pytest.mark.parametrize("compile", [lambda function: function, strict], ids=["eager", "compiled"])
def test_twenty_steps_give_the_same_bits_on_any_number_of_threads(compile):
    def train(threads):
        tenon.set_num_threads(threads)
        tenon.manual_seed(0)
        model = nn.Sequential(
            *(nn.Conv2d(8, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
            *(nn.Dropout(0.1), nn.Linear(2048, 128), nn.GELU(), nn.Linear(128, 10)),
        )
        step = compile(training_step(model, AdamW(model.parameters())))
        losses = [step(tenon.randn(32, 8, 16, 16), tenon.randint(0, 10, (32,))) for _ in range(20)]
        return [array.tobytes() for array in snapshot([*losses, *model.state_dict().values()])]

    before = tenon.get_num_threads()
    try:
        assert train(1) == train(2) == train(3)
    finally:
        tenon.set_num_threads(before)


@pytest.mark.parametrize("compile", [lambda function: function, strict], ids=["eager", "compiled"])
def test_memory_stays_flat_over_ten_thousand_steps(compile):
    model, (x, labels) = nn.Linear(4, 3), batch()
    optimizer = SGD(model.parameters(), 0.1)
    step = compile(training_step(model, optimizer))

    def train(count):
        for _ in range(count):
            step(x.clone(), labels)
        return sys.getallocatedblocks()

    gc.disable()  # A cycle in each step would be a leak too.
    try:
        settled = train(3_000)  # Python's own free lists have filled by then.
        assert train(7_000) < settled + 200
        tracemalloc.start()  # It sees NumPy's memory as well, but is too slow for the long run.
        train(100)
        assert tracemalloc.get_traced_memory()[0] < 10_000
    finally:
        tracemalloc.stop()
        gc.enable()
