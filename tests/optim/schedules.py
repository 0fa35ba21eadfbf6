"""Learning-rate schedules that go alike on Tenon and on PyTorch, each made from `lr_scheduler` and an optimizer."""

import math

EPOCHS = 12
SCHEDULES = {
    "lambda": lambda s, o: s.LambdaLR(o, [lambda epoch: 0.9**epoch, lambda epoch: epoch // 3]),
    "multiplicative": lambda s, o: s.MultiplicativeLR(o, lambda epoch: 1 - epoch / 20),
    "step": lambda s, o: s.StepLR(o, 3, 0.5),
    "multistep": lambda s, o: s.MultiStepLR(o, [0, 2, 5, 5]),
    "exponential": lambda s, o: s.ExponentialLR(o, 0.8),
    "constant": lambda s, o: s.ConstantLR(o),
    "linear": lambda s, o: s.LinearLR(o, 0.2, 0.7, 4),
    "linear to zero": lambda s, o: s.LinearLR(o, 1.0, 0.0, 4),
    "polynomial": lambda s, o: s.PolynomialLR(o, 7, 2.0),
    "cosine": lambda s, o: s.CosineAnnealingLR(o, 4, 0.01),
    "restarts": lambda s, o: s.CosineAnnealingWarmRestarts(o, 2, 2, 0.01),
    "cyclic": lambda s, o: s.CyclicLR(o, 0.01, [0.1, 0.3], 2, 3),
    "cyclic halving": lambda s, o: s.CyclicLR(o, 0.01, 0.1, 2, mode="triangular2", cycle_momentum=False),
    "cyclic fading": lambda s, o: s.CyclicLR(o, 0.01, 0.1, 2, mode="exp_range", gamma=0.9),
    "cyclic scaled": lambda s, o: s.CyclicLR(o, 0.01, 0.1, 2, scale_fn=lambda cycle: 1 / cycle),
    "one cycle": lambda s, o: s.OneCycleLR(o, [0.1, 0.3], EPOCHS),
    "three phases": lambda s, o: s.OneCycleLR(o, 0.1, None, 3, 5, anneal_strategy="linear", three_phase=True),
    "plateau": lambda s, o: s.ReduceLROnPlateau(o, factor=0.5, patience=1, cooldown=1, min_lr=[0.03, 0]),
    "plateau of a score": lambda s, o: s.ReduceLROnPlateau(o, "max", 0.5, 0, 0.2, "abs", eps=0.01),
    "chained": lambda s, o: s.ChainedScheduler([s.ConstantLR(o, 0.5, 3), s.CosineAnnealingLR(o, 9), s.StepLR(o, 4)]),
    "sequential": lambda s, o: s.SequentialLR(
        o, [s.LinearLR(o, 0.1), s.ConstantLR(o), s.CosineAnnealingLR(o, 6)], [3, 5]
    ),
    "warm-up and restarts": lambda s, o: s.SequentialLR(o, [s.LinearLR(o), s.CosineAnnealingWarmRestarts(o, 3)], [4]),
    "swa": None,
}
JUMPS = {"step": [7, 2], "multistep": [6, 1], "cosine": [7, 2], "linear": [9, 1], "restarts": [0.5, 6.25, 2.0]}


def start(torch, name):
    groups = [{"params": torch.zeros(1, requires_grad=True), "lr": lr} for lr in (0.1, 0.4)]
    optimizer = torch.optim.Adam(groups)
    optimizer.step()
    if name == "swa":
        return optimizer, torch.optim.swa_utils.SWALR(optimizer, 0.05, 4)
    return optimizer, SCHEDULES[name](torch.optim.lr_scheduler, optimizer)


def advance(optimizer, scheduler, epochs):
    seen = []
    for epoch in epochs:
        seen += [*scheduler.get_last_lr(), optimizer.param_groups[1]["lr"], optimizer.param_groups[1]["betas"][0]]
        optimizer.step()
        scheduler.step(*[math.cos(epoch)] if hasattr(scheduler, "patience") else [])
    return seen


def run(torch, name):
    optimizer, scheduler = start(torch, name)
    seen = advance(optimizer, scheduler, range(EPOCHS))
    for epoch in JUMPS.get(name, ()):
        scheduler.step(epoch)
        seen += scheduler.get_last_lr()
    return [float(f"{value:.12g}") for value in seen]
