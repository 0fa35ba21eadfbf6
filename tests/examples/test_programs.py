"""Programs that were written for PyTorch or MXNet print the same on Tenon, unedited.

Each draws its weights and noise from NumPy. `programs/NAME.txt` is what `python programs/NAME.py` prints with
PyTorch 2.13 or MXNet 1.9.1. `make programs` also runs each with `--compile`.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAMS = sorted(Path(__file__).with_name("programs").glob("*.py"))
FLAGS = [[], ["--compile"]] if os.environ.get("TENON_TEST_COMPILED_PROGRAMS") else [[]]
DECIMAL = re.compile(r"-?\d+\.\d+")


@pytest.mark.parametrize("flags", FLAGS, ids=lambda flags: "compiled" if flags else "eager")
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.stem)
def test_a_program_prints_what_it_does_on_its_own_library(program, flags):
    run = subprocess.run([sys.executable, "-m", "tenon", program, *flags], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    printed, expected = run.stdout.replace("tenon.", "torch."), program.with_suffix(".txt").read_text()
    assert DECIMAL.split(printed) == DECIMAL.split(expected)
    numbers, wanted = ([*map(float, DECIMAL.findall(text))] for text in (printed, expected))
    assert numbers == pytest.approx(wanted, rel=1e-4, abs=2e-4)
    # Packing reads the lengths of its sequences. All else compiles whole.
    assert ("runs eagerly" in run.stderr) == (bool(flags) and program.stem == "translator"), run.stderr
