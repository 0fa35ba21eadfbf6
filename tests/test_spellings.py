"""The other paths and names by which PyTorch programs reach what Tenon has."""

import subprocess
import sys

import pytest

import tenon
from tenon.optim.optimizer import Optimizer, required

IMPORTS = """
import torch
from torch.autograd.grad_mode import no_grad
from torch.nn.common_types import _size_2_t
from torch.nn.utils.clip_grad import clip_grad_norm_
from torch.nn.utils.spectral_norm import spectral_norm
import torch.nn.utils.weight_norm as weight_norm

assert no_grad is torch.no_grad
assert clip_grad_norm_ is torch.nn.utils.clip_grad_norm
assert spectral_norm is torch.nn.utils.spectral_norm
assert weight_norm(torch.nn.Linear(2, 3)).weight_g.shape == (3, 1)
"""


def test_importing_a_module_does_not_hide_the_function_of_its_name(tmp_path):
    (tmp_path / "script.py").write_text(IMPORTS)
    subprocess.run([sys.executable, "-m", "tenon", tmp_path / "script.py"], check=True)


def test_methods_that_are_functions_too():
    x = tenon.ones(2, requires_grad=True)
    assert tenon.fill_(tenon.detach(x), 3).tolist() == x.tolist() == [3, 3]
    assert tenon.zero_(tenon.detach_(x)).tolist() == [0, 0]


def test_a_required_setting_must_come_from_each_group():
    x = tenon.ones(1, requires_grad=True)
    assert Optimizer([{"params": [x], "lr": 0.5}], {"lr": required}).param_groups[0]["lr"] == 0.5
    with pytest.raises(ValueError, match="has no 'lr', which is required"):
        Optimizer([x], {"lr": required})
