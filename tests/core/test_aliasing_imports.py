"""`python -m tenon` runs a script whose imports name PyTorch."""

import subprocess
import sys

import pytest

SCRIPT = """
import sys
import torch
import torch.nn as nn
import torch.nn.functional as F
from torch.optim.optimizer import Optimizer
import helper
import tenon

assert (torch, nn, F, helper.Linear) == (tenon, tenon.nn, tenon.nn.functional, tenon.nn.Linear)
assert Optimizer is tenon.optim.Optimizer and nn.__spec__.name == "tenon.nn"
assert torch.__version__.split("+")[0] == "2.13.0" and torch.version.cuda is None
assert "2.4" < torch.__version__ < "2.14.0a0" and (2, 13) <= torch.__version__ < (3,)
try:
    import torch.no_such_module
except ModuleNotFoundError as error:
    print(__name__, sys.argv[1:], error.name)
sys.exit(3)
"""


def run(*arguments, cwd=None):
    return subprocess.run([sys.executable, "-m", "tenon", *arguments], capture_output=True, text=True, cwd=cwd)


def test_a_script_and_its_neighbours_get_tenons_own_modules(tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    (tmp_path / "helper.py").write_text("from torch.nn import Linear")
    done = run(tmp_path / "train.py", "--epochs", "2")
    assert (done.returncode, done.stdout, done.stderr) == (3, "__main__ ['--epochs', '2'] torch.no_such_module\n", "")


@pytest.mark.parametrize(("arguments", "message"), [((), "usage:"), (("absent.py",), "there is no file")])
def test_bad_arguments(arguments, message):
    done = run(*arguments)
    assert done.returncode == 2
    assert message in done.stderr
