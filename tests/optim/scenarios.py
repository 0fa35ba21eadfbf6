"""Optimizer runs that go alike on Tenon and on PyTorch. `scripts/record_training.py` stores PyTorch's answers."""

from tests.optim import schedules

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
    ("Adamax", {}),
    ("Adamax", {"betas": (0.5, 0.3), "eps": 0.1, "weight_decay": 0.3, "maximize": True}),
    ("NAdam", {"weight_decay": 0.3}),
    ("NAdam", {"betas": (0.5, 0.3), "momentum_decay": 0.5, "weight_decay": 0.3, "decoupled_weight_decay": True}),
    ("RAdam", {"weight_decay": 0.3, "maximize": True}),
    ("RAdam", {"betas": (0.5, 0.9), "eps": 0.1, "weight_decay": 0.3, "decoupled_weight_decay": True}),
    ("Adagrad", {}),
    ("Adagrad", {"lr_decay": 0.2, "initial_accumulator_value": 0.5, "weight_decay": 0.3, "maximize": True}),
    ("Adadelta", {}),
    ("Adadelta", {"rho": 0.5, "eps": 0.1, "weight_decay": 0.3, "maximize": True}),
    ("RMSprop", {"alpha": 0.9}),
    ("RMSprop", {"alpha": 0.7, "eps": 0.1, "momentum": 0.5, "centered": True, "weight_decay": 0.3, "maximize": True}),
    ("Rprop", {}),
    ("Rprop", {"etas": (0.3, 1.5), "step_sizes": (0.03, 0.1), "maximize": True}),
    ("ASGD", {}),
    ("ASGD", {"lambd": 0.5, "alpha": 0.5, "t0": 1, "weight_decay": 0.3, "maximize": True}),
    ("Adafactor", {}),
    ("Adafactor", {"beta2_decay": -0.5, "eps": (0.4, 1.0), "d": 1.1, "weight_decay": 0.3, "maximize": True}),
]
RUNS = {f"{kind} {settings}": (kind, settings) for kind, settings in OPTIMIZERS}
COMPLEX = ["SGD", "Adam", "Adamax", "NAdam", "RAdam", "Adagrad", "Adadelta", "RMSprop", "Rprop", "ASGD"]
MUON = [{}, {"nesterov": False, "momentum": 0.5, "ns_steps": 2, "adjust_lr_fn": "match_rms_adamw"}]
LBFGS = [{"lr": 0.5, "max_iter": 4}, {"lr": 0.3, "max_iter": 5, "max_eval": 3, "history_size": 2}]
AVERAGES = {
    "equal": lambda swa: {},
    "with buffers": lambda swa: {"avg_fn": swa.get_swa_avg_fn(), "use_buffers": True},
    "fading": lambda swa: {"multi_avg_fn": swa.get_ema_multi_avg_fn(0.7)},
    "own": lambda swa: {"avg_fn": lambda average, new, count: average + new * count},
}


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


def complex_run(torch, kind):
    x = torch.nn.Parameter(torch.tensor([1 + 2j, -0.5j], dtype=torch.complex128))
    optimizer = getattr(torch.optim, kind)([x], lr=0.1)
    for _ in range(3):
        x.grad = x.detach() * x.detach() + 0.3j
        optimizer.step()
    return x.detach().real.tolist() + x.detach().imag.tolist()


def muon_run(torch, settings, wrap=lambda step: step):
    start = torch.arange(6.0).reshape(3, 2).sin()
    parameters = [torch.nn.Parameter(each.clone()) for each in (start, start.T)]
    optimizer = torch.optim.Muon(parameters, lr=0.1, **settings)

    @wrap
    def step():
        for x in parameters:
            x.grad = (3 * x.detach()).cos()
        optimizer.step()

    for _ in range(3):
        step()
    return [value for x in parameters for value in x.detach().flatten().tolist()]


def lbfgs_run(torch, settings, steps=3):
    x, y = (torch.tensor(value, dtype=torch.float64, requires_grad=True) for value in ([-1.2, 0.5], 1.0))
    optimizer = torch.optim.LBFGS([x, y], **settings)

    def closure():
        optimizer.zero_grad()
        loss = ((1 - x) ** 2 + 10 * (y - x * x) ** 2).sum()
        loss.backward()
        return loss

    losses = [optimizer.step(closure).item() for _ in range(steps)]
    return [*x.tolist(), y.item(), *losses, optimizer.state[x]["func_evals"]]


def average_run(torch, name):
    swa, model = torch.optim.swa_utils, torch.nn.BatchNorm1d(2)
    averaged = swa.AveragedModel(model, **AVERAGES[name](swa))
    batches = [(torch.arange(6.0).reshape(3, 2) * step).sin() for step in range(1, 5)]
    for batch in batches:
        model(batch)
        model.weight.data += batch[1]
        averaged.update_parameters(model)
    before = [
        value for key, x in averaged.state_dict().items() if "tracked" not in key for value in x.flatten().tolist()
    ]
    swa.update_bn([(batch, None) for batch in batches], averaged)
    return before + averaged.module.running_var.tolist()


def record(torch):
    """Return the parameters and the state at the end of each run."""
    recorded = {}
    for name in RUNS:
        parameters, optimizer = start(torch, name, torch.float64)
        advance(parameters, optimizer, range(STEPS))
        recorded[name] = snapshot(parameters, optimizer)
    recorded |= {f"complex {kind}": complex_run(torch, kind) for kind in COMPLEX}
    recorded |= {f"Muon {settings}": muon_run(torch, settings) for settings in MUON}
    recorded |= {f"LBFGS {settings}": lbfgs_run(torch, settings) for settings in LBFGS}
    recorded |= {f"average {name}": average_run(torch, name) for name in AVERAGES}
    return recorded | {f"schedule {name}": schedules.run(torch, name) for name in schedules.SCHEDULES}
