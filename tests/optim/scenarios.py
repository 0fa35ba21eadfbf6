"""Optimizer runs that go alike on Tenon and on PyTorch. `scripts/record_training.py` stores PyTorch's answers."""

STEPS = 6
OPTIMIZERS = [
    ("SGD", {}),
    ("SGD", {"weight_decay": 0.3, "maximize": True}),
    ("SGD", {"momentum": 0.9}),
    ("SGD", {"momentum": 0.9, "dampening": 0.4, "weight_decay": 0.1}),
    ("SGD", {"momentum": 0.8, "nesterov": True, "weight_decay": 0.1}),
    ("Adam", {}),
    ("Adam", {"betas": (0.0, 0.5), "eps": 0.1}),
    ("Adam", {"weight_decay": 0.3, "maximize": True}),
    ("Adam", {"betas": (0.5, 0.3), "amsgrad": True}),
    ("Adam", {"weight_decay": 0.3, "decoupled_weight_decay": True}),
    ("AdamW", {}),
    ("AdamW", {"betas": (0.5, 0.3), "weight_decay": 0.3, "amsgrad": True, "maximize": True}),
]
RUNS = {f"{kind} {settings}": (kind, settings) for kind, settings in OPTIMIZERS}


def start(torch, name, dtype):
    """Return three parameters, and an optimizer that holds them in two groups."""
    kind, settings = RUNS[name]
    values = [[1.0, -2.0], [0.5, 3.0]], 0.7, [0.2, -0.4]
    matrix, number, rare = (torch.nn.Parameter(torch.tensor(each, dtype=dtype)) for each in values)
    groups = [{"params": [matrix, number]}, {"params": rare, "lr": 0.2}]
    return [matrix, number, rare], getattr(torch.optim, kind)(groups, lr=0.05, **settings)


def advance(parameters, optimizer, steps):
    """Take `steps` at a falling learning rate. The last parameter has a gradient only on odd ones."""
    matrix, number, rare = parameters
    for step in steps:
        optimizer.param_groups[0]["lr"] = 0.05 / (1 + step)
        optimizer.zero_grad()
        loss = (matrix * number + step).sin().sum()
        (loss + (rare * rare * matrix).sum() if step % 2 else loss).backward()
        optimizer.step()


def snapshot(parameters, optimizer):
    found = {f"parameter {at}": parameter for at, parameter in enumerate(parameters)}
    for at, state in optimizer.state_dict()["state"].items():
        found |= {f"{key} {at}": value for key, value in state.items()}
    return {key: [float(f"{x:.12g}") for x in tensor.detach().flatten().tolist()] for key, tensor in found.items()}


def record(torch):
    """Return the parameters and the state at the end of each run."""
    recorded = {}
    for name in RUNS:
        parameters, optimizer = start(torch, name, torch.float64)
        advance(parameters, optimizer, range(STEPS))
        recorded[name] = snapshot(parameters, optimizer)
    return recorded
