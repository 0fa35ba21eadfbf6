"""The layers under the paths that PyTorch keeps them at, such as `nn.modules.batchnorm._BatchNorm`."""

import importlib
import sys

from tenon.nn._layers import *  # noqa: F403
from tenon.nn.modules import conv, utils  # noqa: F401

_SAME = ("activation", "dropout", "lazy", "linear", "module", "normalization", "padding", "pooling", "transformer")
_RENAMED = {
    "container": "containers",
    "loss": "losses",
    "rnn": "recurrent",
    "sparse": "embedding",
    "upsampling": "resizing",
    "batchnorm": "channel_norms",
    "instancenorm": "channel_norms",
}

for _name in (*_SAME, *_RENAMED):
    _module = importlib.import_module(f"tenon.nn.{_RENAMED.get(_name, _name)}")
    globals()[_name] = sys.modules[f"{__name__}.{_name}"] = _module
