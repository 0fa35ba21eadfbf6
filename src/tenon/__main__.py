"""`python -m tenon script.py [args]`: runs a PyTorch or MXNet script on Tenon, unedited."""

import sys

from tenon.core.aliasing import run_script

if __name__ == "__main__":
    run_script(sys.argv[1:], {"torch": "tenon", "mxnet": "tenon.mx"}, "python -m tenon")
