"""Records what PyTorch gives for the cases of tests/thnn, into tests/thnn/expected.

    TENON_OLD_TORCH=<folder> python scripts/record_thnn.py

The folder holds environments named `1.0.0` and `1.1.0`, each with that release, whose THNN kernels are called. A kernel
that neither has is recorded from its modern equivalent and autograd. This file also runs in them, under Python 3.7.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.thnn.cases import CASES, FAMILIES
from tests.thnn.harness import ACCUMULATED, EXPECTED, GRADIENTS, PASSES, SEEDS, noise


def from_kernels(case):
    """Return what each pass changes in this release's THNN, where some kernels take later arguments."""
    from torch._thnn import type2backend

    backend, given = type2backend[torch.DoubleTensor], case.given
    given.update(align_corners=True, input_scale=1.0)
    if "reduce" in given:
        given["reduction"] = (1 if given["sizeAverage"] else 2) if given["reduce"] else 0
    for axis in "THW" if case.kernel.endswith("Nearest") else "":
        given["osize" + axis] = given.get("isize" + axis, 0) * given["scale_factor"]
    given["generator"] = torch.default_generator

    def call(name, *arguments):
        getattr(backend, name)(backend.library_state, *arguments)

    changes = case.run(torch.tensor, call, "oracle_arguments")
    if case.kernel in ("Im2Col", "Col2Im"):  # They give an unbatched argument a batch axis, in place.
        for arrays in changes.values():
            for name in arrays.keys() & {"input", "gradOutput"}:
                del arrays[name]
    return changes


def from_autograd(case):
    """Return what each pass should write, by the case's modern equivalent."""
    values = {name: torch.tensor(x.copy()) if isinstance(x, np.ndarray) else x for name, x in case.arguments().items()}
    for name in GRADIENTS.values():
        if values.get(name) is not None:
            values[name].requires_grad_()
    outputs = case.modern(torch, torch.nn.functional, values)
    outputs = outputs if isinstance(outputs, dict) else {"output": outputs}
    taken = {title: PASSES[case.kernel][title]["arguments"].split() for title in case.passes[1:]}
    if any("gradOutput" in names for names in taken.values()):
        seeded = [(outputs[name], seed) for seed, name in SEEDS.items() if name in outputs]
        sum((x * torch.tensor(noise(seed, x.shape))).sum() for x, seed in seeded).backward()
    else:
        outputs["output"].backward()
    changes = {"updateOutput": outputs}
    for title, names in taken.items():
        written = ACCUMULATED if title == "accGradParameters" else GRADIENTS
        gradients = {name: values[GRADIENTS[name]] for name in names if name in written}
        changes[title] = {
            name: values[name] + values["scale"] * x.grad if name in ACCUMULATED else x.grad
            for name, x in gradients.items()
            if x is not None
        }
    return {title: {name: x.detach().numpy() for name, x in arrays.items()} for title, arrays in changes.items()}


def recorded(release):
    """Return the answers to the cases that `release` is the oracle of, with ten digits."""
    record = from_autograd if release == "2.13" else from_kernels
    answers = {str(case): record(case) for case in CASES if case.oracle == release}
    text = json.dumps(answers, default=np.ndarray.tolist)
    return json.loads(text, parse_float=lambda digits: float(f"{float(digits):.10g}"))


def main():
    """Gather each release's answers, and write a file for each family with a line for each case."""
    answers = recorded("2.13")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    for release in ("1.0.0", "1.1.0"):
        python = Path(os.environ["TENON_OLD_TORCH"]) / release / "bin" / "python"
        answers.update(json.loads(subprocess.check_output([python, __file__, release], env=environment)))
    EXPECTED.mkdir(exist_ok=True)
    for family, cases in FAMILIES.items():
        lines = (f'"{case}":{json.dumps(answers[str(case)], separators=(",", ":"))}' for case in cases)
        (EXPECTED / f"{family}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(recorded(sys.argv[1])))
    else:
        main()
