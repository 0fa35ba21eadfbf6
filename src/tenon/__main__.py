"""`python -m tenon script.py [args]`: runs a PyTorch or MXNet script on Tenon, unedited."""

import sys

import tenon
from tenon.core.aliasing import run_script
from tenon.version import PYTORCH, Version

if __name__ == "__main__":
    tenon.__version__ = Version(f"{PYTORCH}+tenon.{tenon.__version__}")  # Scripts choose their paths by it.
    run_script(sys.argv[1:], {"torch": "tenon", "mxnet": "tenon.mx"}, "python -m tenon")
