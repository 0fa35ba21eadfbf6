"""`python -m tenon script.py [args]`: runs a PyTorch or MXNet script on Tenon, unedited."""

import sys

from tenon.core.aliasing import run_script
from tenon.version import pass_for_pytorch

if __name__ == "__main__":
    pass_for_pytorch()
    run_script(sys.argv[1:], {"torch": "tenon", "torchvision": "tenon.vision", "mxnet": "tenon.mx"}, "python -m tenon")
