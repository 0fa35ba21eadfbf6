"""Asks an old PyTorch about an operator that 2.13 has dropped. Only the recording script comes here.

    Case("aten.eig", "real pairs", normal(3, 3).constant(), True).like(old("1.8.1", "eig"))

TENON_OLD_TORCH names a folder with a virtual environment for each release: `1.8.1` (Python 3.8, NumPy 1.24.4) and
`1.1.0` (Python 3.7, NumPy 1.21.6). Gradients do not cross over, so such a row's tensors are constants.
"""

import json
import os
import subprocess
import sys


def old(version, path, then=None):
    """Return a stand-in that calls `torch.<path>` in that release, such as "ops.aten._mode" or "_C._nn.l1_loss".

    `then` names a method of the result, to call in that release too.
    """

    def call(torch, *args, **kwargs):
        python = os.path.join(os.environ["TENON_OLD_TORCH"], version, "bin", "python")
        request = json.dumps([path, then, args, kwargs], default=_encode)
        answer = subprocess.run([python, "-I", __file__], input=request, capture_output=True, text=True)
        if answer.returncode:
            raise RuntimeError(answer.stderr)
        return json.loads(answer.stdout, object_hook=lambda entry: _decode(torch, entry))

    return call


def _encode(tensor):
    return {"dtype": str(tensor.dtype).split(".")[1], "shape": list(tensor.shape), "elements": tensor.tolist()}


def _decode(torch, entry):
    if "elements" not in entry:
        return entry
    return torch.tensor(entry["elements"], dtype=getattr(torch, entry["dtype"])).reshape(entry["shape"])


if __name__ == "__main__":
    import functools

    import torch

    path, then, args, kwargs = json.load(sys.stdin, object_hook=lambda entry: _decode(torch, entry))
    result = functools.reduce(getattr, path.split("."), torch)(*args, **kwargs)
    print(json.dumps(getattr(result, then)() if then else result, default=_encode))
