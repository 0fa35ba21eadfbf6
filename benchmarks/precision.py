"""Training under autocast to bfloat16, against Tenon's own float32 and against PyTorch's autocast."""

from functools import partial

from benchmarks import markdown, models, workloads
from benchmarks.contenders import CONTENDERS
from benchmarks.kinds import MixedTraining, floats, indices
from benchmarks.library import torch

_PEERS = ("torch-bf16", "torch-compile-bf16")

WORKLOADS = [
    MixedTraining(
        "fashion-mixed",
        "Two convolutions on 28x28, batch 64, AdamW",
        [floats(64, 1, 28, 28), indices(10, 64)],
        models.fashion,
        partial(torch.optim.AdamW, lr=1e-4),
    ),
    *(
        MixedTraining(each.name.replace("train", "mixed"), each.description, each.inputs, each.model, each.optimizer)
        for each in workloads.MODELS
        if each.name in ("mlp-train", "resnet-train", "transformer-train")
    ),
]


def table(race, names, options):
    """Return each step's times, and the speed-ups of Tenon's bfloat16."""
    contenders = ["tenon-bf16", *(name for name in _PEERS if name in options.contenders), "tenon"]
    by_name, rows = {workload.name: workload for workload in WORKLOADS}, []
    for workload in map(by_name.get, names):
        seconds = race.run(workload, contenders)
        ours, peers = seconds["tenon-bf16"], [seconds[name] for name in _PEERS if name in seconds]
        times = (markdown.duration(seconds[name]) for name in contenders)
        ratios = map(markdown.ratio, (seconds["tenon"] / ours, min(peers) / ours if peers else None))
        rows.append([workload.name, workload.description, *times, *ratios])
    titles = [*(CONTENDERS[name].title for name in contenders[:-1]), "Tenon float32"]
    header = ["Workload", "Model", *titles, "Over float32", "Over best peer"]
    return f"Median time of a training step. Tenon's are compiled.\n\n{markdown.table(header, rows)}"
